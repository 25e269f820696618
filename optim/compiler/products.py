"""The matrix product, on the same threads as the optimizer's loops.

BLAS would bring a second thread pool, and two spinning pools fight over the cores. Its sums also
change order with the thread count. Here the order depends on the shapes alone.

The scheme is the usual one. A panel of B is copied to where the first-level cache keeps it, and a
tile of the result stays in vector registers while rows of A sweep down the panel. A matrix is
passed around as (data, step down, step across), and A also has any rows or columns picked from it.
"""

import math
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import intp

from .cores import usable_cores
from .jit import inlined, inner, pointer, stack_buffer
from .kernels import AT_ONCE, Indices, Kernel, OutMatrix, OutRow, Program, Row, StridedMatrix
from .memory import aligned_zeros
from .threads import parallel, span
from .vectors import VECTOR_BYTES, lanes, load, load_columns, prefetch, store

TILE_ROWS = 6  # Times two registers: twelve of AVX2's sixteen.
NARROW = 16  # Up to this many columns in B, deeper panels pay, as A's rows are read only once.
PANEL_DEPTH, NARROW_DEPTH = 256, 512
BLOCK_ROWS = 44 * TILE_ROWS  # A block of A this tall stays in the second-level cache.
REPACK_COLUMNS = 256  # From here, it pays to copy a transposed A into the order it is read in.
PARTIAL_VALUES, MAX_SLICES = 32_768, 8
PRODUCTS_PER_THREAD = 100_000
SHORT_ROW = 1024  # The CPU's own prefetching barely starts on rows below this length.

# Scratch memory holds a vector of zeros, partial sums, and for each thread a panel and a block.
_MOST_LANES = VECTOR_BYTES // 4
_PANEL_VALUES = NARROW_DEPTH * _MOST_LANES
_OWN_VALUES = _PANEL_VALUES + PANEL_DEPTH * BLOCK_ROWS + _MOST_LANES
_SHARED_VALUES = _MOST_LANES + PARTIAL_VALUES
_offset_buffer = stack_buffer(max(NARROW_DEPTH, BLOCK_ROWS + 2 * TILE_ROWS))
_lane_buffer = stack_buffer(_MOST_LANES)


@inlined
def _tile(a: Any, panel: Any, start: Any, out: Any, shape: Any, stored: int) -> None:
    """out = start + a @ panel. `a` is (data, its rows' offsets, its columns' offsets, prefetches).

    A short tile repeats its last row. `stored` values of each row are written.
    """
    (data, down, across, prefetches), (first, step), (result, stride) = a, start, out
    (height, depth, wide), width = shape, lanes(panel)
    last = height - 1
    r1, r2, r3, r4, r5 = min(1, last), min(2, last), min(3, last), min(4, last), last
    a0, a1, a2 = pointer(data, down[0]), pointer(data, down[r1]), pointer(data, down[r2])
    a3, a4, a5 = pointer(data, down[r3]), pointer(data, down[r4]), pointer(data, down[r5])
    s0, s1, s2 = load(first, 0, wide), load(first, r1 * step, wide), load(first, r2 * step, wide)
    s3 = load(first, r3 * step, wide)
    if height > 4:
        s4, s5 = load(first, r4 * step, wide), load(first, r5 * step, wide)
        run = 16 if prefetches else depth
        for front in range(0, depth, run):
            if prefetches:
                for row in range(TILE_ROWS, 2 * TILE_ROWS):
                    prefetch(data, down[row] + across[front])
            for k in range(front, min(front + run, depth)):
                b, at = load(panel, k * width, width), across[k]
                s0, s1, s2 = s0 + a0[at] * b, s1 + a1[at] * b, s2 + a2[at] * b
                s3, s4, s5 = s3 + a3[at] * b, s4 + a4[at] * b, s5 + a5[at] * b
    else:
        for k in range(depth):
            b, at = load(panel, k * width, width), across[k]
            s0, s1, s2, s3 = s0 + a0[at] * b, s1 + a1[at] * b, s2 + a2[at] * b, s3 + a3[at] * b
        s4 = s5 = s3
    store(result, 0, stored, s0)
    store(result, r1 * stride, stored, s1)
    store(result, r2 * stride, stored, s2)
    store(result, r3 * stride, stored, s3)
    store(result, r4 * stride, stored, s4)
    store(result, r5 * stride, stored, s5)


@inner
def _copy(source: Any, down: int, across: int, target: Any, step: int, shape: Any) -> None:
    """Copy a strided strip, at most a vector wide, to whole vectors that lie `step` apart."""
    (rows, columns), width = shape, lanes(source)
    if across == 1:
        for i in range(rows):
            store(target, i * step, width, load(source, i * down, columns))
        return
    starts, whole = _lane_buffer(0), rows - rows % 4 if down == 1 else 0
    for j in range(width):
        starts[j] = min(j, columns - 1) * across
    for i in range(0, whole, 4):
        four = load_columns(pointer(source, i), starts)
        for k in range(4):
            store(target, (i + k) * step, width, four[k])
    for i in range(whole, rows):
        for j in range(width):
            target[i * step + j] = source[i * down + starts[j]]


@inner
def _find(offsets: Any, count: int, first: int, picked: Any, step: int) -> None:
    """Where `count` rows or columns lie. Those past the last picked one are only prefetched."""
    numbers, length = picked
    if length:
        for i in range(count):
            offsets[i] = step * numbers[min(first + i, length - 1)]
    else:
        offset = step * first
        for i in range(count):
            offsets[i] = offset
            offset += step


@inner
def _block(a: Any, b: Any, start: Any, out: Any, corner: Any, shape: Any, panel: Any) -> None:
    """out = start + a @ b for one block, at `corner` in A. The other three point at their own.

    Rows that lie more than `diagonal` below a column's number may be left out.
    """
    a_data, a_down, a_across, picked_rows, picked_columns = a
    (b_data, b_down, b_across), (start_data, start_down, start_across) = b, start
    (out_data, out_down), (rows, depth, columns, diagonal), width = out, shape, lanes(panel)
    down, across = _offset_buffer(0), _offset_buffer(0)
    _find(down, rows + 2 * TILE_ROWS, corner[0], picked_rows, a_down)
    _find(across, depth, corner[1], picked_columns, a_across)
    if a_down == 1 and columns >= REPACK_COLUMNS and not picked_rows[1]:
        spare = pointer(panel, _PANEL_VALUES)
        for i in range(0, rows, TILE_ROWS):
            height = min(TILE_ROWS, rows - i)
            for k in range(depth):
                values = load(a_data, down[i] + across[k], height)
                store(spare, i * depth + k * TILE_ROWS, width, values)
            for row in range(height):
                down[i + row] = i * depth + row
        _find(across, depth, 0, picked_rows, TILE_ROWS)
        a_data = spare
    prefetches = a_across == 1 and 64 <= a_down < SHORT_ROW
    # Partial stores are slow. While nothing is added to the result, a last panel may step back
    # over its neighbour, and a narrow row may run on into rows that are yet to be written.
    may_step_back = start_down == 0 and columns >= width
    may_overrun = start_down == 0 and columns == out_down < width
    for left in range(0, columns, width):
        j = min(left, columns - width) if may_step_back else left
        wide = min(width, columns - j)
        _copy(pointer(b_data, j * b_across), b_down, b_across, panel, width, (depth, wide))
        for i in range(0, min(rows, diagonal + j + wide), TILE_ROWS):
            _tile(
                (a_data, pointer(down, i), across, prefetches and j == 0),
                panel,
                (pointer(start_data, i * start_down + j * start_across), start_down),
                (pointer(out_data, i * out_down + j), out_down),
                (min(TILE_ROWS, rows - i), depth, wide),
                width if may_overrun and (rows - i - TILE_ROWS) * columns >= width else wide,
            )


@parallel
def _product(
    part: int, parts: int, a: Any, b: Any, bias: Any, out: Any, shape: Any, scratch: Any
) -> None:
    (b_data, b_down, b_across), (rows, depth, columns, slices, symmetric) = b, shape
    (top, bottom), (first, last), (left, right) = (0, rows), (0, slices), (0, columns)
    if parts <= slices:
        first, last = span(part, parts, slices, 1)
    elif symmetric:  # Equal shares of the upper triangle.
        strips = (columns + 15) // 16
        left = min(columns, 16 * round(strips * math.sqrt(part / parts)))
        right = min(columns, 16 * round(strips * math.sqrt((part + 1) / parts)))
    elif rows > columns or columns < 2 * lanes(out):
        top, bottom = span(part, parts, rows, TILE_ROWS)
    else:
        left, right = span(part, parts, columns, lanes(out))
    step = NARROW_DEPTH if columns <= NARROW else PANEL_DEPTH
    panel = pointer(scratch, _SHARED_VALUES + part * _OWN_VALUES)
    for piece in range(first, last):
        sums = pointer(scratch, _MOST_LANES + (piece - 1) * rows * columns) if piece else out
        initial, initial_across = (scratch, intp(0)) if piece else bias
        front, back = span(piece, slices, depth, 16)
        for i in range(top, bottom, BLOCK_ROWS):
            result, diagonal = pointer(sums, i * columns + left), left - i if symmetric else rows
            start = pointer(initial, left * initial_across), intp(0), initial_across
            for k in range(front, back, step):
                strip = pointer(b_data, k * b_down + left * b_across), b_down, b_across
                block = min(BLOCK_ROWS, bottom - i), min(step, back - k), right - left, diagonal
                _block(a, strip, start, (result, columns), (i, k), block, panel)
                start = result, columns, 1


@inlined
def _strided(matrix: Any) -> Any:
    down, across = matrix.strides
    return pointer(matrix, 0), down // matrix.itemsize, across // matrix.itemsize


@inner
def _mirror(square: Any, size: int) -> None:
    """Copy the upper triangle into the lower."""
    for j in range(0, size, lanes(square)):
        stop = min(size, j + lanes(square))
        for i in range(j + 1, stop):
            for k in range(j, i):
                square[i * size + k] = square[k * size + i]
        source, target = pointer(square, j * size + stop), pointer(square, stop * size + j)
        _copy(source, intp(1), size, target, size, (size - stop, stop - j))


@Kernel
def _matmul(
    _part: int,
    _parts: int,
    out: OutMatrix,
    a: StridedMatrix,
    b: StridedMatrix,
    bias: Row,
    a_rows: Indices,
    a_columns: Indices,
    scratch: OutRow,
    symmetric: int,
) -> None:
    (rows, columns), depth, result, spare = out.shape, len(b), pointer(out, 0), pointer(scratch, 0)
    # A small result of long sums is split along the sums. Each core then keeps the same inputs
    # and weights through the forward pass, the backward pass and the step.
    room = 1 + PARTIAL_VALUES // max(1, out.size) if depth >= 4 * rows else 1
    slices = max(1, min(MAX_SLICES, depth // 384, room) // 2 * 2)
    picks = (pointer(a_rows, 0), len(a_rows)), (pointer(a_columns, 0), len(a_columns))
    start = (pointer(bias, 0), intp(1)) if len(bias) else (spare, intp(0))
    most_parts = rows * depth * max(columns, NARROW) // PRODUCTS_PER_THREAD
    _product(
        min(most_parts, (len(scratch) - _SHARED_VALUES) // _OWN_VALUES),
        (
            _strided(a) + picks,
            _strided(b),
            start,
            result,
            (rows, depth, columns, slices, symmetric),
            spare,
        ),
    )
    for piece in range(slices - 1):
        for i in range(out.size):
            result[i] += spare[_MOST_LANES + piece * out.size + i]
    if symmetric:
        _mirror(result, rows)


class _Scratch(threading.local):
    """A thread's stack can be too small for this. Pages that go unused take no memory."""

    def __init__(self) -> None:
        size = _SHARED_VALUES + usable_cores() * _OWN_VALUES
        self.memory = {np.dtype(each): aligned_zeros((size,), each) for each in "fd"}


_scratch = _Scratch()
_ALL = np.empty(0, np.int64)
_NO_BIAS = {np.dtype(each): np.empty(0, each) for each in "fd"}


@dataclass
class Picked:
    """`source[rows]` for `matmul` to read in place. Whoever refills `rows` must keep them valid."""

    source: np.ndarray
    rows: np.ndarray
    is_transposed: bool = False

    def __post_init__(self) -> None:
        if not (len(self.rows) and self.rows.view(np.uint64).max() < len(self.source)):
            raise IndexError(f"rows must be numbers from 0 to {len(self.source) - 1}")
        self.shape = (len(self.rows), self.source.shape[1])[:: -1 if self.is_transposed else 1]

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def T(self) -> "Picked":
        return Picked(self.source, self.rows, not self.is_transposed)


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
    picks = _ALL, _ALL
    if isinstance(a, Picked):
        a, picks = (a.source.T, (_ALL, a.rows)) if a.is_transposed else (a.source, (a.rows, _ALL))
    program.call(
        _matmul,
        1,
        out,
        a,
        b,
        bias,
        *picks,
        _scratch.memory[dtype],
        int(symmetric and rows == columns),
    )
    return out
