"""Adadelta: the step's size comes from the size of earlier steps."""

from typing import Any

import numpy as np

from ..base import State, VOptimizer
from ..compiler.fusion import fused
from ..core.options import Epsilon, Fraction


@fused
def adadelta(
    w: float, g: float, v: float, u: float, rate: float, rho: float, epsilon: float
) -> Any:
    v = rho * v + (1 - rho) * g * g
    delta = g / np.sqrt(v + epsilon) * np.sqrt(u + epsilon)
    return w - rate * delta, v, rho * u + (1 - rho) * delta * delta


class TAdadelta(VOptimizer):
    """v ← ρv + (1−ρ)g²;  Δ = g·√(u+ε)/√(v+ε);  u ← ρu + (1−ρ)Δ²;  w ← w − αΔ.

    Zeiler, arXiv:1212.5701.

    >>> w = np.array([0.0])
    >>> TAdadelta({"w": w}, rho=0.75).Step({"w": [50.0]})
    >>> w.round(6)  # −√ε/√(1−ρ)
    array([-0.002])
    """

    learning_rate: float = 1.0
    rho: Fraction = 0.9
    epsilon: Epsilon = 1e-6

    slots = ("v", "u")
    presets = {
        "torch": {},
        "optax": {},
        "keras": {"learning_rate": 0.001, "rho": 0.95, "epsilon": 1e-7},
    }

    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        adadelta(weights, gradients, state.v, state.u, self.rate, self.rho, self.epsilon)

    UpdateBiases = UpdateWeights
