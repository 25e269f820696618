"""The matrix product, on the same threads as the optimizer's loops.

BLAS would bring a second thread pool, and two spinning pools fight over the cores. Its sums also
change order with the thread count. Here the order depends on the shapes alone.

The scheme is the usual one. A panel of B is copied to where the first-level cache keeps it, and a
tile of the result stays in vector registers while rows of A sweep down the panel. A matrix is
passed around as (data, step down, step across), and A also has any rows or columns picked from it.
"""

from dataclasses import dataclass
from typing import Any

from numpy import intp

from .jit import inner, pointer, stack_buffer
from .kernel import OptionalIndices, OptionalVector, OutMatrix, StridedMatrix, kernel
from .threads import parallel, span
from .tiles import TILE_BYTES, TILE_ROWS, copy_row, tile, tile_width

NARROW = 16  # Up to this many columns in B, deeper panels pay, as A's rows are read only once.
PANEL_DEPTH, NARROW_DEPTH = 256, 512
BLOCK_ROWS = 44 * TILE_ROWS  # A block of A this tall stays in the second-level cache.
REPACK_COLUMNS = 256  # From here, it pays to copy a transposed A into the order it is read in.
PARTIAL_VALUES, MAX_SLICES = 32_768, 8
PRODUCTS_PER_THREAD = 100_000
SHORT_ROW = 1024  # The CPU's own prefetching barely starts on rows below this length.

_panel_buffer = stack_buffer(NARROW_DEPTH * TILE_BYTES // 4)
_block_buffer = stack_buffer(PANEL_DEPTH * BLOCK_ROWS + TILE_BYTES)
_partial_buffer = stack_buffer(PARTIAL_VALUES)
_row_buffer = stack_buffer(TILE_BYTES // 4)
_offset_buffer = stack_buffer(max(NARROW_DEPTH, BLOCK_ROWS + 2 * TILE_ROWS))


@inner
def _pack(source: Any, down: int, across: int, panel: Any, shape: Any) -> None:
    """Copy a strided strip, at most a tile wide, into a panel."""
    (rows, columns), width = shape, tile_width(source)
    if across == 1:
        for i in range(rows):
            copy_row(pointer(source, i * down), pointer(panel, i * width), columns)
        return
    for i in range(rows):
        for j in range(width):
            panel[i * width + j] = source[i * down + min(j, columns - 1) * across]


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
def _block(a: Any, b: Any, start: Any, out: Any, corner: Any, shape: Any) -> None:
    """out = start + a @ b for one block, at `corner` in A. The other three point at their own."""
    a_data, a_down, a_across, picked_rows, picked_columns = a
    (b_data, b_down, b_across), (start_data, start_down, start_across) = b, start
    (out_data, out_down), (rows, depth, columns) = out, shape
    down, across, spare = _offset_buffer(0), _offset_buffer(0), _block_buffer(out_data)
    _find(down, rows + 2 * TILE_ROWS, corner[0], picked_rows, a_down)
    _find(across, depth, corner[1], picked_columns, a_across)
    if a_down == 1 and columns >= REPACK_COLUMNS and not picked_rows[1]:
        for i in range(0, rows, TILE_ROWS):
            height = min(TILE_ROWS, rows - i)
            for k in range(depth):
                target = pointer(spare, i * depth + k * TILE_ROWS)
                copy_row(pointer(a_data, down[i] + across[k]), target, height)
            for row in range(height):
                down[i + row] = i * depth + row
        _find(across, depth, 0, picked_rows, TILE_ROWS)
        a_data = spare
    width, panel = tile_width(out_data), _panel_buffer(out_data)
    prefetches = a_across == 1 and 64 <= a_down < SHORT_ROW
    for j in range(0, columns, width):
        wide = min(width, columns - j)
        _pack(pointer(b_data, j * b_across), b_down, b_across, panel, (depth, wide))
        # Masked stores are slow. A whole one may run on into rows that are yet to be written.
        may_overrun = columns == out_down < width and start_down == 0
        for i in range(0, rows, TILE_ROWS):
            tile(
                (a_data, pointer(down, i), across, prefetches and j == 0),
                panel,
                (pointer(start_data, i * start_down + j * start_across), start_down),
                (pointer(out_data, i * out_down + j), out_down),
                (min(TILE_ROWS, rows - i), depth, wide),
                wide == width or (may_overrun and (rows - i - TILE_ROWS) * columns >= width),
            )


@parallel
def _product(part: int, parts: int, a: Any, b: Any, biases: Any, outs: Any, shape: Any) -> None:
    (b_data, b_down, b_across), (rows, depth, columns, slices) = b, shape
    (top, bottom), (first, last), (left, right) = (0, rows), (0, slices), (0, columns)
    if parts <= slices:
        first, last = span(part, parts, slices, 1)
    elif rows > columns or columns < 2 * tile_width(b_data):
        top, bottom = span(part, parts, rows, TILE_ROWS)
    else:
        left, right = span(part, parts, columns, tile_width(b_data))
    step = NARROW_DEPTH if columns <= NARROW else PANEL_DEPTH
    for piece in range(first, last):
        out = outs[0] if piece == 0 else pointer(outs[1], (piece - 1) * rows * columns)
        (bias, bias_across), (front, back) = biases[min(piece, 1)], span(piece, slices, depth, 16)
        for i in range(top, bottom, BLOCK_ROWS):
            result = pointer(out, i * columns + left)
            start = pointer(bias, left * bias_across), intp(0), bias_across
            for k in range(front, back, step):
                strip = pointer(b_data, k * b_down + left * b_across), b_down, b_across
                block = min(BLOCK_ROWS, bottom - i), min(step, back - k), right - left
                _block(a, strip, start, (result, columns), (i, k), block)
                start = result, columns, 1


@inner
def _strided(matrix: Any) -> Any:
    down, across = matrix.strides
    return pointer(matrix, 0), down // matrix.itemsize, across // matrix.itemsize


@kernel
def _matmul(
    a: StridedMatrix,
    b: StridedMatrix,
    out: OutMatrix,
    bias: OptionalVector,
    a_rows: OptionalIndices,
    a_columns: OptionalIndices,
) -> None:
    rows, depth, columns = len(a_rows) or len(a), len(a_columns) or a.shape[1], b.shape[1]
    if len(b) != depth or out.shape != (rows, columns) or len(bias) not in (0, columns):
        raise ValueError("matmul: the shapes do not fit")
    result, zeros, partial = pointer(out, 0), _row_buffer(out), _partial_buffer(out)
    for i in range(tile_width(zeros)):
        zeros[i] = 0
    # A small result of long sums is split along the sums. Each core then keeps the same inputs
    # and weights through the forward pass, the backward pass and the step.
    room = 1 + PARTIAL_VALUES // max(1, out.size) if depth >= 4 * rows else 1
    slices = max(1, min(MAX_SLICES, depth // 384, room) // 2 * 2)
    biases = (pointer(bias, 0), 1) if len(bias) else (zeros, 0), (zeros, 0)
    picks = (pointer(a_rows, 0), len(a_rows)), (pointer(a_columns, 0), len(a_columns))
    _product(
        rows * depth * max(columns, NARROW) // PRODUCTS_PER_THREAD,
        (
            _strided(a) + picks,
            _strided(b),
            biases,
            (result, partial),
            (rows, depth, columns, slices),
        ),
    )
    for piece in range(slices - 1):
        for i in range(out.size):
            result[i] += partial[piece * out.size + i]


@dataclass
class Picked:
    """`source[rows]` for `matmul` to read in place. The row numbers must be valid."""

    source: Any
    rows: Any
    columns: Any = None

    def __len__(self) -> int:
        return len(self.source if self.rows is None else self.rows)

    @property
    def T(self) -> "Picked":
        return Picked(self.source.T, self.columns, self.rows)


def matmul(a: Any, b: Any, out: Any, bias: Any = None) -> Any:
    """Set the C-contiguous `out` to a @ b + bias, and return it. `a` needs at least one column."""
    if isinstance(a, Picked):
        _matmul(a.source, b, out, bias, a.rows, a.columns)
    else:
        _matmul(a, b, out, bias, None, None)
    return out
