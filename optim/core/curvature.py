"""The limited memory of BFGS: the last few steps s, with the changes y that they made in g."""

import math
from typing import Any

import numpy as np

from .arithmetic import add_scaled, copy_of, dot, norm, scale
from .parameters import State


def empty_memory(pairs: int, size: int, dtype: np.dtype) -> dict[str, Any]:
    """Slots for vectors of up to `size` values. The rows are reused in turn."""
    s, y = np.zeros((2, pairs, size), dtype)
    return {"s": s, "y": y, "sy": np.zeros(pairs), "pairs": 0, "mean_curvature": 0.0}


def remember(memory: State, s: np.ndarray, y: np.ndarray, damping: float) -> None:
    """Add `damping` times the mean ‖y‖/‖s‖, times s, to y.

    Only a pair that then curves upwards is kept, so that H stays positive definite.
    """
    length, change = norm(s), norm(y)
    if not length:
        return
    count = int(memory.pairs)
    mean = (count * float(memory.mean_curvature) + change / length) / (count + 1)
    if damping:
        add_scaled(y, s, 1.0, damping * mean)
    if float(np.finfo(s.dtype).eps) * length * change < (sy := dot(s, y)) < math.inf:
        row = count % len(memory.sy)
        memory.s[row, : s.size], memory.y[row, : y.size], memory.sy[row] = s, y, sy
        memory.pairs[...], memory.mean_curvature[...] = count + 1, mean


def inverse_hessian_times(memory: State, vector: np.ndarray) -> np.ndarray:
    """The two-loop recursion, on a memory that has at least one pair."""
    rows = [count % len(memory.sy) for count in range(int(memory.pairs))[-len(memory.sy) :]]
    s, y, sy = memory.s[:, : vector.size], memory.y[:, : vector.size], memory.sy.tolist()
    result, shares = copy_of(vector), {}
    for row in reversed(rows):
        shares[row] = dot(s[row], result) / sy[row]
        add_scaled(result, y[row], 1.0, -shares[row])
    newest = norm(y[rows[-1]])
    scale(result, None, sy[rows[-1]] / newest / newest)
    for row in rows:
        add_scaled(result, s[row], 1.0, shares[row] - dot(y[row], result) / sy[row])
    return result
