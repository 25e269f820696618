"""Lion: steps of one size, along the sign of a momentum."""

from typing import Any

import numpy as np

from ..base import State, VOptimizer
from ..compiler.fusion import fused
from ..core.options import Fraction


@fused
def lion(w: float, g: float, m: float, rate: float, beta1: float, beta2: float) -> Any:
    return w - rate * np.sign(beta1 * m + (1 - beta1) * g), beta2 * m + (1 - beta2) * g


class TLion(VOptimizer):
    """w ← w − α·sign(β₁m + (1−β₁)g);  m ← β₂m + (1−β₂)g.

    Chen et al., arXiv:2302.06675.

    >>> w = np.array([0.0, 0.0])
    >>> TLion({"w": w}, learning_rate=0.1).Step({"w": [50.0, -0.001]})
    >>> w
    array([-0.1,  0.1])
    """

    learning_rate: float = 0.0001
    beta1: Fraction = 0.9
    beta2: Fraction = 0.99

    slots = ("m",)
    presets = {
        "keras": {"learning_rate": 0.001},
        "optax": {"weight_decay": 0.001, "decay_biases": True},
    }

    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        lion(weights, gradients, state.m, self.rate, self.beta1, self.beta2)

    UpdateBiases = UpdateWeights
