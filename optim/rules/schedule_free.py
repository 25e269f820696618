"""Schedule-Free AdamW: an average of the iterates does the work of a decaying rate."""

from typing import Annotated, Any

import numpy as np

from ..base import Parameter, State, VOptimizer
from ..compiler.fusion import fused
from ..core.options import Allowed, Epsilon, Fraction, NonNegative


@fused
def schedule_free(
    y: float, g: float, v: float, lead: float, rate: float, t: float,
    beta1: float, beta2: float, epsilon: float, decay: float, c: float,
) -> Any:  # fmt: skip
    """`lead` is z − y. With it, z and x follow the weights if someone else sets them."""
    v = beta2 * v + (1 - beta2) * g * g
    correction = np.sqrt(1 - beta2**t)
    step = rate * (correction * g / (np.sqrt(v) + epsilon * correction) + decay * y)
    new_lead = (1 - c) * (lead - beta1 * step)
    return y + (lead - step - new_lead), v, new_lead


class TScheduleFreeAdamW(VOptimizer):
    """z ← z − α(g/(√v̂+ε) + λy);  x ← (1−c)x + cz;  y = (1−β₁)z + β₁x.

    The live arrays hold y, where gradients are taken. x is the one to evaluate and save: `train`
    does so, and your own loop calls `use_evaluation_weights`. Each step's weight in the average x
    is the largest rate so far, to the `weight_power`. Defazio et al., arXiv:2405.15682.

    >>> w = np.array([0.0])
    >>> optimizer = TScheduleFreeAdamW({"w": w}, learning_rate=1.0)
    >>> optimizer.Step({"w": [50.0]}); optimizer.Step({"w": [50.0]})
    >>> optimizer.use_evaluation_weights()
    >>> w.round(6)  # The mean of z = −1 and z = −2.
    array([-1.5])
    """

    learning_rate: float = 0.0025
    beta1: Annotated[float, Allowed("above 0 and below 1", lambda x: 0 < x < 1)] = 0.9
    beta2: Fraction = 0.999
    epsilon: Epsilon = 1e-8
    weight_power: NonNegative = 2.0

    slots = ("v", "lead")
    presets = {"optax": {}, "keras": {"weight_power": 0.0}}

    def initial_shared(self) -> dict[str, Any]:
        return {"top_rate": 0.0, "total_weight": 0.0}

    def before_step(self, parameters: list[Parameter]) -> None:
        shared, top_rate = self.shared, float(self.shared.top_rate)
        # The total is in units of this step's weight, so c is its inverse and it cannot vanish.
        fading = (top_rate / self.rate) ** self.weight_power if self.rate > top_rate else 1.0
        shared.total_weight[...] = fading * float(shared.total_weight) + 1
        shared.top_rate[...] = max(top_rate, self.rate)

    def decay(self, weights: np.ndarray, weight_decay: float) -> None:
        """The rule decays z."""

    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        schedule_free(
            weights, gradients, state.v, state.lead, self.rate, self.global_step,
            self.beta1, self.beta2, self.epsilon,
            self.parameter.weight_decay, 1 / float(self.shared.total_weight),
        )  # fmt: skip

    UpdateBiases = UpdateWeights

    def evaluation_weights(self, weights: np.ndarray, state: State) -> np.ndarray:
        return weights + (1 - 1 / self.beta1) * state.lead
