"""What a trace assumed about the world, so that it is dropped once any of that changes."""

import functools
import operator
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Path = tuple[int, str]  # An argument's position, and a dotted name within it.


def is_constant(value: Any) -> bool:
    return value is None or isinstance(value, int | float | str | np.number | np.bool | np.dtype)


class _Same:
    """Equal to this very object alone. An equal list, say, might go its own way later."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return other is self.value


def _expected(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_expected, value))
    by_identity = type(value).__eq__ is object.__eq__
    return value if by_identity or is_constant(value) else _Same(value)


class Guards:
    """`within` are the attributes that were read from arguments, and `outside` all other reads."""

    def __init__(self) -> None:
        self.within: dict[Path, Any] = {}
        self.outside: dict[Any, tuple[Callable[[], Any], Any]] = {}

    def note(self, position: int, name: str, value: Any) -> None:
        if isinstance(value, types.MethodType):  # Binding makes a new object each time.
            name, value = f"{name}.__func__", value.__func__
        self.within[position, name] = _expected(value)

    def read(self, how: Callable[[Any, Any], Any], source: Any, key: Any) -> Any:
        """Return `how(source, key)`, such as a global, and note it."""
        value = how(source, key)
        getter = functools.partial(how, source, key)
        expected = value if isinstance(value, types.MethodType) else _expected(value)
        self.outside[how, id(source), key] = getter, expected
        return value

    def include(self, other: "Guards", wanted: Callable[[Path], bool]) -> None:
        self.within |= {path: value for path, value in other.within.items() if wanted(path)}
        self.outside |= other.outside

    def test(self) -> Callable[[Sequence[Any]], bool]:
        """A function that says whether all this still holds for a call's arguments."""
        groups = []
        for position in sorted({position for position, _ in self.within}):
            found = {name: value for (at, name), value in self.within.items() if at == position}
            values = tuple(found.values())
            groups.append(
                (position, operator.attrgetter(*found), values if values[1:] else values[0])
            )
        getters = [getter for getter, _ in self.outside.values()]
        expected = [value for _, value in self.outside.values()]

        def holds(arguments: Sequence[Any]) -> bool:
            try:
                for position, get, values in groups:
                    if values != get(arguments[position]):
                        return False
                return expected == list(map(operator.call, getters))
            except (AttributeError, LookupError, ValueError):  # Gone, or an array by now.
                return False

        return holds
