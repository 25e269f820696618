"""Rprop: a step size for each weight, which grows while its gradient keeps its sign."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np

from .base import State, VOptimizer
from .fusion import fused
from .options import Allowed, Fraction, Positive


@fused
def rprop(
    w: float, g: float, gain: float, last_sign: float,
    rate: float, shrink: float, grow: float, least: float, most: float,
) -> Any:  # fmt: skip
    agreement = g * last_sign
    gain = grow * gain if agreement > 0 else shrink * gain if agreement < 0 else gain
    gain = min(max(gain, least), most)
    sign = np.sign(g) * (agreement >= 0)
    return w - rate * gain * sign, gain, sign


class TRprop(VOptimizer):
    """w ← w − Δ·sign(g).  Δ starts at α, and stays between `min_step` and `max_step`.

    Δ is multiplied by `grow` while g keeps its sign. When the sign flips, Δ is multiplied by
    `shrink` and the weight rests for a step. A schedule scales the steps taken, and leaves Δ alone.
    Riedmiller and Braun, "A direct adaptive method for faster backpropagation learning" (1993);
    this is iRprop⁻ of Igel and Hüsken, "Improving the Rprop learning algorithm" (2000).

    >>> w = np.array([0.0])
    >>> optimizer = TRprop.like("torch", {"w": w}, learning_rate=1.0)
    >>> for g in 5.0, 0.1, -2.0, -2.0:
    ...     optimizer.Step({"w": [g]})
    >>> w.round(6)  # −1 − 1.2 + 0 + 0.6
    array([-1.6])
    """

    shrink: Fraction = 0.5
    grow: Annotated[float, Allowed("at least 1", lambda x: x >= 1)] = 1.2
    min_step: Positive = 1e-6
    max_step: Positive = 50.0

    slots = ("gain", "last_sign")
    presets = {"torch": {"learning_rate": 0.01, "min_step": 1e-6, "max_step": 50.0}}

    @classmethod
    def checked_options(cls, options: Mapping[str, Any]) -> dict[str, Any]:
        values = super().checked_options(options)
        if values["min_step"] > values["max_step"]:
            raise ValueError("min_step={min_step} is above max_step={max_step}".format(**values))
        return values

    def initial_state(self, array: np.ndarray) -> dict[str, Any]:
        state: dict[str, Any] = super().initial_state(array)
        state["gain"].fill(1)  # Δ over `learning_rate`, so that a new rate takes effect.
        return state

    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        if unit := self.learning_rate:
            rprop(
                weights, gradients, state.gain, state.last_sign,
                self.rate, self.shrink, self.grow, self.min_step / unit, self.max_step / unit,
            )  # fmt: skip

    UpdateBiases = UpdateWeights
