"""Loops over the rows and columns of a matrix, or of each matrix in a stack, for Adafactor.

They take C-contiguous arrays that are not empty. NumPy's own take several times as long.
"""

import math

import numpy as np

from .. import compiler as simd  # Its names load numba, so they wait until a kernel compiles.
from ..compiler import AT_ONCE, Kernel, Matrix, OutMatrix, OutRow, Row

VALUES_PER_THREAD = 16_384
LARGE, SLICES = 32_768, 8  # A large matrix is summed in slices, as many on any number of threads.


@Kernel
def _square_sums(
    part: int, parts: int, x: Matrix, rows: OutRow, columns: OutMatrix, slices: int
) -> None:
    width, height = x.shape[1], len(x) * slices // len(columns)
    first, last = simd.span(part, parts, len(columns), 1)
    for piece in range(first, last):
        top, (start, stop) = piece // slices * height, simd.span(piece % slices, slices, height, 1)
        for i in range(top + start, top + stop):
            for j in range(width):
                columns[piece, j] += x[i, j] * x[i, j]
            total = simd.load(x, 0, 0)
            for j in range(0, width, simd.lanes(x)):
                values = simd.load(x, i * width + j, width - j)
                total += values * values
            rows[i] = simd.lane_sum(total)


def square_sums(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sums of x² along each row and down each column."""
    *stack, height, width = x.shape
    slices = SLICES if height * width > LARGE else 1
    rows, columns = np.empty(x.shape[:-1], x.dtype), np.zeros((*stack, slices, width), x.dtype)
    flat = x.reshape(-1, width), rows.ravel(), columns.reshape(-1, width)
    AT_ONCE.call(_square_sums, x.size // VALUES_PER_THREAD, *flat, slices)
    return rows, columns.sum(axis=-2) if slices > 1 else columns[..., 0, :]


@Kernel
def _divide(
    part: int, parts: int, out: OutMatrix, x: Matrix, r: Row, root_c: Matrix, floor: float
) -> None:
    height, mean, least = len(x) // len(root_c), 0.0, x.dtype.type(floor)
    start, stop = simd.span(part, parts, len(x), 1)
    for i in range(start, stop):
        matrix = i // height
        if i in (start, matrix * height):
            mean = 0.0
            for k in range(matrix * height, (matrix + 1) * height):
                mean += r[k] / height
        # Roots are multiplied, not squares, which would vanish for an idle row and column.
        root_r = x.dtype.type(math.sqrt(r[i] / max(mean, floor)))
        for j in range(x.shape[1]):
            out[i, j] = x[i, j] / max(root_r * root_c[matrix, j], least)


def over_root(x: np.ndarray, r: np.ndarray, c: np.ndarray, floor: float) -> np.ndarray:
    """x/√(rc/mean(r)), with an r for each row and a c for each column.

    The mean and the root are held above `floor`.
    """
    out, width = np.empty_like(x), x.shape[-1]
    flat = out.reshape(-1, width), x.reshape(-1, width), r.ravel(), np.sqrt(c).reshape(-1, width)
    AT_ONCE.call(_divide, x.size // VALUES_PER_THREAD, *flat, floor)
    return out
