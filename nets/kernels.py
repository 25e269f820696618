"""The net's compiled loops that are neither a matrix product nor element-wise."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..optim import compiler as simd  # Its names load numba, so they wait until a kernel compiles.
from ..optim.compiler import (
    Doubles,
    Indices,
    Kernel,
    Matrix,
    OutDoubles,
    OutMatrix,
    OutRow,
    Program,
    Row,
)

_LOGITS_PER_THREAD = 2048
_FLOOR = -64  # Of a logit below its row's largest. Keeps gradients clear of subnormal numbers.
_EVEN = np.empty(0)  # In place of weights, as a kernel cannot take None.
_compilable: set[object] = set()


def compilable[Method: Callable[..., object]](method: Method) -> Method:
    """Declare that a method does all its work through its last argument, a `Program`."""
    _compilable.add(method)
    return method


def is_compilable(part: object, *methods: str) -> bool:
    """Whether the part's own class declares these methods so, and nobody has replaced them."""
    own = vars(type(part))
    return all(own.get(name) in _compilable and name not in vars(part) for name in methods)


@Kernel
def _softmax(
    part: int,
    parts: int,
    z: Matrix,
    labels: Indices,
    losses: OutRow,
    out: OutMatrix,
    odds: OutMatrix,
) -> None:
    """Whole vectors are stored where they may run on into rows that are yet to be written."""
    classes, width, numbers = z.shape[1], simd.lanes(z), simd.lane_numbers(z)
    start, stop = simd.span(part, parts, len(z), 1)
    end = stop * classes
    # Three passes: subtract each row's largest logit, take all exponentials, and normalise.
    for i in range(start, stop):
        row, tops = i * classes, 0 * numbers - math.inf
        for j in range(0, classes, width):
            values = simd.where(numbers < classes - j, simd.load(z, row + j, end - row - j), tops)
            tops = simd.where(values > tops, values, tops)
        top = simd.lane_max(tops)  # With this at zero, exp cannot overflow.
        for at in range(row, row + classes, width):
            simd.store(odds, at, end - at, simd.load(z, at, end - at) - top)
        losses[i] = top - z[i, labels[i]] if 0 <= labels[i] < classes else math.nan
    for at in range(start * classes, end, width):
        gaps = simd.load(odds, at, end - at)
        simd.store(odds, at, end - at, simd.exp(simd.where(gaps < _FLOOR, _FLOOR, gaps)))
    for i in range(start, stop):
        row, totals = i * classes, 0 * numbers
        for j in range(0, classes, width):
            totals += simd.where(numbers < classes - j, simd.load(odds, row + j, end - row - j), 0)
        total = simd.lane_sum(totals)
        for at in range(row, row + classes, width):
            simd.store(out, at, end - at, simd.load(odds, at, end - at) * (1 / total))
        out[i, min(max(labels[i], 0), classes - 1)] -= 1
        losses[i] += math.log(total)


def softmax(
    program: Program, logits: np.ndarray, labels: np.ndarray, space: Any
) -> tuple[Any, Any]:
    """Each row's cross-entropy, and softmax(logits) − the one-hot label, in a `Workspace`."""
    # Read as unsigned, a negative label is too large as well.
    if len(labels) != len(logits) or labels.view(np.uint64).max() >= logits.shape[1]:
        raise ValueError("softmax needs a label for each row, below the number of outputs")
    results = space.get("losses", labels.shape), space.get("gradient", logits.shape)
    odds = space.get("odds", logits.shape)
    program.call(_softmax, logits.size // _LOGITS_PER_THREAD, logits, labels, *results, odds)
    return results


@Kernel
def _add_mean(
    _part: int, _parts: int, losses: Row, gradient: OutMatrix, weights: Doubles, total: OutDoubles
) -> None:
    mean, even = 0.0, 1 / len(losses)
    for i in range(len(losses)):
        mean += (weights[i] * even if len(weights) else even) * losses[i]
    total[0] += mean
    # A run of values shares one factor: a row if there are weights, and otherwise all of them.
    run = gradient.shape[1] if len(weights) else gradient.size
    for i in range(max(1, len(weights))):
        share = weights[i] * even if len(weights) else even
        for j in range(0, run, simd.lanes(gradient)):
            at = i * run + j
            simd.store(gradient, at, run - j, simd.load(gradient, at, run - j) * share)


def add_mean(
    program: Program,
    total: np.ndarray,
    losses: np.ndarray,
    gradient: np.ndarray,
    weights: np.ndarray | None,
) -> None:
    """Add mean(weights·losses) to total[0], and turn each row's gradient into the mean's."""
    if weights is not None and len(weights) != len(losses):
        raise ValueError(f"there are {len(weights)} weights for {len(losses)} rows")
    program.call(_add_mean, 1, losses, gradient, _EVEN if weights is None else weights, total)


@Kernel
def add_up_rows(part: int, parts: int, rows: Matrix, total: OutRow) -> None:
    """total = rows.sum(axis=0)."""
    columns, width = len(total), simd.lanes(rows)
    start, stop = simd.span(part, parts, columns, width)
    for j in range(start, stop, width):
        sums = 0 * simd.lane_numbers(rows)
        for at in range(j, rows.size, columns):
            sums += simd.load(rows, at, rows.size - at)
        simd.store(total, j, columns - j, sums)


@Kernel
def add_penalty(
    _part: int, _parts: int, w: Matrix, l1: float, l2: float, total: OutDoubles
) -> None:
    """Add l1·Σ|w| + l2·Σw²/2 to total[0]."""
    for first in range(0, w.size, 2048):  # Short runs keep float32 sums accurate.
        sums = 0 * simd.lane_numbers(w)
        for i in range(first, min(first + 2048, w.size), simd.lanes(w)):
            values = simd.load(w, i, w.size - i)
            sums += l1 * simd.magnitude(values) + l2 / 2 * values * values
        total[0] += simd.lane_sum(sums)


@Kernel
def fetch_rows(_part: int, _parts: int, source: Matrix, rows: Indices) -> None:
    """Start to bring some rows into the cache."""
    columns = source.shape[1]
    for row in rows:
        for j in range(0, columns, 16):
            simd.prefetch(source, row * columns + j)
        simd.prefetch(source, row * columns + columns - 1)


@Kernel
def _take_rows(_part: int, _parts: int, out: OutMatrix, source: Matrix, rows: Indices) -> None:
    columns = out.shape[1]
    for i in range(len(out)):
        if columns < simd.lanes(out):
            for j in range(columns):
                out[i, j] = source[rows[i], j]
        else:
            for j in range(0, columns, simd.lanes(out)):
                at = min(j, columns - simd.lanes(out))  # The last vector overlaps the one before.
                values = simd.load(source, rows[i] * columns + at, columns)
                simd.store(out, i * columns + at, columns, values)


def take_rows(program: Program, source: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A new array that the program fills with source[rows]. The rows must stay valid."""
    out = source[rows]
    # Bytes are only moved, so every dtype can share one compiled loop.
    as_floats = (each.reshape(len(each), -1).view(np.float32) for each in (out, source))
    program.call(_take_rows, 1, *as_floats, rows)
    return out
