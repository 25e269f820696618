"""Adafactor: a matrix keeps its second moment as one row and one column."""

import math
from typing import Any

import numpy as np

from .arithmetic import add_scaled, norm
from .base import State, VOptimizer
from .fusion import fused
from .options import Count, Epsilon, NonNegative, Positive


@fused
def _divide(root: float, g: float, floor: float) -> float:
    return g / max(root, floor)


class TAdafactor(VOptimizer):
    """u = g/√v;  w ← w − min(α, 1/√t) · max(`min_scale`, RMS w) · u/max(1, RMS u/`max_rms`).

    v averages g²+ε with β = 1 − t^−`decay_power`. If both of an array's last two axes are at least
    `min_factored` long, only v's row means r and column means c are kept, and v = rc/mean(r).
    Without `cap_rate`, α is not capped. With `epsilon=None` nothing is added to g², and as in
    torch, the dtype's machine epsilon is a floor for mean(r) and for √v.
    Shazeer and Stern, arXiv:1804.04235.

    >>> w = np.full((2, 2), 2.0)
    >>> TAdafactor({"w": w}, learning_rate=0.1).Step({"w": [[1.0, -2.0], [3.0, -6.0]]})
    >>> w.round(6)  # g² has rank one, so u = sign(g).
    array([[1.8, 2.2],
           [1.8, 2.2]])
    """

    learning_rate: float = 0.01
    decay_power: Positive = 0.8
    epsilon: Epsilon | None = 1e-30
    min_scale: NonNegative = 0.001
    max_rms: Positive = 1.0
    cap_rate: bool = True
    min_factored: Count = 1

    slots = ("v", "rows", "columns")
    shaping_options = ("min_factored",)
    presets = {
        "keras": {"learning_rate": 0.001},
        "torch": {"epsilon": None},
        "optax": {"cap_rate": False, "min_factored": 128},
    }

    def initial_state(self, array: np.ndarray) -> dict[str, np.ndarray | None]:
        if array.ndim < 2 or min(array.shape[-2:]) < self.min_factored:
            return {"v": np.zeros(array.shape, array.dtype), "rows": None, "columns": None}
        *stack, height, width = array.shape
        rows, columns = (np.zeros((*stack, length), array.dtype) for length in (height, width))
        return {"v": None, "rows": rows, "columns": columns}

    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        limits = np.finfo(weights.dtype)
        floor = float(limits.tiny if self.epsilon else limits.eps)
        if state.v is None:
            u = self._factored_root(gradients, state, floor)
        else:
            u = self._root(state.v, gradients * gradients)
        _divide(u, gradients, floor)
        root_size = math.sqrt(weights.size or 1)
        rate = min(self.rate, self.global_step**-0.5) if self.cap_rate else self.rate
        rate *= max(self.min_scale, norm(weights) / root_size)
        add_scaled(weights, u, 1.0, -rate / max(1, norm(u) / root_size / self.max_rms))

    UpdateBiases = UpdateWeights

    def _factored_root(self, g: np.ndarray, state: State, floor: float) -> np.ndarray:
        height, width = g.shape[-2:]
        rows = self._root(state.rows, np.einsum("...ij,...ij->...i", g, g) / width)
        columns = self._root(state.columns, np.einsum("...ij,...ij->...j", g, g) / height)
        # Roots are multiplied, not squares, which would vanish for an idle row and column.
        rows /= np.sqrt(np.maximum(state.rows.mean(axis=-1, keepdims=True), floor))
        return np.einsum("...i,...j->...ij", rows, columns)

    def _root(self, average: np.ndarray, squares: Any) -> np.ndarray:
        """Update a running average of squares, and return its root."""
        share = self.global_step**-self.decay_power
        add_scaled(average, np.asarray(squares + (self.epsilon or 0)), 1 - share, share)
        return np.asarray(np.sqrt(average))
