"""Look inside wrappers, and derive from a class the ones that the checks need."""

import fnmatch
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...optim import ByName, VOptimizer, Wrapper
from ...optim.bridges import Foreign
from ...optim.compiler import Fused

_KINDS = ("weights", "biases")
_NET_NAMES = [f"dense{layer}.{kind}" for layer in (1, 2, 3) for kind in _KINDS]


def within(optimizer: VOptimizer) -> Iterator[VOptimizer]:
    """The optimizer, and all that it wraps."""
    yield optimizer
    if isinstance(optimizer, Wrapper):
        for inner in optimizer.optimizers.values():
            yield from within(inner)


def is_foreign(cls: type) -> bool:
    """Whether it is a torch or optax optimizer, or wraps one."""
    return issubclass(cls, Foreign) or any(map(is_foreign, getattr(cls, "rules", {}).values()))


def fused_methods(cls: type) -> dict[str, Fused]:
    """Those that the class has beyond the ones that every rule or wrapper inherits."""
    inherited = [*vars(VOptimizer).values(), *vars(Wrapper).values()]
    methods = inspect.getmembers_static(cls, lambda value: isinstance(value, Fused))
    return {name: each for name, each in methods if not any(each is base for base in inherited)}


def undecorated(cls: type[VOptimizer]) -> type[VOptimizer]:
    """The class with plain NumPy bodies for its fused methods. Without any, the class itself."""
    return _derived(cls, lambda each: {n: _plain(f) for n, f in fused_methods(each).items()})


def for_any_names(cls: type[VOptimizer]) -> type[VOptimizer]:
    """The class, with each `ByName` in it made to take the checker's arrays."""
    body = {"names_by_pattern": _deal_arrays}
    return _derived(cls, lambda each: body if issubclass(each, ByName) else {})


def _derived(cls: Any, changes: Callable[[type], dict[str, Any]]) -> Any:
    body = changes(cls)
    if issubclass(cls, Wrapper):
        rules = {pattern: _derived(rule, changes) for pattern, rule in cls.rules.items()}
        body = body | ({} if rules == cls.rules else {"rules": rules})
    metaclass: Any = type(cls)
    return metaclass(cls.__name__, (cls,), body) if body else cls


def _deal_arrays(self: ByName) -> dict[str, list[str]]:
    """Each array stands for one of a net's. Patterns for other models get their turns too."""
    foreign = [pattern for pattern in self.rules if not fnmatch.filter(_NET_NAMES, pattern)]
    layers, found = dict.fromkeys(_KINDS, 0), {}
    for place, (name, array) in enumerate(sorted(self.parameters.items())):
        kind = _KINDS[array.ndim < 2]
        layers[kind] += 1
        matching = [p for p in self.rules if fnmatch.fnmatchcase(f"dense{layers[kind]}.{kind}", p)]
        takers = [*foreign, *matching[:1]] or list(self.rules)
        found.setdefault(takers[place % len(takers)], []).append(name)
    return found


def _plain(method: Fused) -> Callable[..., Any]:
    if method.sums:
        return lambda *arguments: float(np.sum(method.rule(*arguments)))
    return method.rule
