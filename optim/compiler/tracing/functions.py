"""The library functions that a traced body may call, with their versions for symbols.

NumPy's ufuncs, such as `np.sqrt`, are not listed: they hand themselves to `Symbol`.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .symbols import FORMULAS, Array, Symbol, apply, clip, number, truth


def _either(real: Callable[..., Any], traced: Callable[..., Any]) -> Callable[..., Any]:
    """Call the real function unless an argument is a symbol."""

    def call(*arguments: Any, **keywords: Any) -> Any:
        has_symbol = any(isinstance(each, Symbol) for each in (*arguments, *keywords.values()))
        return (traced if has_symbol else real)(*arguments, **keywords)

    return call


def _on_numbers(name: str) -> Callable[..., Any]:
    return lambda *values: apply(name, *map(number, values))


def _extreme(is_better: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    """Python's `min` or `max`, which keep the earlier value unless the later one is better."""

    def better(best: Any, other: Any) -> Any:
        verdict = is_better(number(other), number(best))
        if isinstance(verdict, Symbol):
            return apply("where", verdict, other, best)
        return other if verdict else best

    return lambda first, *rest: functools.reduce(better, (first, *rest) if rest else first)


def _clip(a: Any, *bounds: Any, **keywords: Any) -> Any:
    """`np.clip` has two names for each bound."""
    names = {"min": "a_min", "max": "a_max"}
    return clip(a, *bounds, **{names.get(name, name): each for name, each in keywords.items()})


def _full_like(array: Array, value: Any) -> Array:
    return array.copy().store(value)


_NUMPY_NAMES = {"pow": "power", "atan2": "arctan2"} | {
    f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
}
_MATH = {
    function: _on_numbers(_NUMPY_NAMES.get(name, name))
    for name, function in vars(math).items()
    if _NUMPY_NAMES.get(name, name) in FORMULAS and name != "remainder"  # NumPy's is Python's %.
}
_TRACED: dict[Any, Callable[..., Any]] = _MATH | {
    math.log: lambda x, base=None: np.log(number(x)) / (1 if base is None else np.log(base)),
    min: _extreme(lambda a, b: a < b),
    max: _extreme(lambda a, b: a > b),
    float: lambda x: +number(x),
    int: _on_numbers("trunc"),
    round: _on_numbers("rint"),
    bool: lambda x: truth(number(x)),
    len: lambda array: array.shape[0],
    np.where: lambda condition, yes, no: apply("where", condition, yes, no),
    np.clip: _clip,
    np.round: functools.partial(apply, "rint"),
    np.copy: lambda array: array.copy(),
    np.copyto: lambda array, value: array.store(value),
    np.full_like: _full_like,
    np.zeros_like: lambda array: _full_like(array, False),
    np.empty_like: lambda array: _full_like(array, False),
    np.ones_like: lambda array: _full_like(array, True),
}
_AS_THEY_ARE = (
    abs,
    pow,
    sum,
    all,
    any,
    range,
    zip,
    enumerate,
    tuple,
    np.finfo,
    np.float32,
    np.float64,
)

FUNCTIONS: dict[int, Any] = {  # By identity, since not all that a body names can be hashed.
    **{id(real): _either(real, traced) for real, traced in _TRACED.items()},
    **{id(function): function for function in _AS_THEY_ARE},
    id(getattr): lambda owner, name: getattr(owner, name),
    id(setattr): setattr,
}
