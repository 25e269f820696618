"""Adagrad: steps scaled by the root of the sum of all squared gradients so far."""

from typing import Any, Literal

import numpy as np

from ..base import State, VOptimizer
from ..compiler.fusion import fused
from ..core.options import Epsilon, NonNegative


@fused
def adagrad(
    w: float, g: float, v: float, rate: float, v0: float, epsilon: float, inside: bool
) -> Any:
    v = v + g * g
    root = np.sqrt(v + (v0 + epsilon)) if inside else np.sqrt(v + v0) + epsilon
    return w - rate * g / root, v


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

    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        inside = self.epsilon_placement == "inside"
        adagrad(weights, gradients, state.v, self.rate, self.initial_sum, self.epsilon, inside)

    UpdateBiases = UpdateWeights
