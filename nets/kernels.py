"""Small compiled loops, for steps where NumPy's cost per call would exceed the work."""

import math
from typing import Annotated, Any

from ..optim.compiler.borrowed import Form
from ..optim.compiler.kernel import Indices, Matrix, OutMatrix, OutVector, Vector, kernel

Weights = Annotated[Any, Form(1, optional=True, dtype="float64")]
Total = Annotated[Any, Form(1, written=True, dtype="float64")]


@kernel
def add_up_rows(rows: Matrix, total: OutVector) -> None:
    """total = rows.sum(axis=0)."""
    for j in range(len(total)):
        total[j] = 0
    for i in range(len(rows)):
        for j in range(len(total)):
            total[j] += rows[i, j]


@kernel
def weighted_mean(losses: Vector, gradient: OutMatrix, weights: Weights, mean: Total) -> None:
    """Set mean[0] to mean(weights·losses), and turn each row's gradient into the mean's."""
    total, even = 0.0, 1 / len(losses)
    for i in range(len(losses)):
        share = weights[i] * even if len(weights) else even
        total += share * losses[i]
        factor = gradient.dtype.type(share)
        for j in range(gradient.shape[1]):
            gradient[i, j] *= factor
    mean[0] = total


@kernel
def shift_logits(logits: Matrix, labels: Indices, shifted: OutMatrix, losses: OutVector) -> None:
    """Put each row's largest logit at zero, so that exp cannot overflow, and begin its loss."""
    floor = shifted.dtype.type(-64)  # Keeps the gradient clear of subnormal numbers.
    for i in range(len(logits)):
        if i >= len(labels) or not 0 <= labels[i] < logits.shape[1]:
            raise ValueError("softmax needs a label for each row, below the number of outputs")
        top = logits[i, 0]
        for j in range(logits.shape[1]):
            top = max(top, logits[i, j])
        for j in range(logits.shape[1]):
            gap = logits[i, j] - top
            shifted[i, j] = floor if gap < floor else gap
        losses[i] = top - logits[i, labels[i]]


@kernel
def finish_softmax(odds: OutMatrix, labels: Indices, losses: OutVector) -> None:
    """From exp of the shifted logits, finish each loss, and leave softmax − one-hot label."""
    for i in range(len(odds)):
        total = odds[i, 0]
        for j in range(1, odds.shape[1]):
            total += odds[i, j]
        share = odds.dtype.type(1) / total
        for j in range(odds.shape[1]):
            odds[i, j] *= share
        odds[i, labels[i]] -= 1
        losses[i] += math.log(total)
