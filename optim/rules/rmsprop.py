"""RMSProp: steps scaled by a running root mean square of the gradient."""

from typing import Any, Literal

import numpy as np

from ..base import State, VOptimizer
from ..compiler.fusion import fused
from ..core.options import Epsilon, Fraction


@fused
def rmsprop(
    w: float, g: float, v: float, mean: float, z: float, rate: float, rho: float,
    epsilon: float, inside: bool, centered: bool, momentum: float, rate_outside: bool,
) -> Any:  # fmt: skip
    v = rho * v + (1 - rho) * g * g
    mean = rho * mean + (1 - rho) * g
    spread = max(v - mean * mean, 0) if centered else v  # Rounding can take it below zero.
    root = np.sqrt(spread + epsilon) if inside else np.sqrt(spread) + epsilon
    z = momentum * z + (g if rate_outside else rate * g) / root
    return w - (rate * z if rate_outside else z), v, mean, z


class TRMSProp(VOptimizer):
    """v ← ρv + (1−ρ)g²;  w ← w − αg/√(v+ε).

    `centered` takes the squared running mean of g from v. `momentum` keeps a velocity of the steps,
    with α inside it unless `rate_after_momentum`. Hinton, Srivastava and Swersky, "Neural Networks
    for Machine Learning", lecture 6 (2012); centred by Graves, arXiv:1308.0850.

    >>> w = np.array([1.0])
    >>> TRMSProp({"w": w}, learning_rate=0.1, rho=0.75).Step({"w": [50.0]})
    >>> w.round(6)
    array([0.8])
    """

    rho: Fraction = 0.9
    epsilon: Epsilon = 1e-7
    epsilon_placement: Literal["inside", "outside"] = "inside"
    momentum: Fraction = 0.0
    rate_after_momentum: bool = False
    centered: bool = False

    slots = ("v", "mean", "velocity")
    optional_slots = {"mean": "centered", "velocity": "momentum"}
    requires = {"rate_after_momentum": "momentum"}
    presets = {
        "keras": {},
        "optax": {"epsilon": 1e-8},
        "torch": {
            **{"learning_rate": 0.01, "rho": 0.99, "epsilon": 1e-8},
            **{"epsilon_placement": "outside", "rate_after_momentum": True},
        },
    }

    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        rmsprop(
            weights, gradients, state.v, state.mean, state.velocity,
            self.rate, self.rho, self.epsilon, self.epsilon_placement == "inside",
            self.centered, self.momentum, self.rate_after_momentum,
        )  # fmt: skip

    UpdateBiases = UpdateWeights
