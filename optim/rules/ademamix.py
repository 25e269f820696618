"""AdEMAMix: Adam with a second, much slower momentum."""

import math
from typing import Any

import numpy as np

from ..base import State, VOptimizer
from ..compiler.fusion import fused
from ..core.options import Epsilon, Fraction, NonNegative, Whole
from .adam import moments


@fused
def ademamix(
    w: float, g: float, m: float, v: float, slow: float, rate: float, t: float,
    beta1: float, beta2: float, epsilon: float, beta3: float, mix: float,
) -> Any:  # fmt: skip
    m, v = moments(g, m, v, beta1, beta2)
    slow = beta3 * slow + (1 - beta3) * g
    correction = np.sqrt(1 - beta2**t)
    mixed = 1 / (1 - beta1**t) * m + mix * slow
    return w - rate * correction * mixed / (np.sqrt(v) + epsilon * correction), m, v, slow


class TAdEMAMix(VOptimizer):
    """With Adam's m̂ and v̂:  s ← β₃s + (1−β₃)g;  w ← w − α(m̂ + `mix`·s)/(√v̂+ε).

    Over `warm_up` steps, the mix rises in a line from 0, and s's half-life from that of m.
    Pagliardini, Ablin and Grangier, arXiv:2409.03137.

    >>> w = np.array([0.0])
    >>> TAdEMAMix({"w": w}, learning_rate=0.1, beta3=0.99).Step({"w": [50.0]})
    >>> w.round(6)  # −0.1·(1 + 5·0.01)
    array([-0.105])
    """

    beta1: Fraction = 0.9
    beta2: Fraction = 0.999
    beta3: Fraction = 0.9999
    mix: NonNegative = 5.0
    epsilon: Epsilon = 1e-8
    warm_up: Whole = 0

    slots = ("m", "v", "slow")
    presets = {"optax": {}}

    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        t, beta3, mix = self.global_step, self.beta3, self.mix
        if t < self.warm_up:
            done = t / self.warm_up
            life = (1 - done) * _half_life(self.beta1) + done * _half_life(beta3)
            beta3, mix = life and min(0.5 ** (1 / life), beta3), done * mix
        ademamix(
            weights, gradients, state.m, state.v, state.slow, self.rate, t,
            self.beta1, self.beta2, self.epsilon, beta3, mix,
        )  # fmt: skip

    UpdateBiases = UpdateWeights


def _half_life(beta: float) -> float:
    return beta and -1 / math.log2(beta)
