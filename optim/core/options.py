"""Options are annotated attributes. The annotation says which values are allowed."""

import contextlib
import difflib
import functools
import math
import sys
import typing
from annotationlib import Format, call_evaluate_function, get_annotations
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np


@dataclass(frozen=True)
class Allowed:
    """The values that an option takes: `Annotated[float, Allowed("below 2", lambda x: x < 2)]`."""

    description: str
    test: Callable[[Any], bool]


Fraction = Annotated[float, Allowed("at least 0 and below 1", lambda x: 0 <= x < 1)]
Share = Annotated[float, Allowed("from 0 to 1", lambda x: 0 <= x <= 1)]
NonNegative = Annotated[float, Allowed("at least 0", lambda x: x >= 0)]
Positive = Annotated[float, Allowed("above 0", lambda x: x > 0)]
Count = Annotated[int, Allowed("at least 1", lambda x: x >= 1)]
Whole = Annotated[int, Allowed("at least 0", lambda x: x >= 0)]
# An optimizer also refuses an epsilon that would vanish in its parameters' dtype.
EPSILON = Allowed("above 0, or a zero gradient would give 0/0", lambda x: x > 0)
Epsilon = Annotated[float, EPSILON]


@functools.cache
def declared(cls: type) -> dict[str, Any]:
    """The public annotated attributes of a class and its bases, with their annotations."""
    found = {}
    for base in reversed(cls.__mro__):
        scope = getattr(sys.modules.get(base.__module__), "__dict__", {})
        for name, kind in get_annotations(base, format=Format.FORWARDREF).items():
            if isinstance(kind, str):
                with contextlib.suppress(NameError):  # A name that only type checkers import.
                    kind = eval(kind, scope)
            kind = _without_aliases(kind)
            # `learning_rate: float = 1.0` in a subclass keeps the base's range.
            is_settled = name in found and (kind is float or _is_constant(found[name]))
            if not is_settled:
                found[name] = kind
    return {n: kind for n, kind in found.items() if n[0] != "_" and not _is_constant(kind)}


def _without_aliases(kind: Any) -> Any:
    """`type Beta = Fraction` must check what `Fraction` does."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if isinstance(kind, typing.TypeAliasType):
        return _without_aliases(call_evaluate_function(kind.evaluate_value, Format.FORWARDREF))
    if origin is typing.Union:
        return typing.Union[*map(_without_aliases, arguments)]
    if origin is Annotated:
        return Annotated[_without_aliases(arguments[0]), *arguments[1:]]
    return kind


def _is_constant(kind: Any) -> bool:
    return ClassVar in (kind, typing.get_origin(kind))


@functools.cache
def epsilons(cls: type) -> list[str]:
    """The options that are annotated as `Epsilon`, or as a union with it."""
    return [name for name, kind in declared(cls).items() if _is_epsilon(kind)]


def _is_epsilon(kind: Any) -> bool:
    return kind is EPSILON or any(map(_is_epsilon, typing.get_args(kind)))


def checked(name: str, kind: Any, value: Any) -> Any:
    """Return `value` as a plain Python value, or raise a ValueError that names the option."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    value = value.item() if isinstance(value, np.generic) else value
    is_number = isinstance(value, int | float) and not isinstance(value, bool)

    def require(holds: bool, description: str) -> None:
        if not holds:
            raise ValueError(f"{name} must be {description}, not {value!r}")

    if origin is typing.Union and len(arguments) == 2 and type(None) in arguments:
        (other,) = [each for each in arguments if each is not type(None)]
        return None if value is None else checked(name, other, value)
    if origin is Annotated:
        value = checked(name, arguments[0], value)
        for allowed in arguments[1:]:
            if isinstance(allowed, Allowed):
                require(allowed.test(value), allowed.description)
    elif origin is Literal:
        require(value in arguments, "one of " + ", ".join(map(repr, arguments)))
    elif kind is bool:
        require(isinstance(value, bool), "True or False")
    elif kind is int:
        require(is_number and value % 1 == 0, "a whole number")
        value = int(value)
    elif kind is float:
        require(is_number and math.isfinite(value), "a finite number")
        value = float(value)
    return value


def unknown(what: str, name: Any, known: Iterable[Any]) -> str:
    """The message for a name that is not among the known ones."""
    known = [str(each) for each in known]
    close = difflib.get_close_matches(str(name), known, n=1)
    shown = ", ".join(known[:50]) + (f" and {len(known) - 50} more" if len(known) > 50 else "")
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {shown}."
    return f"unknown {what} {name!r}. {hint}"
