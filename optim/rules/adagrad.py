"""Adagrad: steps scaled by the root of the sum of all squared gradients so far."""

from typing import Literal

import numpy as np

from ..base import VOptimizer
from ..compiler import fused
from ..core import Epsilon, NonNegative, State


class TAdagrad(VOptimizer):
    """v ← v + g²;  w ← w − αg/(√(v₀+v)+ε).  v₀ is `initial_sum`.

    Duchi, Hazan and Singer, "Adaptive subgradient methods for online learning and stochastic
    optimization" (2011).

    >>> w = np.array([0.0])
    >>> optimizer = TAdagrad({"w": w}, learning_rate=1.0)
    >>> optimizer.Step({"w": [3.0]}); optimizer.Step({"w": [4.0]})
    >>> w.round(6)  # −3/3 − 4/5
    array([-1.8])
    """

    learning_rate: float = 0.01
    initial_sum: NonNegative = 0.0
    epsilon: Epsilon = 1e-10
    epsilon_placement: Literal["outside", "inside"] = "outside"

    slots = ("v",)
    presets = {
        "torch": {},
        "optax": {"initial_sum": 0.1, "epsilon": 1e-7, "epsilon_placement": "inside"},
    }
    presets["keras"] = presets["optax"] | {"learning_rate": 0.001}

    @fused
    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        state.v += gradients**2
        v = state.v + self.initial_sum
        inside = self.epsilon_placement == "inside"
        root = np.sqrt(v + self.epsilon) if inside else np.sqrt(v) + self.epsilon
        weights -= self.rate * gradients / root

    UpdateBiases = UpdateWeights
