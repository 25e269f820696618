"""The inner steps of the matrix product.

A block of B is copied into panels a vector wide, which the second-level cache keeps. A strip of
A's rows then sweeps each panel, while its tile of the result stays in vector registers.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import intp

from ..jit import as_written, inlined, inner, pointer, stack_buffer
from .loads import lanes, load, load_columns, prefetch, store
from .vectors import MOST_LANES

TILE_ROWS = 6  # Times two registers: twelve of AVX2's sixteen.
BLOCK_DEPTH, BLOCK_COLUMNS, BLOCK_VALUES = 1024, 1024, 65_536
# The panels, each a vector longer so that they fall in other cache sets, and a strip of A.
_PANEL_VALUES = BLOCK_VALUES + BLOCK_COLUMNS + MOST_LANES * BLOCK_DEPTH
BLOCK_SCRATCH = _PANEL_VALUES + TILE_ROWS * BLOCK_DEPTH + MOST_LANES
_VALUES_PER_LINE = 16
_FIRST_LEVEL, _SECOND_LEVEL = 4096, 65_536  # So few values of B stay in that cache as they lie.
# Where a panel's rows begin, in float32 and in float64.
_SINGLE_ROWS, _DOUBLE_ROWS = (np.arange(BLOCK_DEPTH) * (MOST_LANES // n) for n in (1, 2))
_depth_offsets, _lane_offsets = stack_buffer(BLOCK_DEPTH), stack_buffer(MOST_LANES)


class Axis(NamedTuple):
    """A matrix's rows or columns, `step` values apart. With none `picked`, all are taken."""

    step: int
    picked: int
    numbers: Any  # Of those that are picked.


class Operand(NamedTuple):
    data: Any
    rows: Axis
    columns: Axis


class Grid(NamedTuple):
    """Values at data[row * down + column * across]. A step of 0 repeats them."""

    data: Any
    down: Any
    across: Any


@inlined
def _tile(a: Any, b: Any, start: Any, out: Any, shape: Any, prefetches: bool) -> None:
    """out = start + a @ b, for one strip and one panel. Each gives the offsets of its rows.

    A short tile repeats its last row. If it `prefetches`, the offsets go on to the next strip.
    """
    as_written()
    (data, down, across), (panel, b_down) = a, b
    (first, step), (result, stride, stored) = start, out
    (height, depth, wide), width = shape, lanes(panel)
    last = height - 1
    r1, r2, r3, r4, r5 = min(1, last), min(2, last), min(3, last), min(4, last), last
    a0, a1, a2 = pointer(data, down[0]), pointer(data, down[r1]), pointer(data, down[r2])
    a3, a4, a5 = pointer(data, down[r3]), pointer(data, down[r4]), pointer(data, down[r5])
    s0, s1, s2 = load(first, 0, wide), load(first, r1 * step, wide), load(first, r2 * step, wide)
    s3, s4 = load(first, r3 * step, wide), load(first, r4 * step, wide)
    s5, front = load(first, r5 * step, wide), 0
    while front < depth:
        back = min(front + _VALUES_PER_LINE, depth) if prefetches else depth
        if prefetches:
            for row in range(TILE_ROWS, 2 * TILE_ROWS):
                prefetch(data, down[row] + front)
        if height > 4:
            for k in range(front, back):
                y, at = load(panel, b_down[k], width), k * across
                s0, s1, s2 = s0 + a0[at] * y, s1 + a1[at] * y, s2 + a2[at] * y
                s3, s4, s5 = s3 + a3[at] * y, s4 + a4[at] * y, s5 + a5[at] * y
        else:
            for k in range(front, back):
                y, at = load(panel, b_down[k], width), k * across
                s0, s1, s2, s3 = s0 + a0[at] * y, s1 + a1[at] * y, s2 + a2[at] * y, s3 + a3[at] * y
        front = back
    store(result, 0, stored, s0)
    if height > 1:
        store(result, stride, stored, s1)
        store(result, r2 * stride, stored, s2)
        store(result, r3 * stride, stored, s3)
    if height > 4:
        store(result, r4 * stride, stored, s4)
        store(result, r5 * stride, stored, s5)


@inlined
def _find(offsets: Any, axis: Axis, first: int, count: int, stop: int) -> None:
    """Where `count` rows or columns lie. The last one before `stop` stands for any past it."""
    as_written()
    for i in range(count):
        number = min(first + i, stop - 1)
        offsets[i] = axis.step * (axis.numbers[number] if axis.picked else number)


@inner
def transpose(source: Any, starts: Any, target: Any, step: int, rows: int, wide: int) -> None:
    """target[i * step + j] = source[starts[j] + i], for `wide` columns j, at most a vector's."""
    as_written()
    for i in range(0, rows - 3, 4):
        four = load_columns(pointer(source, i), starts)
        for k in range(4):  # A narrow row runs on into those that are yet to be written.
            store(target, (i + k) * step, (rows - 1 - i - k) * step + wide, four[k])
    for i in range(rows - rows % 4, rows):
        for j in range(wide):
            target[i * step + j] = source[starts[j] + i]


@inner
def _pack(b: Operand, down: Any, ranges: Any, last: int, panels: Any) -> None:
    """Copy a block of B into panels, of which none begins past the column `last`."""
    as_written()
    front, back, left, right = ranges
    data, depth, width, starts = b.data, back - front, lanes(panels), _lane_offsets(0)
    if b.columns.step == 1:
        for k in range(depth):
            later = down[min(k + 4, depth - 1)]
            for j in range(left, right, width):
                prefetch(data, later + j)
                values = load(data, down[k] + min(j, last), right - min(j, last))
                store(panels, (j - left) * (depth + 1) + k * width, width, values)
        return
    for j in range(left, right, width):
        panel = pointer(panels, (j - left) * (depth + 1))
        _find(starts, b.columns, min(j, last), width, right)
        if b.rows.step == 1 and not b.rows.picked:
            transpose(pointer(data, front), starts, panel, width, depth, width)
            continue
        for k in range(depth):
            for lane in range(width):
                panel[k * width + lane] = data[down[k] + starts[lane]]


@inner
def block(
    a: Operand, b: Operand, start: Grid, out: Grid, ranges: Any, upper: int, scratch: Any
) -> None:
    """out = start + a @ b, over `ranges` of rows, depth and columns.

    B's columns cannot be picked. With `upper`, tiles below the diagonal are left out.
    """
    as_written()
    top, bottom, front, back, left, right = ranges
    rows, depth, columns, width = bottom - top, back - front, right - left, lanes(scratch)
    # Partial stores are slow. While nothing is added to the result, a last panel may step back
    # over its neighbour, and a narrow row may run on into rows that are yet to be written.
    is_fresh = start.down == 0
    last = right - width if is_fresh and columns >= width else right
    may_overrun = is_fresh and columns == out.down and columns < width

    b_down, across, down = _depth_offsets(0), _depth_offsets(0), _lane_offsets(0)
    _find(b_down, b.rows, front, depth, back)
    has_whole_vectors = b.columns.step == 1 and (last < right or columns % width == 0)
    room = _SECOND_LEVEL if rows <= 2 * TILE_ROWS else _FIRST_LEVEL
    in_place = has_whole_vectors and (rows <= TILE_ROWS or depth * b.rows.step <= room)
    if not in_place:
        _pack(b, b_down, (front, back, left, right), last, scratch)
        b_down = pointer(_SINGLE_ROWS if width == MOST_LANES else _DOUBLE_ROWS, 0)

    # A strip of a transposed A lies all over memory, so it is gathered first.
    is_transposed = a.rows.step == 1 and not a.rows.picked
    gathers = a.columns.picked or (is_transposed and a.columns.step > 64 and columns > 64)
    if gathers:
        _find(across, a.columns, front, depth, back)
    prefetches = a.columns.step == 1 and not gathers and depth >= 64
    for i in range(top, bottom, TILE_ROWS):
        height = min(TILE_ROWS, bottom - i)
        _find(down, a.rows, i, 2 * TILE_ROWS if prefetches else TILE_ROWS, bottom)
        strip, step = pointer(a.data, front * a.columns.step), a.columns.step
        if gathers:
            strip, step = pointer(scratch, _PANEL_VALUES), intp(TILE_ROWS)
            for k in range(depth):
                store(strip, k * TILE_ROWS, width, load(a.data, i + across[k], height))
            for row in range(height):
                down[row] = row
        for place in range(left, right, width):
            j = min(place, last)
            wide, offset = min(width, right - j), (place - left) * (depth + 1)
            stored = width if may_overrun and (bottom - i - height) * columns >= width else wide
            if not upper or j + wide > i:
                _tile(
                    (strip, down, step),
                    (pointer(b.data, j) if in_place else pointer(scratch, offset), b_down),
                    (pointer(start.data, i * start.down + j * start.across), start.down),
                    (pointer(out.data, i * out.down + j), out.down, stored),
                    (height, depth, wide),
                    prefetches and place == left,
                )
