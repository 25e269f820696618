"""Kernels, and programs: lists of calls to kernels that run with no Python in between."""

import functools
import inspect
import typing
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from ..memory import CALL_WORDS, Form

VALUES_PER_THREAD = 8192
_NO_CALL = np.empty(0, np.int64)

# What a kernel's arguments may be, beside int and float. The first is an array, and sets the dtype.
Row = Annotated[Any, Form(1)]
OutRow = Annotated[Any, Form(1, written=True)]
Matrix = Annotated[Any, Form(2)]
OutMatrix = Annotated[Any, Form(2, written=True)]
StridedMatrix = Annotated[Any, Form(2, strided=True)]
Indices = Annotated[Any, Form(1, "int64")]
OutIndices = Annotated[Any, Form(1, "int64", written=True)]
Doubles = Annotated[Any, Form(1, "float64")]
OutDoubles = Annotated[Any, Form(1, "float64", written=True)]
Calls = Annotated[Any, Form(2, "int64")]


class Kernel:
    """`function(part, parts, *arguments)`, compiled for each dtype when a `Program` first calls it.

    Annotations give the arguments' types, which are checked. Their sizes are the caller's to check,
    since a kernel cannot raise. The result must not depend on `parts`. It runs without the GIL.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.for_dtype = function, functools.cache(self._compile)
        self.annotations = [p.annotation for p in inspect.signature(function).parameters.values()]

    def _compile(self, dtype: np.dtype) -> Any:
        from .calls import compile_kernel

        return compile_kernel(self.function, list(map(_form, self.annotations[2:])), dtype)


def _form(annotation: Any) -> Any:
    return annotation if annotation in (int, float) else typing.get_args(annotation)[1]


class Program:
    """Collects calls, to run them again and again on the same arrays."""

    def __init__(self) -> None:
        self._calls: list[np.ndarray] = []
        self._held: list[object] = []
        self.most_parts = 1

    def call(self, kernel: Kernel, most_parts: int, *arguments: Any) -> None:
        self._calls.append(call := np.empty(CALL_WORDS, np.int64))
        self.hold(arguments)
        self.most_parts = max(self.most_parts, most_parts)
        kernel.for_dtype(arguments[0].dtype)(call, most_parts, arguments)

    def hold(self, owner: object) -> None:
        """Keep alive what owns some memory, of which a call knows only the address."""
        self._held.append(owner)

    @functools.cached_property
    def calls(self) -> np.ndarray:
        """The finished program, for `run_calls` in a kernel."""
        return np.array(self._calls)

    def run(self) -> None:
        _runner()(self.calls)


@functools.cache
def _runner() -> Any:
    from .calls import compile_runner

    return compile_runner()


class _AtOnce(Program):
    def call(self, kernel: Kernel, most_parts: int, *arguments: Any) -> None:
        kernel.for_dtype(arguments[0].dtype)(_NO_CALL, most_parts, arguments)

    def hold(self, owner: object) -> None:
        pass


AT_ONCE: Program = _AtOnce()
"""Makes each call there and then."""


class Elementwise(Kernel):
    """A formula on vectors, and on any arguments annotated as float, run over whole matrices."""

    def __call__(self, program: Program, out: np.ndarray, *sources: Any) -> np.ndarray:
        for each in sources:
            if isinstance(each, np.ndarray) and each.shape != out.shape:
                raise ValueError(f"the shapes {each.shape} and {out.shape} should be the same")
        program.call(self, out.size // VALUES_PER_THREAD, out, sources)
        return out

    def _compile(self, dtype: np.dtype) -> Any:
        from .calls import compile_formula

        forms = [float if each is float else _form(Matrix) for each in self.annotations]
        return compile_formula(self.function, [_form(OutMatrix), forms], dtype)
