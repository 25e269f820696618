"""Random numbers inside a program, from a NumPy generator and in its own order."""

import ctypes
from typing import Any

import numpy as np
from numba import types

from ..jit import caller
from .programs import Kernel, OutMatrix, Program

_word: Any = types.int64
_next_32_bits, _next_double = caller(types.uint32(_word)), caller(types.float64(_word))


@Kernel
def _uniform(_part: int, _parts: int, out: OutMatrix, draw: int, state: int) -> None:
    for i in range(len(out)):
        for j in range(out.shape[1]):
            if out.itemsize == 4:
                out[i, j] = (_next_32_bits(draw, (state,)) >> 8) / 2**24
            else:
                out[i, j] = _next_double(draw, (state,))


def fill_uniform(program: Program, out: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`rng.random(dtype=out.dtype, out=out)`."""
    source: Any = rng.bit_generator.ctypes
    draw = source.next_uint32 if out.itemsize == 4 else source.next_double
    program.hold(rng)
    program.call(_uniform, 1, out, ctypes.cast(draw, ctypes.c_void_p).value, source.state_address)
    return out
