"""LAMB: Adam's direction, at a length in proportion to each array's own."""

from typing import Any

import numpy as np

from ..base import State, VOptimizer
from ..compiler.fusion import fused
from ..core.arithmetic import add_scaled, norm
from ..core.options import Epsilon, Fraction
from .adam import adam


@fused
def lamb_direction(
    _: float, g: float, m: float, v: float, t: float, beta1: float, beta2: float, epsilon: float
) -> Any:
    u, m, v, _ = adam(0.0, g, m, v, 0.0, -1.0, t, beta1, beta2, epsilon, 0, 1, 0)
    return u, m, v


class TLamb(VOptimizer):
    """u = m̂/(√v̂+ε) + λw;  w ← w − α·u·‖w‖/‖u‖.  The ratio is 1 where either norm is 0.

    λ is `weight_decay`. Without `decay_in_ratio` it shrinks w beforehand, as in other optimizers.
    You et al., arXiv:1904.00962.

    >>> w = np.array([6.0, 8.0])
    >>> TLamb({"w": w}, learning_rate=0.1).Step({"w": [50.0, 0.0]})
    >>> w.round(6)  # A tenth of ‖w‖ = 10.
    array([5., 8.])
    """

    learning_rate: float = 0.003
    beta1: Fraction = 0.9
    beta2: Fraction = 0.999
    epsilon: Epsilon = 1e-6
    decay_in_ratio: bool = True

    slots = ("m", "v")
    requires = {"decay_in_ratio": "weight_decay"}
    presets = {
        "optax": {},
        "keras": {"learning_rate": 0.001, "epsilon": 1e-7, "decay_in_ratio": False},
    }

    def decay(self, weights: np.ndarray, weight_decay: float) -> None:
        if not self.decay_in_ratio:
            super().decay(weights, weight_decay)

    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        u, t = np.empty(weights.shape, weights.dtype), self.global_step
        lamb_direction(u, gradients, state.m, state.v, t, self.beta1, self.beta2, self.epsilon)
        if self.decay_in_ratio and self.parameter.weight_decay:
            add_scaled(u, weights, 1.0, self.parameter.weight_decay)
        size, length = norm(weights), norm(u)
        # Kept finite, as a fading u would take the ratio past the dtype's range.
        ratio = min(size / length, 1e30) if size and length else 1.0
        add_scaled(weights, u, 1.0, -self.rate * ratio)

    UpdateBiases = UpdateWeights
