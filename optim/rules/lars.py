"""LARS: momentum, with each array's gradient scaled in proportion to that array's own length."""

import math

import numpy as np

from ..base import VOptimizer
from ..compiler import fused, summed
from ..core import Fraction, Parameter, Positive, State, norm


@summed
def _squares_of_u(w: float, g: float, weight_decay: float) -> float:
    return (g + weight_decay * w) ** 2


class TLars(VOptimizer):
    """u = g + λw;  v ← μv + α·r·u;  w ← w − v,  where r = η‖w‖/‖u‖, or 1 if either norm is 0.

    η is `trust`, and λ is `weight_decay`, without which the weights grow for ever once the data
    are fitted. Without `scale_biases`, r is 1 for biases. You et al., arXiv:1708.03888.

    >>> w = np.array([[6.0, 8.0]])
    >>> TLars({"w": w}, learning_rate=1.0, trust=0.1, weight_decay=0).Step({"w": [[50.0, 0.0]]})
    >>> w.round(6)  # A tenth of ‖w‖ = 10.
    array([[5., 8.]])
    """

    learning_rate: float = 0.1
    weight_decay: float = 0.0005
    momentum: Fraction = 0.9
    trust: Positive = 0.02
    scale_biases: bool = False

    slots = ("velocity",)
    presets = {"optax": {"trust": 0.001, "weight_decay": 0.0, "scale_biases": True}}

    def initial_state(self, array: np.ndarray) -> dict[str, np.ndarray | None]:
        return super().initial_state(array) | {"ratio": np.array(1.0)}

    def before_step(self, parameters: list[Parameter]) -> None:
        for each in parameters:
            size = length = 0.0
            if self.scale_biases or each.role not in ("bias", "gain"):
                size = norm(each.array)
                length = math.sqrt(_squares_of_u(each.array, each.gradient, each.weight_decay))
            # Kept finite, as a fading u would take the ratio past the dtype's range.
            each.state.ratio[...] = min(self.trust * size / length, 1e30) if size and length else 1

    @fused
    def decay(self, weights: np.ndarray, weight_decay: float) -> None:
        """The decay is part of u."""

    @fused
    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        u = gradients + self.parameter.weight_decay * weights
        state.velocity = self.momentum * state.velocity + self.rate * float(state.ratio) * u
        weights -= state.velocity

    UpdateBiases = UpdateWeights
