"""Arrays laid out for the compiled loops."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

CALL_WORDS = 80  # One call in a program, with its arguments, in 64-bit words.
_CACHE_LINE = 64


@dataclass(frozen=True)
class Form:
    """What a kernel's array argument must be. With no `dtype`, that of the call."""

    ndim: int
    dtype: str | None = None
    written: bool = False
    strided: bool = False


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)
