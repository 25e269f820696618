"""AdamW: Adam with decoupled weight decay switched on."""

from typing import Any

import numpy as np

from ..base import State
from ..compiler.fusion import fused
from .adam import TAdam, adam


@fused
def adamw(
    w: float, g: float, m: float, v: float, v_max: float, kept: float, rate: float, t: float,
    beta1: float, beta2: float, epsilon: float, inside: bool, corrected: bool, max_corrected: bool,
) -> Any:  # fmt: skip
    return adam(
        kept * w, g, m, v, v_max, rate, t, beta1, beta2, epsilon, inside, corrected, max_corrected
    )


class TAdamW(TAdam):
    """w ← (1 − αλ)w, and then a step of `TAdam`.  λ is `weight_decay`.

    Loshchilov and Hutter, arXiv:1711.05101.

    >>> w = np.array([[1.0]])
    >>> TAdamW({"w": w}, learning_rate=0.1).Step({"w": [[50.0]]})
    >>> w.round(6)  # (1 − 0.1·0.01) − 0.1
    array([[0.899]])
    """

    weight_decay: float = 0.01

    presets = {
        library: {**TAdam.presets[library], "weight_decay": decay, "decay_biases": True}
        for library, decay in {"torch": 0.01, "optax": 0.0001, "keras": 0.004}.items()
    }

    _decays_in_rule = True  # Saves a pass over the weights.

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        cls._decays_in_rule = False  # An override expects weights that have decayed already.

    def decay(self, weights: np.ndarray, weight_decay: float) -> None:
        if not self._decays_in_rule:
            super().decay(weights, weight_decay)

    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        kept = 1 - self.rate * self.parameter.weight_decay * self._decays_in_rule
        adamw(weights, gradients, state.m, state.v, state.v_max, kept, *self._scalars())

    UpdateBiases = UpdateWeights
