"""ADOPT: Adam that scales each gradient by the earlier ones only, and so converges for any β₂."""

import numpy as np

from ..base import VOptimizer
from ..compiler import fused
from ..core import Epsilon, Fraction, Positive, State


class TADOPT(VOptimizer):
    """m ← β₁m + (1−β₁)·clip(g/max(√v, ε), ±(t−1)ᵖ);  w ← w − αm;  v ← β₂v + (1−β₂)g².

    The first step only sets v to g². p is `clip_power`, and with None nothing is clipped.
    Taniguchi et al., arXiv:2411.02853.

    >>> w = np.array([0.0])
    >>> optimizer = TADOPT({"w": w}, learning_rate=1.0)
    >>> optimizer.Step({"w": [50.0]}); optimizer.Step({"w": [25.0]})
    >>> w.round(6)  # −0.1·25/50
    array([-0.05])
    """

    beta1: Fraction = 0.9
    beta2: Fraction = 0.9999
    epsilon: Epsilon = 1e-6
    clip_power: Positive | None = 0.25

    slots = ("m", "v")
    presets = {"optax": {}}

    @fused
    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        t = self.parameter.step
        if t == 1:
            state.v = gradients**2
            return
        scaled = gradients / np.maximum(np.sqrt(state.v), self.epsilon)
        if self.clip_power:
            limit = (t - 1) ** self.clip_power
            scaled = np.clip(scaled, -limit, limit)
        state.m = self.beta1 * state.m + (1 - self.beta1) * scaled
        weights -= self.rate * state.m
        state.v = self.beta2 * state.v + (1 - self.beta2) * gradients**2

    UpdateBiases = UpdateWeights
