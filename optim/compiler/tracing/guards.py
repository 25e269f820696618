"""What a trace assumed about the world, so that it is dropped once any of that changes."""

import enum
import functools
import keyword
import math
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Path = tuple[int, str]  # An argument's position, and a dotted name within it.
SCOPE = {"np": np, "math": math, "inf": math.inf, "nan": math.nan}  # For the Python that we write.
_CONSTANTS = int | float | str | np.number | np.bool | np.dtype | enum.Enum | None


def is_constant(value: Any) -> bool:
    return isinstance(value, _CONSTANTS)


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
    """`within` are the attributes that were read from arguments, and `outside` all other reads.

    `formulas` are expressions in Python, with the values that they must keep.
    """

    def __init__(self) -> None:
        self.within: dict[Path, Any] = {}
        self.outside: dict[Any, tuple[Any, Any]] = {}
        self.formulas: dict[str, Any] = {}

    def note(self, position: int, name: str, value: Any) -> None:
        if isinstance(value, types.MethodType):  # Binding makes a new object each time.
            name, value = f"{name}.__func__", value.__func__
        self.within[position, name] = _expected(value)

    def read(self, how: Callable[[Any, Any], Any], source: Any, key: Any) -> Any:
        """Return `how(source, key)`, such as a global, and note it."""
        value = how(source, key)
        expected = value if isinstance(value, types.MethodType) else _expected(value)
        self.outside[how, id(source), key] = source, expected
        return value

    def include(self, other: Guards, wanted: Callable[[Path], bool]) -> None:
        """Add the other's reads, but not its formulas."""
        self.within |= {path: value for path, value in other.within.items() if wanted(path)}
        self.outside |= other.outside

    def test(self) -> Callable[[Sequence[Any]], bool]:
        """A function that says whether all this still holds for a call's arguments.

        It runs before every step, and written out it takes a third of the time of a loop.
        """
        reads, expected = list(map(spelled, self.within)), list(self.within.values())
        scope: dict[str, Any] = SCOPE | {"expected": expected}
        for n, ((how, _, key), (source, value)) in enumerate(self.outside.items()):
            scope |= {f"source{n}": source, f"key{n}": key}
            reads.append(
                f"source{n}.{checked_name(key)}" if how is getattr else f"source{n}[key{n}]"
            )
            expected.append(value)
        # In the body's order, as one formula may only make sense while an earlier one holds.
        formulas = "".join(f" and {source} == {value}" for source, value in self.formulas.items())
        exec(_test_code(", ".join(reads), formulas), scope)
        return scope["holds"]


_TEST = """
def holds(arguments):
    try:
        return expected == [{reads}]{formulas}
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return False
"""


@functools.lru_cache(1024)  # Each new optimizer asks again.
def _test_code(reads: str, formulas: str) -> types.CodeType:
    return compile(_TEST.format(reads=reads, formulas=formulas), "<string>", "exec")


def spelled(path: Path) -> str:
    """The Python that reads `path` from `arguments`."""
    position, dotted = path
    return ".".join([f"arguments[{position}]", *map(checked_name, filter(None, dotted.split(".")))])


def checked_name(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise TypeError(f"a fused body cannot use {name!r}, which is not a name in Python")
    return name
