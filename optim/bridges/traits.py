"""What a rule's code shows about it, before there is an instance to ask."""

import functools
from collections.abc import Iterator
from typing import Any

from ..base import VOptimizer
from ..compiler import Fused
from ..core import closures
from ..wrappers import Accumulated, Averaged, Lookahead, Wrapper

# They have a `before_step` or shared numbers, but only to count steps and to copy weights.
_SEPARABLE = (Accumulated, Averaged, Lookahead)


def _classes_within(cls: Any) -> Iterator[Any]:
    """A class, and all that it wraps."""
    yield cls
    for inner in getattr(cls, "rules", {}).values():
        yield from _classes_within(inner)


@functools.cache
def _names_used(cls: type) -> frozenset[str]:
    names = frozenset[str]()
    for each in _classes_within(cls):
        base = Wrapper if issubclass(each, Wrapper) else VOptimizer
        names |= closures.names_used(each, base)
    return names


def may_evaluate(cls: type) -> bool:
    return not _names_used(cls).isdisjoint(("evaluate", "hessian_times"))


def may_read_loss(cls: type) -> bool:
    return "loss" in _names_used(cls)


@functools.cache
def couples_arrays(cls: type) -> bool:
    """Whether one array's step may depend on another array."""
    return may_evaluate(cls) or any(
        getattr(each, hook) is not getattr(VOptimizer, hook)
        for each in _classes_within(cls)
        if getattr(each, "made_from", [None])[0] not in _SEPARABLE
        for hook in ("before_step", "initial_shared")
    )


@functools.cache
def is_elementwise(cls: type) -> bool:
    """Whether the order of an array's axes can make no difference."""
    hooks = [
        getattr(each, hook)
        for each in _classes_within(cls)
        for hook in ("UpdateWeights", "UpdateBiases")
    ]
    sees_axes = not _names_used(cls).isdisjoint(("shape", "output_axis", "len", "T"))
    return all(isinstance(hook, Fused) for hook in hooks) and not (sees_axes or couples_arrays(cls))


@functools.cache
def lenient(cls: Any) -> Any:
    """A `ByName` that is given only some of the arrays may have none for one of its patterns."""
    if not hasattr(cls, "allows_idle_rules"):
        return cls
    return type(cls)(cls.__name__, (cls,), {"allows_idle_rules": True})
