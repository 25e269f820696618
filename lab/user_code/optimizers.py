"""Optimizers and other classes as users name them: "adam", "mine.py:TSignum" or the class."""

import dataclasses
import functools
import inspect
import pkgutil
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...optim import VOptimizer, Wrapper, builtin_optimizers, builtin_wrappers, name_of
from ...optim.bridges import bridged, installed
from ...optim.core import unknown
from .files import from_file

LAB_OPTIMIZERS = ("sgd", "momentum", "rmsprop", "adam")


@dataclass(frozen=True)
class OptimizerSpec:
    """An optimizer in a comparison: its label, its class and the options that the user fixed."""

    label: str
    cls: type[VOptimizer]
    options: Mapping[str, Any] = field(default_factory=dict)


def resolve_optimizers(given: Any) -> list[OptimizerSpec]:
    """From "sgd,adam", "all", or a list or a dict by label of what `resolve_optimizer` takes."""
    if isinstance(given, str):
        given = builtin_optimizers().values() if given.lower() == "all" else given.split(",")
    if isinstance(given, Mapping):
        found = [resolve_optimizer(each, str(label)) for label, each in given.items()]
    else:
        found = [resolve_optimizer(each) for each in ([given] if callable(given) else given)]
    labels = [each.label for each in found]
    if not labels:
        raise ValueError("name at least one optimizer")
    for label in labels:
        if labels.count(label) > 1:
            raise ValueError(
                f"two optimizers are called {label!r}: rename a class, or give {{label: optimizer}}"
            )
    return found


def resolve_optimizer(given: Any, label: str | None = None) -> OptimizerSpec:
    """From "sam+adam", "optax.lion", "file.py:Class", a class, or `partial(cls, **options)`."""
    if isinstance(given, str):
        label = label or (given.strip() if _is_dotted(given) else None)
        given = _named(given)
    if isinstance(given, functools.partial):
        spec = resolve_optimizer(given.func, label)
        return dataclasses.replace(spec, options={**spec.options, **given.keywords})
    cls = _optimizer_class(given)
    return OptimizerSpec(label or name_of(cls), cls)


def _optimizer_class(given: Any) -> type[VOptimizer]:
    given = bridged(given)
    if not (isinstance(given, type) and issubclass(given, VOptimizer)):
        raise ValueError(
            f"{given!r} is not a subclass of VOptimizer or of torch's Optimizer, nor an optax "
            "factory whose first argument is learning_rate"
        )
    if issubclass(given, Wrapper) and not given.rules:
        raise ValueError(f"{given.__name__} is a wrapper, and needs a rule: {name_of(given)}+adam")
    if inspect.isabstract(given):
        missing = " and ".join(sorted(given.__abstractmethods__))
        hint = ". Most rules write `UpdateBiases = UpdateWeights`"
        hint = hint if missing == "UpdateBiases" else ""
        raise ValueError(f"{given.__name__} must define {missing}{hint}")
    return given


def share_out(
    given: Mapping[str, Any], specs: Sequence[OptimizerSpec]
) -> dict[str, dict[str, Any]]:
    """By label: "beta1" goes to each optimizer that has the option, and "adam.beta1" to one."""
    shares: dict[str, dict[str, Any]] = {each.label: {} for each in specs}
    for key in sorted(given, key=lambda key: "." in key):
        label, _, name = key.rpartition(".")
        if label and label not in shares:
            raise ValueError(unknown("optimizer", label, shares))
        meant = [each for each in specs if label in ("", each.label)]
        takers = [each for each in meant if name in each.cls.defaults()]
        if not takers:
            known = {option: None for each in meant for option in each.cls.defaults()}
            raise ValueError(unknown("option", name, known))
        for each in takers:
            shares[each.label][name] = given[key]
    return shares


def with_options(
    specs: Sequence[OptimizerSpec], learning_rate: float | None, options: Mapping[str, Any] | None
) -> list[OptimizerSpec]:
    """The optimizers with the shared options added, all checked. Their own ones win."""
    rate = {} if learning_rate is None else {"learning_rate": learning_rate}
    shares = share_out(rate | dict(options or {}), specs)
    result = [dataclasses.replace(e, options=shares[e.label] | dict(e.options)) for e in specs]
    for each in result:
        each.cls.checked_options(each.options)
    return result


def _named(text: str) -> Any:
    """Wrappers come first, the outermost leading. A "+" in a file's path joins nothing."""
    text = text.strip()
    joined = re.fullmatch(r"(.+?\.py:\w+)\s*\+(.+)", text)
    first, plus, rest = text.partition("+")
    if plus and (first.strip().lower() in builtin_wrappers() or ".py:" not in text):
        return _wrapped(first.strip(), rest)
    return _wrapped(*joined.groups()) if joined else _single(text)


def _wrapped(name: str, rest: str) -> Any:
    wrapper = builtin_wrappers().get(name.lower()) or from_file(name)
    if not (isinstance(wrapper, type) and issubclass(wrapper, Wrapper) and not wrapper.rules):
        raise ValueError(unknown("wrapper", name, builtin_wrappers()) + " The rule comes last.")
    inner = resolve_optimizer(rest)
    return functools.partial(wrapper(inner.cls), **inner.options)


def _single(name: str) -> Any:
    """Every kind of name for one optimizer is looked up here."""
    if not isinstance(own := from_file(name), str):
        return own
    if _is_dotted(name):
        return _imported(name)
    if name.endswith(".py"):
        raise ValueError(f"name a class in the file, as {name}:CLASS")
    builtin = builtin_optimizers()
    by_class = {cls.__name__.lower(): cls for cls in builtin.values()}
    if found := (builtin | by_class | builtin_wrappers()).get(name.lower()):
        return found
    raise ValueError(unknown("optimizer", name, builtin) + " Your own class is FILE.py:CLASS.")


def _is_dotted(name: str) -> bool:
    """Whether it is like "optax.lion"."""
    parts = name.strip().split(".")
    return len(parts) > 1 and parts[-1] != "py" and all(part.isidentifier() for part in parts)


def _imported(name: str) -> Any:
    home, _, last = name.rpartition(".")
    try:
        with installed():
            module = pkgutil.resolve_name(home)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"cannot import {name}: {error}") from error
    if not hasattr(module, last):
        raise ValueError(f"{home}: {unknown('name', last, dir(module))}")
    return getattr(module, last)
