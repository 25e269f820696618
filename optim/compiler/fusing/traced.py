"""A trace with its compiled loop, ready to run on any call for which its guards hold."""

import functools
import itertools
import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..tracing import Path, Trace, spelled


class Traced:
    def __init__(self, trace: Trace) -> None:
        self.trace, self.holds = trace, trace.guards.test()
        self.is_compiled = trace.results is not None
        paths = list(trace.arrays)
        self.written = sum(1 << paths.index(path) for path in trace.results or () if path)
        self.single = sum(1 << n for n, dtype in enumerate(trace.arrays.values()) if dtype)
        self.constants = [0.0 if isinstance(each, tuple) else each for each in trace.numbers]
        self.arrays, self.numbers = _reader(paths), _reader(trace.numbers)
        self._letter = ord(trace.dtype.char)
        self._pack = struct.Struct(f"{len(trace.numbers)}d").pack

    @functools.cached_property
    def loop(self) -> int:
        from .loops import loop_of  # Imports numba.

        return loop_of(self.trace)

    @functools.cached_property
    def _run(self) -> Any:
        from .passes import single_pass

        return single_pass()

    def suits(self, arguments: Sequence[Any]) -> bool:
        """Whether the loop can run on these arrays, with another in place of the second."""
        first, _, *others = arrays = self.arrays(arguments)
        for n, array in enumerate(arrays):
            is_alike = self.single >> n & 1 or (array.shape, array.dtype) == (
                first.shape,
                first.dtype,
            )
            is_open = array.flags.writeable or not self.written >> n & 1
            if not (is_alike and is_open and array.flags.c_contiguous and array.flags.aligned):
                return False
        pairs = itertools.combinations([first, *others], 2)
        return self.is_compiled and not any(np.may_share_memory(*pair) for pair in pairs)

    def run(self, arguments: Sequence[Any]) -> float | None:
        """The loop's sum. None means that the arrays do not suit it, and nothing has changed."""
        arrays, numbers = self.arrays(arguments), self._pack(*self.numbers(arguments))
        return self._run(
            self.loop, id(arrays), len(arrays), self.written, self.single, self._letter, id(numbers)
        )


def _reader(inputs: Sequence[Path | float]) -> Callable[[Sequence[Any]], tuple[Any, ...]]:
    """A function such as `lambda arguments: (arguments[1], arguments[3].m, 0.9)`."""
    words = [spelled(each) if isinstance(each, tuple) else repr(each) for each in inputs]
    return eval(f"lambda arguments: ({', '.join(words)},)", {"inf": math.inf, "nan": math.nan})
