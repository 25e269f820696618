"""NAdam: Adam with Nesterov's look-ahead."""

from typing import Any

import numpy as np

from ..base import Parameter, State, VOptimizer
from ..compiler.fusion import fused
from ..core.options import Epsilon, Fraction, NonNegative
from .adam import moments


@fused
def nadam(
    w: float, g: float, m: float, v: float, rate: float, t: float,
    beta1: float, beta2: float, epsilon: float, m_share: float, g_share: float,
) -> Any:  # fmt: skip
    m, v = moments(g, m, v, beta1, beta2)
    correction = np.sqrt(1 - beta2**t)
    ahead = m_share * m + g_share * g
    return w - rate * correction * ahead / (np.sqrt(v) + epsilon * correction), m, v


def look_ahead(mu: float, mu_next: float, product: float) -> tuple[float, float]:
    """The shares of m and g in Nesterov's step. `product` is that of every μ up to `mu`."""
    return mu_next / (1 - product * mu_next), (1 - mu) / (1 - product)


class TNAdam(VOptimizer):
    """With Adam's m and v̂:  w ← w − α·(μₜ₊₁m/(1−Πμ₁…ₜ₊₁) + (1−μₜ)g/(1−Πμ₁…ₜ))/(√v̂+ε).

    μₜ = β₁(1 − ½·0.96^(ψt)), where ψ is `momentum_decay`. With None, μ is always β₁.
    Dozat, "Incorporating Nesterov momentum into Adam" (2016).

    >>> w = np.array([0.0])
    >>> TNAdam({"w": w}, learning_rate=0.3, beta1=0.5, momentum_decay=None).Step({"w": [50.0]})
    >>> w.round(6)  # −0.3·(0.25/0.75 + 1)
    array([-0.4])
    """

    learning_rate: float = 0.002
    beta1: Fraction = 0.9
    beta2: Fraction = 0.999
    epsilon: Epsilon = 1e-8
    momentum_decay: NonNegative | None = 0.004

    slots = ("m", "v")
    presets = {
        "torch": {},
        "optax": {"momentum_decay": None},
        "keras": {"learning_rate": 0.001, "epsilon": 1e-7, "momentum_decay": 1.0},
    }

    def initial_shared(self) -> dict[str, Any]:
        return {"product": 1.0}

    def before_step(self, parameters: list[Parameter]) -> None:
        product = float(self.shared.product) * self._mu(self.global_step)
        self.shared.product[...] = product if product > 1e-30 else 0.0  # Never subnormal.

    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        t = self.global_step
        nadam(
            weights, gradients, state.m, state.v, self.rate, t,
            self.beta1, self.beta2, self.epsilon,
            *look_ahead(self._mu(t), self._mu(t + 1), float(self.shared.product)),
        )  # fmt: skip

    UpdateBiases = UpdateWeights

    def _mu(self, t: int) -> float:
        if self.momentum_decay is None:
            return self.beta1
        return self.beta1 * (1 - 0.5 * 0.96 ** (t * self.momentum_decay))
