"""Adafactor's loops over a matrix, or over each matrix in a stack, with no temporary of its size.

Sums are taken in slices whose number depends on the shape alone, so threads change no bit.
"""

import math

import numpy as np

from .. import compiler as simd  # Its names load numba, so they wait until a kernel compiles.
from ..compiler import AT_ONCE, Kernel, Matrix, OutDoubles, OutMatrix, OutRow, Row
from .arithmetic import norm

VALUES_PER_THREAD, MAX_SLICES = 12_000, 8


class Factored:
    """u = g/√v for v = rc/mean(r), held as g·ab with an a for each row and a b for each column.

    The arrays are C-contiguous and not empty. mean(r) and √v are held above `floor`.
    """

    def __init__(self, g: np.ndarray, floor: float) -> None:
        height, width = g.shape[-2:]
        self.g, self.floor, self.parts = g.reshape(-1, width), floor, g.size // VALUES_PER_THREAD
        self.a = np.empty(len(self.g), g.dtype)
        self.b = np.empty((len(self.g) // height, width), g.dtype)

    def average(self, r: np.ndarray, c: np.ndarray, share: float, epsilon: float) -> None:
        """Give the row and column means of g² + ε this share in r and c, and find a and b."""
        g, a, b, parts = self.g, self.a, self.b, self.parts
        slices = max(1, min(MAX_SLICES, parts // len(b)))
        sums = np.zeros((len(b) * slices, b.shape[1]), g.dtype)
        AT_ONCE.call(_square_sums, parts, g, a, sums, slices)
        means = r.ravel(), c.reshape(b.shape)
        AT_ONCE.call(_average, min(parts, len(b)), sums, a, b, *means, share, epsilon, self.floor)

    def norm(self) -> float:
        totals = np.zeros(MAX_SLICES)
        AT_ONCE.call(_squares, self.parts, self.g, self.a, self.b, 1 / self.floor, totals)
        if (total := sum(totals.tolist())) < math.inf:
            return math.sqrt(total)
        self.add_to(u := np.zeros_like(self.g), 0.0, 1.0)
        return norm(u)

    def add_to(self, w: np.ndarray, w_share: float, u_share: float) -> None:
        factors = self.g, self.a, self.b, 1 / self.floor
        AT_ONCE.call(_add, self.parts, *factors, w.reshape(self.g.shape), w_share, u_share)


@Kernel
def _square_sums(
    part: int, parts: int, g: Matrix, rows: OutRow, columns: OutMatrix, slices: int
) -> None:
    width, height = g.shape[1], len(g) * slices // len(columns)
    first, last = simd.span(part, parts, len(columns), 1)
    for piece in range(first, last):
        top, (start, stop) = piece // slices * height, simd.span(piece % slices, slices, height, 1)
        for i in range(top + start, top + stop):
            for j in range(width):
                columns[piece, j] += g[i, j] * g[i, j]
            total = simd.load(g, 0, 0)
            for j in range(0, width, simd.lanes(g)):
                values = simd.load(g, i * width + j, width - j)
                total += values * values
            rows[i] = simd.lane_sum(total)


@Kernel
def _average(
    part: int,
    parts: int,
    sums: Matrix,
    a: OutRow,
    b: OutMatrix,
    r: OutRow,
    c: OutMatrix,
    share: float,
    epsilon: float,
    floor: float,
) -> None:
    """`sums` has each slice's column sums, and `a` arrives with the row sums."""
    height, width, slices = len(r) // len(c), c.shape[1], len(sums) // len(c)
    first, last = simd.span(part, parts, len(c), 1)
    for matrix in range(first, last):
        for j in range(width):
            total = 0.0
            for piece in range(matrix * slices, (matrix + 1) * slices):
                total += sums[piece, j]
            c[matrix, j] = (1 - share) * c[matrix, j] + share * (total / height + epsilon)
            b[matrix, j] = 1 / math.sqrt(c[matrix, j])
        total = 0.0
        for i in range(matrix * height, (matrix + 1) * height):
            r[i] = (1 - share) * r[i] + share * (a[i] / width + epsilon)
            total += r[i]
        root_mean = math.sqrt(max(total / height, floor))
        for i in range(matrix * height, (matrix + 1) * height):
            a[i] = root_mean / math.sqrt(r[i])


@Kernel
def _squares(
    part: int, parts: int, g: Matrix, a: Row, b: Matrix, most: float, totals: OutDoubles
) -> None:
    width, height = g.shape[1], len(g) // len(b)
    first, last = simd.span(part, parts, len(totals), 1)
    for piece in range(first, last):
        start, stop = simd.span(piece, len(totals), len(g), 1)
        for i in range(start, stop):
            total, b_start = simd.load(g, 0, 0), i // height * width
            for j in range(0, width, simd.lanes(g)):
                ab = a[i] * simd.load(b, b_start + j, width - j)
                u = simd.load(g, i * width + j, width - j) * simd.where(ab < most, ab, most)
                total += u * u
            totals[piece] += simd.lane_sum(total)


@Kernel
def _add(
    part: int,
    parts: int,
    g: Matrix,
    a: Row,
    b: Matrix,
    most: float,
    w: OutMatrix,
    w_share: float,
    u_share: float,
) -> None:
    own = g.dtype.type
    start, stop = simd.span(part, parts, len(g), 1)
    for i in range(start, stop):
        matrix, row_factor = i // (len(g) // len(b)), a[i]
        for j in range(g.shape[1]):
            u = g[i, j] * min(row_factor * b[matrix, j], own(most))
            w[i, j] = own(w_share) * w[i, j] + own(u_share) * u
