"""Prodigy: Adam that finds its own rate, from a lower bound d on the distance to the solution."""

import math
from typing import Any

import numpy as np

from ..base import Parameter, State, VOptimizer
from ..compiler.fusion import fused, summed
from ..core.options import Epsilon, Fraction, Positive
from .adam import moments


def _new_s(s: float, g: float, fading: float, weight: float) -> float:
    return fading * s + weight * g


@summed
def _size_of_new_s(s: float, g: float, fading: float, weight: float) -> float:
    return abs(_new_s(s, g, fading, weight))


@summed
def _dot(a: float, b: float) -> float:
    return a * b


@fused
def prodigy(
    w: float, g: float, m: float, v: float, s: float, way_back: float, rate: float, beta1: float,
    beta2: float, epsilon: float, decay: float, beta3: float, weight: float, shrink: float,
) -> Any:  # fmt: skip
    """m is kept in units of d, and v and s in those of d², so that they stay in float32's range.

    `shrink` is the old d over the new, and `way_back` is w₀ − w.
    """
    m, v = moments(g, m, v, beta1, beta2)
    m, v, s = shrink * m, shrink**2 * v, shrink**2 * _new_s(s, g, beta3, weight)
    step = rate * (m / (np.sqrt(v) + epsilon) + decay * w)
    return w - step, m, v, s, way_back + step


class TProdigy(VOptimizer):
    """m and v are Adam's moments of dg;  w ← w − αd(m/(√v+dε) + λw).  Leave α at 1.

    r ← β₃r + αd²⟨g, w₀−w⟩;  s ← β₃s + αd²g;  d ← max(d, `d_scale`·r/‖s‖₁), over all arrays at once.
    d starts at `d0`, and β₃ is √β₂ unless given. `bias_correction` multiplies α by Adam's c.
    `safeguard_warmup` leaves α out of s. Mishchenko and Defazio, arXiv:2306.06101.

    >>> w = np.array([0.0])
    >>> optimizer = TProdigy({"w": w}, d0=0.5, beta1=0.0, beta2=0.0, d_scale=3.0)
    >>> optimizer.Step({"w": [50.0]}); optimizer.Step({"w": [50.0]})
    >>> round(float(optimizer.shared.d), 6)  # 3·|w₀ − w|, after a first step of d0.
    1.5
    """

    learning_rate: float = 1.0
    beta1: Fraction = 0.9
    beta2: Fraction = 0.999
    beta3: Fraction | None = None
    epsilon: Epsilon = 1e-8
    d0: Positive = 1e-6
    d_scale: Positive = 1.0
    bias_correction: bool = False
    safeguard_warmup: bool = False

    slots = ("m", "v", "s", "way_back")
    shaping_options = ("d0",)
    presets = {"optax": {"bias_correction": True}}

    def initial_shared(self) -> dict[str, Any]:
        return {"d": self.d0, "last_d": self.d0, "r": 0.0}

    def before_step(self, parameters: list[Parameter]) -> None:
        shared, beta3, rate = self.shared, self._beta3(), self._corrected_rate()
        d, r, size = float(shared.d), beta3 * float(shared.r), 0.0
        for each in sorted(parameters, key=lambda each: each.name):  # For the same sums on resume.
            own_rate = rate * each.rate_scale
            r += own_rate * _dot(each.gradient, each.state.way_back)
            size += _size_of_new_s(each.state.s, each.gradient, beta3, self._weight(own_rate))
        new_d = max(d, self.d_scale * r / size) if size and rate and math.isfinite(r) else d
        shared.last_d[...], shared.d[...], shared.r[...] = d, new_d, r * (d / new_d) ** 2

    def decay(self, weights: np.ndarray, weight_decay: float) -> None:
        """The rule decays, at the rate αd."""

    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        rate, d = self._corrected_rate(), float(self.shared.last_d)
        prodigy(
            weights, gradients, state.m, state.v, state.s, state.way_back, rate * d,
            self.beta1, self.beta2, self.epsilon, self.parameter.weight_decay,
            self._beta3(), self._weight(rate), d / float(self.shared.d),
        )  # fmt: skip

    UpdateBiases = UpdateWeights

    def _beta3(self) -> float:
        return math.sqrt(self.beta2) if self.beta3 is None else self.beta3

    def _corrected_rate(self) -> float:
        if not self.bias_correction:
            return self.rate
        t = self.global_step
        return self.rate * math.sqrt(1 - self.beta2**t) / (1 - self.beta1**t)

    def _weight(self, rate: float) -> float:
        return 1.0 if self.safeguard_warmup else rate
