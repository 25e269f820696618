"""The matrix product, on the same threads as the optimizer's loops.

BLAS would bring a second thread pool, and two spinning pools fight over the cores. Its sums also
change order with the thread count. Here the order depends on the shapes alone.
"""

import functools
import math
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import intp

from ..cores import usable_cores
from ..jit import as_written, inlined, inner, pointer, stack_buffer
from ..memory import aligned_zeros
from ..threads import span
from .loads import lanes, load, store
from .programs import AT_ONCE, Indices, Kernel, OutMatrix, OutRow, Program, Row, StridedMatrix
from .tiles import (
    BLOCK_COLUMNS,
    BLOCK_DEPTH,
    BLOCK_SCRATCH,
    BLOCK_VALUES,
    TILE_ROWS,
    Axis,
    Grid,
    Operand,
    block,
    transpose,
)
from .vectors import MOST_LANES, VECTOR_BYTES

NARROW = 2 * TILE_ROWS
PARTIAL_VALUES, MAX_SLICES = 32_768, 8
PRODUCTS_PER_THREAD, VALUES_PER_THREAD = 250_000, 12_000

# Scratch memory holds a vector of zeros and partial sums. Then each thread has what a block needs,
# and room for a narrow result's transpose.
_SHARED_VALUES = MOST_LANES + PARTIAL_VALUES
_OWN_VALUES = BLOCK_SCRATCH + NARROW * BLOCK_COLUMNS
_FLOATS = np.dtype(np.float32), np.dtype(np.float64)
_lane_offsets = stack_buffer(MOST_LANES)


@dataclass
class Picked:
    """`source[rows]` for `matmul` to read in place. Whoever refills `rows` must keep them valid."""

    source: np.ndarray
    rows: np.ndarray
    is_transposed: bool = False

    def __post_init__(self) -> None:
        # Read as unsigned, a negative number is too large as well.
        if not (len(self.rows) and self.rows.view(np.uint64).max() < len(self.source)):
            raise IndexError(f"rows must be numbers from 0 to {len(self.source) - 1}")
        self.source = np.ascontiguousarray(self.source)
        rows, columns = len(self.rows), self.source.shape[1]
        self.shape = (columns, rows) if self.is_transposed else (rows, columns)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def T(self) -> Picked:
        return Picked(self.source, self.rows, not self.is_transposed)


class _Scratch(threading.local):
    """A thread's stack can be too small for this. Pages that go unused take no memory."""

    def __init__(self) -> None:
        self.threads = usable_cores()
        size = _SHARED_VALUES + self.threads * _OWN_VALUES
        self.memory = {dtype: aligned_zeros((size,), dtype) for dtype in _FLOATS}


_scratch = _Scratch()
_ALL = np.empty(0, np.int64)
_NO_BIAS = {dtype: np.empty(0, dtype) for dtype in _FLOATS}


def matmul(
    a: Any, b: Any, out: Any, bias: Any = None, program: Program = AT_ONCE, symmetric: bool = False
) -> Any:
    """Set the C-contiguous `out` to a @ b + bias, and return it. `a` needs at least one column.

    Where the result is known to be `symmetric`, half of it is worked out and then mirrored.
    """
    (rows, depth), (inner_size, columns), dtype = a.shape, b.shape, out.dtype
    bias = _NO_BIAS[dtype] if bias is None else bias
    if not 0 < depth == inner_size or out.shape != (rows, columns) or len(bias) not in (0, columns):
        raise ValueError(f"matmul: the shapes {a.shape}, {b.shape} and {out.shape} do not fit")
    a_rows = a_columns = _ALL
    if isinstance(a, Picked):
        if a.is_transposed:
            a, a_columns = a.source.T, a.rows
        else:
            a, a_rows = a.source, a.rows
    is_transposed = a.strides[0] == a.itemsize and not (len(bias) or len(a_rows))
    threads, slices = _division(rows, depth, columns)
    blocking = _blocking(rows, math.ceil(depth / slices), columns, out.itemsize, is_transposed)
    scratch, upper = _scratch.memory[dtype], int(symmetric and rows == columns)
    arguments = out, a, b, bias, a_rows, a_columns, scratch, slices, upper, *blocking
    program.call(_product, min(threads, _scratch.threads), *arguments)
    if slices > 1:
        program.call(_add_slices, 1, out, scratch, slices)
    if upper:
        program.call(_mirror, 1, out)
    return out


@functools.lru_cache(1024)
def _division(rows: int, depth: int, columns: int) -> tuple[int, int]:
    """The most threads that a product is worth, and the slices of its depth.

    A small result of long sums is split along the sums. Each core then keeps the same inputs and
    weights through the forward pass, the backward pass and the step.
    """
    room = 1 + PARTIAL_VALUES // max(1, rows * columns) if depth >= 4 * rows else 1
    is_worth_two = depth >= 64 and depth * columns >= 2 * VALUES_PER_THREAD
    wanted = max(depth // 384, 2 if is_worth_two else 1)
    slices = max(1, min(MAX_SLICES, wanted, room) // 2 * 2)  # One, or an even number.
    by_work = rows * depth * max(columns, 16) // PRODUCTS_PER_THREAD
    by_size = max(rows, depth) * columns // VALUES_PER_THREAD
    return max(by_work, by_size), slices


@functools.lru_cache(1024)
def _blocking(rows: int, depth: int, columns: int, itemsize: int, is_transposed: bool) -> Any:
    """A block's depth and columns, and whether to work out the result's transpose.

    That fills the lanes which a few columns would leave empty, where A `is_transposed`.
    """
    width = VECTOR_BYTES // itemsize
    is_turned = is_transposed and columns <= min(NARROW, width * 3 // 4) and rows >= 4 * width
    # Rows that are read only once come fastest in long runs. Long columns evict each other.
    deepest = 128 if is_transposed else BLOCK_DEPTH if columns <= width else 256
    blocks = math.ceil(depth / deepest)
    deep = 16 * math.ceil(depth / blocks / 16)
    wide = min(BLOCK_COLUMNS, BLOCK_VALUES * 4 // itemsize // deep // width * width)
    return deep, wide, int(is_turned)


@Kernel
def _product(
    part: int,
    parts: int,
    out: OutMatrix,
    a: StridedMatrix,
    b: StridedMatrix,
    bias: Row,
    a_rows: Indices,
    a_columns: Indices,
    scratch: OutRow,
    slices: int,
    upper: int,
    deep: int,
    wide: int,
    is_turned: int,
) -> None:
    as_written()
    pieces, rows, columns = _share(part, parts, out.shape, slices, upper, lanes(out))
    none = a_rows[:0]
    x, y = _operand(a, a_rows, a_columns), _operand(b, none, none)
    if is_turned:  # The result's transpose is Bᵀ @ Aᵀ.
        x, y = Operand(y.data, y.columns, y.rows), Operand(x.data, x.columns, x.rows)
        rows, columns = columns, rows
    (first_piece, pieces_end), (top, bottom), (first_column, columns_end) = pieces, rows, columns
    own, size = pointer(scratch, _SHARED_VALUES + part * _OWN_VALUES), out.shape[1]
    turned = pointer(own, BLOCK_SCRATCH)
    zeros = Grid(pointer(scratch, 0), intp(0), intp(0))
    biases = Grid(pointer(bias, 0), intp(0), intp(1))
    for piece in range(first_piece, pieces_end):
        sums = pointer(scratch, MOST_LANES + (piece - 1) * out.size) if piece else pointer(out, 0)
        front, back = span(piece, slices, len(b), intp(16)) if slices > 1 else (0, len(b))
        for left in range(first_column, columns_end, wide):
            right = min(left + wide, columns_end)
            start = biases if len(bias) and not piece else zeros
            target, down = (pointer(turned, -left), wide) if is_turned else (sums, size)
            result = Grid(target, down, intp(1))
            for k in range(front, back, deep):
                ranges = top, bottom, k, min(k + deep, back), left, right
                block(x, y, start, result, ranges, upper, own)
                start = result
            if is_turned:
                _transpose_rows(turned, wide, size, right - left, pointer(sums, left * size), size)


@inlined
def _operand(array: Any, rows: Any, columns: Any) -> Operand:
    itemsize = VECTOR_BYTES // lanes(array)
    down = Axis(array.strides[0] // itemsize, len(rows), pointer(rows, 0))
    across = Axis(array.strides[1] // itemsize, len(columns), pointer(columns, 0))
    return Operand(pointer(array, 0), down, across)


@inlined
def _share(part: int, parts: int, shape: Any, slices: int, upper: int, width: int) -> Any:
    """One thread's slices of the depth, rows and columns, each as a start and a stop."""
    pieces, rows, columns = (intp(0), slices), (intp(0), shape[0]), (intp(0), shape[1])
    if parts == 1:
        return pieces, rows, columns
    if parts <= slices:
        return span(part, parts, slices, intp(1)), rows, columns
    if upper:  # Equal shares of the triangle.
        strips = (shape[1] + width - 1) // width
        left = min(shape[1], width * round(strips * math.sqrt(part / parts)))
        right = min(shape[1], width * round(strips * math.sqrt((part + 1) / parts)))
        return pieces, rows, (left, right)
    if shape[1] < 2 * width or shape[0] > shape[1]:
        return pieces, span(part, parts, shape[0], width if shape[1] < width else 2), columns
    return pieces, rows, span(part, parts, shape[1], width)


@inner
def _transpose_rows(
    source: Any, down: int, rows: int, columns: int, target: Any, step: int
) -> None:
    starts = _lane_offsets(0)
    for row in range(lanes(source)):
        starts[row] = min(row, rows - 1) * down
    transpose(source, starts, target, step, columns, rows)


@Kernel
def _add_slices(_part: int, _parts: int, out: OutMatrix, scratch: Row, slices: int) -> None:
    as_written()
    for i in range(0, out.size, lanes(out)):
        total = load(out, i, out.size - i)
        for piece in range(slices - 1):
            total += load(scratch, MOST_LANES + piece * out.size + i, lanes(out))
        store(out, i, out.size - i, total)


@Kernel
def _mirror(_part: int, _parts: int, square: OutMatrix) -> None:
    """Copy the upper triangle into the lower."""
    as_written()
    size = len(square)
    for j in range(0, size, lanes(square)):
        stop = min(size, j + lanes(square))
        for i in range(j + 1, stop):
            for k in range(j, i):
                square[i, k] = square[k, i]
        source, target = pointer(square, j * size + stop), pointer(square, stop * size + j)
        _transpose_rows(source, size, stop - j, size - stop, target, size)
