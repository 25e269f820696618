"""Polyak's heavy ball, with the rate inside the velocity, as in Keras."""

from typing import Any

import numpy as np

from ..base import State, VOptimizer
from ..compiler.fusion import fused
from ..core.options import Fraction


@fused
def heavy_ball(w: float, g: float, z: float, rate: float, momentum: float, nesterov: bool) -> Any:
    z = momentum * z - rate * g
    return w + (momentum * z - rate * g if nesterov else z), z


class TMomentum(VOptimizer):
    """z ← μz − αg;  w ← w + z.  With `nesterov`, w ← w + μz − αg.

    It agrees with `TSGD`'s momentum only while α is constant.
    Polyak, "Some methods of speeding up the convergence of iteration methods" (1964).

    >>> w = np.array([1.0])
    >>> optimizer = TMomentum({"w": w}, learning_rate=0.25, momentum=0.5)
    >>> optimizer.Step({"w": [1.0]}); optimizer.Step({"w": [0.0]})
    >>> w
    array([0.625])
    """

    momentum: Fraction = 0.9
    nesterov: bool = False

    slots = ("velocity",)
    requires = {"nesterov": "momentum"}
    presets = {"keras": {"learning_rate": 0.01}}

    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        heavy_ball(weights, gradients, state.velocity, self.rate, self.momentum, self.nesterov)

    UpdateBiases = UpdateWeights
