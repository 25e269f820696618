"""Adafactor: a matrix keeps its second moment as one row and one column."""

import math
from typing import Any

import numpy as np

from ..base import State, VOptimizer
from ..compiler.fusion import fused
from ..core.arithmetic import add_scaled, norm, product
from ..core.options import Count, Epsilon, NonNegative, Positive


@fused
def _fade(_: float, square: float, v: float, share: float, epsilon: float) -> Any:
    v = (1 - share) * v + share * (square + epsilon)
    return np.sqrt(v), v


@fused
def _divide(root: float, g: float, floor: float) -> float:
    return g / max(root, floor)


@fused
def _unfactored(_: float, g: float, v: float, share: float, epsilon: float, floor: float) -> Any:
    root, v = _fade(0.0, g * g, v, share, epsilon)
    return _divide(root, g, floor), v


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
        limits, share = np.finfo(weights.dtype), self.global_step**-self.decay_power
        epsilon, floor = self.epsilon or 0.0, float(limits.tiny if self.epsilon else limits.eps)
        if state.v is None:
            u = _factored_root(gradients, state, share, epsilon, floor)
            _divide(u, gradients, floor)
        else:
            u = np.empty_like(state.v)
            _unfactored(u, gradients, state.v, share, epsilon, floor)
        root_size = math.sqrt(weights.size or 1)
        rate = min(self.rate, self.global_step**-0.5) if self.cap_rate else self.rate
        rate *= max(self.min_scale, norm(weights) / root_size)
        add_scaled(weights, u, 1.0, -rate / max(1, norm(u) / root_size / self.max_rms))

    UpdateBiases = UpdateWeights


def _factored_root(g: np.ndarray, state: State, share: float, epsilon: float, floor: float) -> Any:
    """Update r and c, and return √v."""
    height, width = g.shape[-2:]
    rows, columns = np.empty_like(state.rows), np.empty_like(state.columns)
    _fade(rows, np.vecdot(g, g) / width, state.rows, share, epsilon)
    _fade(columns, np.einsum("...ij,...ij->...j", g, g) / height, state.columns, share, epsilon)
    # Roots are multiplied, not squares, which would vanish for an idle row and column.
    rows /= np.sqrt(np.maximum(state.rows.sum(axis=-1, keepdims=True) / height, floor))
    return (product if g.ndim == 2 else np.matmul)(rows[..., None], columns[..., None, :])
