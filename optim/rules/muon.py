"""Muon: each weight matrix steps along its momentum, made nearly orthogonal."""

import math
from typing import Any, Literal

import numpy as np

from ..base import State, VOptimizer
from ..compiler.fusion import fused
from ..core.arithmetic import add_scaled, matrix_shape, norm, product
from ..core.options import Count, Epsilon, Fraction
from .adam import adam
from .nadam import look_ahead, nadam

A, B, C = 3.4445, -4.7750, 2.0315


@fused
def _mix(_: float, g: float, m: float, mu: float, m_share: float, g_share: float) -> Any:
    m = mu * m + g
    return m_share * m + g_share * g, m


@fused
def _normalise(x: float, _: float, length: float, negligible: float) -> float:
    x = x / length
    return x * (abs(x) > negligible)  # Or the rows of idle units breed slow subnormal products.


def orthogonalise(x: np.ndarray, iterations: int) -> np.ndarray:
    """Take each singular value σ ≤ 1 of a matrix towards 1, by repeating σ ← Aσ + Bσ³ + Cσ⁵."""
    tall = x.shape[0] > x.shape[1]
    for _ in range(iterations):
        gram = product(x.T, x) if tall else product(x, x.T)
        factor = product(gram, gram)
        add_scaled(factor, gram, C, B)
        factor.flat[:: len(factor) + 1] += A
        x = product(x, factor) if tall else product(factor, x)
    return x


class TMuon(VOptimizer):
    """Weights:  m ← μm + g;  X = g + μm;  w ← w − αs·orthogonalise(X/(‖X‖+ε)).  Biases: AdamW.

    `scaling` sets s: "adamw" is 0.2√max(rows, columns), so that both hooks can share one rate;
    "tall" is √max(1, rows/columns); "wide" is √max(1, columns/rows). Without `nesterov`, X = m.
    `debiased`, as in optax, corrects X for m's zero start, and gives `nesterov` to the biases too.
    Jordan et al., "Muon: an optimizer for hidden layers in neural networks" (2024); the "adamw"
    scaling is from Liu et al., arXiv:2502.16982.

    >>> w, b = np.zeros((1, 1)), np.zeros(1)
    >>> optimizer = TMuon({"w": w, "b": b}, learning_rate=1.0, iterations=1, scaling="tall")
    >>> optimizer.Step({"w": [[50.0]], "b": [50.0]})
    >>> w.round(6), b.round(6)  # A + B + C, and Adam's first step.
    (array([[-0.701]]), array([-1.]))
    """

    momentum: Fraction = 0.95
    nesterov: bool = True
    iterations: Count = 5
    scaling: Literal["adamw", "tall", "wide"] = "adamw"
    debiased: bool = False
    beta1: Fraction = 0.9
    beta2: Fraction = 0.999
    epsilon: Epsilon = 1e-7
    epsilon_placement: Literal["outside", "corrected"] = "outside"

    slots = ("m", "v")
    presets = {
        "keras": {"weight_decay": 0.004, "decay_biases": True},
        "torch": {"weight_decay": 0.1, "scaling": "tall", "epsilon_placement": "corrected"},
        "optax": {
            **{"scaling": "wide", "debiased": True},
            **{"epsilon": 1e-8, "epsilon_placement": "corrected"},
        },
    }

    def initial_state(self, array: np.ndarray) -> dict[str, np.ndarray | None]:
        return super().initial_state(array) | ({"v": None} if array.ndim > 1 else {})

    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        x = np.empty(weights.shape, weights.dtype)
        _mix(x, gradients, state.m, self.momentum, *self._shares())
        _normalise(x, None, norm(x) + self.epsilon, float(np.finfo(x.dtype).eps) ** 2)
        rows, columns = matrix_shape(x)
        x = orthogonalise(x.reshape(rows, columns), self.iterations).reshape(x.shape)
        add_scaled(weights, x, 1.0, -self.rate * self._scale(rows or 1, columns or 1))

    def UpdateBiases(self, biases: np.ndarray, gradients: np.ndarray, state: State) -> None:
        t, beta1, arrays = self.global_step, self.beta1, (biases, gradients, state.m, state.v)
        corrected = self.epsilon_placement == "corrected"
        if self.debiased and self.nesterov:
            epsilon = self.epsilon if corrected else self.epsilon / math.sqrt(1 - self.beta2**t)
            shares = look_ahead(beta1, beta1, beta1**t)
            nadam(*arrays, self.rate, t, beta1, self.beta2, epsilon, *shares)
        else:
            adam(*arrays, None, self.rate, t, beta1, self.beta2, self.epsilon, 0, corrected, 0)

    def _shares(self) -> tuple[float, float]:
        """Those of m and g in X."""
        mu, faded = self.momentum, self.momentum**self.global_step
        if not self.debiased:
            return (mu, 1.0) if self.nesterov else (1.0, 0.0)
        m_share, g_share = look_ahead(mu, mu, faded) if self.nesterov else (1 / (1 - faded), 0.0)
        return (1 - mu) * m_share, g_share

    def _scale(self, rows: int, columns: int) -> float:
        unit = {"adamw": 25, "tall": columns, "wide": rows}[self.scaling]
        return math.sqrt(max(rows, columns) / unit)
