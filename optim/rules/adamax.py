"""Adamax: Adam with a fading maximum in place of the root mean square."""

from typing import Any, Literal

import numpy as np

from ..base import State, VOptimizer
from ..compiler.fusion import fused
from ..core.options import Epsilon, Fraction


@fused
def adamax(
    w: float, g: float, m: float, u: float, rate: float, t: float,
    beta1: float, beta2: float, epsilon: float, inside: bool,
) -> Any:  # fmt: skip
    m = beta1 * m + (1 - beta1) * g
    u = max(beta2 * u, abs(g) + epsilon if inside else abs(g))
    return w - rate / (1 - beta1**t) * m / (u if inside else u + epsilon), m, u


class TAdamax(VOptimizer):
    """m ← β₁m + (1−β₁)g;  u ← max(β₂u, |g|+ε);  w ← w − α·m̂/u,  m̂ = m/(1−β₁ᵗ).

    `epsilon_placement` "outside" leaves ε out of the maximum and divides by u+ε.
    Kingma and Ba, arXiv:1412.6980.

    >>> w = np.array([0.0])
    >>> optimizer = TAdamax({"w": w}, learning_rate=1.0, beta1=0.0, beta2=0.5)
    >>> optimizer.Step({"w": [8.0]}); optimizer.Step({"w": [1.0]})
    >>> w.round(6)  # −8/8 − 1/4
    array([-1.25])
    """

    learning_rate: float = 0.002
    beta1: Fraction = 0.9
    beta2: Fraction = 0.999
    epsilon: Epsilon = 1e-8
    epsilon_placement: Literal["inside", "outside"] = "inside"

    slots = ("m", "u")
    presets = {
        "torch": {},
        "optax": {},
        "keras": {"learning_rate": 0.001, "epsilon": 1e-7, "epsilon_placement": "outside"},
    }

    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        adamax(
            weights, gradients, state.m, state.u, self.rate, self.global_step,
            self.beta1, self.beta2, self.epsilon, self.epsilon_placement == "inside",
        )  # fmt: skip

    UpdateBiases = UpdateWeights
