"""AdaBelief: Adam, scaled by how far the gradient strays from its momentum."""

import math

import numpy as np

from ..base import VOptimizer
from ..compiler import fused
from ..core import Epsilon, Fraction, State


class TAdaBelief(VOptimizer):
    """m ← β₁m + (1−β₁)g;  s ← β₂s + (1−β₂)(g−m)² + ε;  w ← w − α·m̂/(√ŝ+ε).

    Zhuang et al., arXiv:2010.07468.

    >>> w = np.array([0.0])
    >>> TAdaBelief({"w": w}, learning_rate=0.1, beta1=0.5).Step({"w": [50.0]})
    >>> w.round(6)  # −0.1·50/(50 − 25)
    array([-0.2])
    """

    beta1: Fraction = 0.9
    beta2: Fraction = 0.999
    epsilon: Epsilon = 1e-16

    slots = ("m", "s")
    presets = {"optax": {}}

    @fused
    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        t = self.parameter.step
        state.m = self.beta1 * state.m + (1 - self.beta1) * gradients
        surprise = gradients - state.m
        state.s = self.beta2 * state.s + (1 - self.beta2) * surprise**2 + self.epsilon
        c = math.sqrt(1 - self.beta2**t)  # √ŝ is √s/c.
        rate = self.rate * c / (1 - self.beta1**t)
        weights -= rate * state.m / (np.sqrt(state.s) + c * self.epsilon)

    UpdateBiases = UpdateWeights
