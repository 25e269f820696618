"""Lion: steps of one size, along the sign of a momentum."""

import numpy as np

from ..base import VOptimizer
from ..compiler import fused
from ..core import Fraction, State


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

    @fused
    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        weights -= self.rate * np.sign(self.beta1 * state.m + (1 - self.beta1) * gradients)
        state.m = self.beta2 * state.m + (1 - self.beta2) * gradients

    UpdateBiases = UpdateWeights
