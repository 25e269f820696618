"""Small compiled loops, for steps where NumPy's cost per call would exceed the work."""

import math
from typing import Any

import numpy as np

from ..optim.compiler.jit import compiled, pointer
from ..optim.compiler.loops import VALUES_PER_THREAD
from ..optim.compiler.threads import parallel, span


@parallel
def _copy_rows(part: int, parts: int, source: Any, rows: Any, out: Any, shape: Any) -> None:
    count, width = shape
    start, stop = span(part, parts, count, 1)
    for i in range(start, stop):
        row, copy = pointer(source, rows[i] * width), pointer(out, i * width)
        for j in range(width):
            copy[j] = row[j]


@compiled
def take_rows(source: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """out = source[rows], for C-contiguous arrays and valid row numbers."""
    arguments = pointer(source, 0), pointer(rows, 0), pointer(out, 0), out.shape
    _copy_rows(out.size // VALUES_PER_THREAD, arguments)


@compiled
def add_up_rows(rows: np.ndarray, total: np.ndarray) -> None:
    """total = rows.sum(axis=0)."""
    for j in range(len(total)):
        total[j] = 0
    for i in range(len(rows)):
        for j in range(len(total)):
            total[j] += rows[i, j]


@compiled
def weighted_mean(losses: np.ndarray, gradient: np.ndarray, weights: np.ndarray | None) -> float:
    """Return mean(weights·losses), and turn each row's own gradient into that of the mean."""
    total = 0.0
    for i in range(len(losses)):
        share = 1 / len(losses) if weights is None else weights[i] / len(losses)
        total += share * losses[i]
        factor = gradient.dtype.type(share)
        for j in range(gradient.shape[1]):
            gradient[i, j] *= factor
    return total


@compiled
def softmax_cross_entropy(
    logits: np.ndarray, labels: np.ndarray, losses: np.ndarray, gradient: np.ndarray
) -> None:
    """Each row's −log softmax(logits)[label], and its gradient: softmax minus the one-hot label."""
    real = gradient.dtype.type
    for i in range(len(logits)):
        # With the largest logit at zero, nothing overflows and the total is at least 1.
        top, total = logits[i, 0], real(0)
        for j in range(logits.shape[1]):
            top = max(top, logits[i, j])
        for j in range(logits.shape[1]):
            gap = logits[i, j] - top
            gradient[i, j] = real(0) if gap < -64 else math.exp(gap)  # Stays clear of subnormals.
            total += gradient[i, j]
        share = real(1) / total
        for j in range(logits.shape[1]):
            gradient[i, j] *= share
        gradient[i, labels[i]] -= 1
        losses[i] = math.log(total) + (top - logits[i, labels[i]])
