"""Rprop: a step size for each weight, which grows while its gradient keeps its sign."""

from typing import Annotated, Any

import numpy as np

from ..base import VOptimizer
from ..compiler import fused
from ..core import Allowed, Fraction, Share, State

AtLeastOne = Annotated[float, Allowed("at least 1", lambda x: x >= 1)]


class TRprop(VOptimizer):
    """w ← w − α·gain·sign(g).  Each gain starts at 1, and stays from `min_gain` to `max_gain`.

    It is multiplied by `grow` while g keeps its sign. When the sign flips, it is multiplied by
    `shrink` and the weight rests for a step. The narrow default limits suit noisy minibatches.
    Riedmiller and Braun, "A direct adaptive method for faster backpropagation learning" (1993);
    this is iRprop⁻ of Igel and Hüsken, "Improving the Rprop learning algorithm" (2000).

    >>> w = np.array([0.0])
    >>> optimizer = TRprop({"w": w}, learning_rate=1.0)
    >>> for g in 5.0, 0.1, -2.0, -2.0:
    ...     optimizer.Step({"w": [g]})
    >>> w.round(6)  # −1 − 1.2 + 0 + 0.6
    array([-1.6])
    """

    shrink: Fraction = 0.5
    grow: AtLeastOne = 1.2
    min_gain: Share = 0.1
    max_gain: AtLeastOne = 10.0

    slots = ("gain", "last_sign")
    presets = {"torch": {"learning_rate": 0.01}}

    @classmethod
    def preset(cls, library: str, **options: Any) -> dict[str, Any]:
        options = super().preset(library, **options)
        rate = options["learning_rate"] or 1.0  # torch limits α·gain, not the gain.
        return {"min_gain": min(1e-6 / rate, 1), "max_gain": max(50 / rate, 1)} | options

    def initial_state(self, array: np.ndarray) -> dict[str, Any]:
        state: dict[str, Any] = super().initial_state(array)
        state["gain"].fill(1)
        return state

    @fused
    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        agreement = gradients * state.last_sign
        gain = np.where(agreement > 0, self.grow * state.gain, state.gain)
        gain = np.where(agreement < 0, self.shrink * state.gain, gain)
        state.gain = np.clip(gain, self.min_gain, self.max_gain)
        state.last_sign = np.where(agreement < 0, 0, np.sign(gradients))
        weights -= self.rate * state.gain * state.last_sign

    UpdateBiases = UpdateWeights
