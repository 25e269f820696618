"""A trace with its compiled loop, ready to run on any call for which its guards hold."""

import functools
import itertools
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..tracing import CLOCK, SCOPE, Path, Trace, spelled


class Call(NamedTuple):
    """What a loop is to run on. The numbers that change at every step are left at 0."""

    traced: Traced
    arrays: tuple[np.ndarray, ...]
    numbers: tuple[float, ...]

    def suits_loop(self) -> bool:
        """Whether the loop can run on these arrays, with another in place of the second."""
        traced, (first, _, *others) = self.traced, self.arrays
        for n, array in enumerate(self.arrays):
            is_like_first = array.shape == first.shape and array.dtype == first.dtype
            is_alike = is_like_first or traced.single >> n & 1
            is_open = array.flags.writeable or not traced.written >> n & 1
            if not (is_alike and is_open and array.flags.c_contiguous and array.flags.aligned):
                return False
        pairs = itertools.combinations([first, *others], 2)
        return traced.is_compiled and not any(np.may_share_memory(*pair) for pair in pairs)


class Traced:
    """`written` and `single` have a bit for each array that changes, or that is one number."""

    def __init__(self, trace: Trace) -> None:
        self.trace, self.holds = trace, trace.guards.test()
        self.is_compiled = trace.results is not None
        paths = list(trace.arrays)
        self.written = sum(1 << paths.index(path) for path in trace.results or () if path)
        self.single = sum(1 << n for n, dtype in enumerate(trace.arrays.values()) if dtype)
        self.settings = [each for each in trace.numbers[len(CLOCK) :] if isinstance(each, tuple)]
        self.arrays, self.numbers = _reader(paths), _reader(trace.numbers)
        self._letter = ord(trace.dtype.char)
        self._pack = struct.Struct(f"{len(trace.numbers)}d").pack

    @functools.cached_property
    def steady_numbers(self) -> Callable[[Sequence[Any]], tuple[float, ...]]:
        return _reader([0.0] * len(CLOCK) + self.trace.numbers[len(CLOCK) :])

    @functools.cached_property
    def loop(self) -> int:
        from .loops import loop_of  # Imports numba.

        return loop_of(self.trace)

    @functools.cached_property
    def _run(self) -> Any:
        from .passes import single_pass

        return single_pass()

    def call(self, arguments: Sequence[Any]) -> Call:
        return Call(self, self.arrays(arguments), self.steady_numbers(arguments))

    def run(self, arguments: Sequence[Any]) -> float | None:
        """The loop's sum. None means that the arrays do not suit it, and nothing has changed."""
        arrays, numbers = self.arrays(arguments), self._pack(*self.numbers(arguments))
        return self._run(
            self.loop, id(arrays), len(arrays), self.written, self.single, self._letter, id(numbers)
        )


def _reader(inputs: Sequence[Path | float]) -> Callable[[Sequence[Any]], tuple[Any, ...]]:
    """A function such as `lambda arguments: (arguments[1], arguments[3].m, 0.9)`."""
    words = [spelled(each) if isinstance(each, tuple) else repr(each) for each in inputs]
    return eval(f"lambda arguments: ({', '.join(words)},)", dict(SCOPE))
