"""`kernel`: a loop over arrays, compiled for float32 or float64 when first called."""

import functools
import inspect
import typing
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from . import tape
from .borrowed import Borrowed, Form
from .jit import compiled
from .threads import install

Vector = Annotated[np.ndarray, Form(1)]
OutVector = Annotated[np.ndarray, Form(1, written=True)]
OptionalVector = Annotated[Any, Form(1, optional=True)]  # None has length 0.
Matrix = Annotated[np.ndarray, Form(2)]
OutMatrix = Annotated[np.ndarray, Form(2, written=True)]
StridedMatrix = Annotated[np.ndarray, Form(2, strided=True)]
Indices = Annotated[np.ndarray, Form(1, dtype="int64")]
OptionalIndices = Annotated[Any, Form(1, optional=True, dtype="int64")]


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """The annotations give each array's `Form`, and the first array gives the dtype."""
    forms = [
        typing.get_args(p.annotation)[1] for p in inspect.signature(function).parameters.values()
    ]

    @functools.cache
    def for_dtype(dtype: np.dtype) -> Any:
        install()
        return compiled(function, tuple(Borrowed(form, dtype) for form in forms))

    @functools.wraps(function)
    def run(*arrays: Any) -> Any:
        entry = for_dtype(arrays[0].dtype)
        if tape.recording:
            tape.note(entry, *arrays)
        return entry(*arrays)

    return run
