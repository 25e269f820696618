"""Adadelta: the step's size comes from the size of earlier steps."""

import numpy as np

from ..base import VOptimizer
from ..compiler import fused
from ..core import Epsilon, Fraction, State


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

    @fused
    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        state.v = self.rho * state.v + (1 - self.rho) * gradients**2
        delta = gradients / np.sqrt(state.v + self.epsilon) * np.sqrt(state.u + self.epsilon)
        state.u = self.rho * state.u + (1 - self.rho) * delta**2
        weights -= self.rate * delta

    UpdateBiases = UpdateWeights
