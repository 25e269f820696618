"""RAdam: Adam that holds back while its second moment rests on few gradients."""

import math
from typing import Any, Literal

import numpy as np

from ..base import State, VOptimizer
from ..compiler.fusion import fused
from ..core.options import Epsilon, Fraction
from .adam import adam


@fused
def radam(
    w: float, g: float, m: float, v: float, rate: float, t: float,
    beta1: float, beta2: float, epsilon: float, corrected: bool, r: float,
) -> Any:  # fmt: skip
    rectified, m, v, _ = adam(w, g, m, v, 0.0, rate * r, t, beta1, beta2, epsilon, 0, corrected, 0)
    return rectified if r else w - rate / (1 - beta1**t) * m, m, v


def _rectifier(t: int, beta2: float) -> float:
    """r, or 0 while the variance of the adaptive rate is too large to rectify."""
    limit = 2 / (1 - beta2) - 1
    rho = limit - 2 * t * beta2**t / (1 - beta2**t)
    if rho <= 5:
        return 0.0
    return math.sqrt((rho - 4) * (rho - 2) * limit / ((limit - 4) * (limit - 2) * rho))


class TRAdam(VOptimizer):
    """Adam at the rate αr once ρₜ > 5, and w ← w − αm̂ before that.

    ρ∞ = 2/(1−β₂) − 1;  ρₜ = ρ∞ − 2tβ₂ᵗ/(1−β₂ᵗ);  r = √((ρₜ−4)(ρₜ−2)ρ∞ / ((ρ∞−4)(ρ∞−2)ρₜ)).
    Liu et al., arXiv:1908.03265.

    >>> w = np.array([0.0])
    >>> TRAdam({"w": w}, learning_rate=0.1).Step({"w": [50.0]})
    >>> w.round(6)  # ρ₁ = 1, so this is a plain momentum step.
    array([-5.])
    """

    beta1: Fraction = 0.9
    beta2: Fraction = 0.999
    epsilon: Epsilon = 1e-8
    epsilon_placement: Literal["outside", "corrected"] = "outside"

    slots = ("m", "v")
    presets = {"torch": {}, "optax": {"epsilon_placement": "corrected"}}

    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        t = self.global_step
        radam(
            weights, gradients, state.m, state.v, self.rate, t, self.beta1, self.beta2,
            self.epsilon, self.epsilon_placement == "corrected", _rectifier(t, self.beta2),
        )  # fmt: skip

    UpdateBiases = UpdateWeights
