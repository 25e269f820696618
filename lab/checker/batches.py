"""A made-up loss behind each made-up gradient, for rules that ask for it or evaluate again."""

import numpy as np

from .layouts import Arrays, Layout


class Batch:
    """The closure of one step: a bowl that has the given gradient where the step starts.

    Its Hessian is diagonal, so an estimate of it does not depend on which signs a rule draws.
    Its sides straighten out, so no gradient is over three times the largest of the given ones.
    """

    def __init__(
        self, layout: Layout, arrays: Arrays, gradient: np.ndarray, curvature: float
    ) -> None:
        self.layout, self.arrays, self.gradient = layout, arrays, gradient.astype(float)
        self.centre = layout.joined(arrays)
        self.steepness = 2 * float(np.abs(gradient).max())
        self.bends = curvature * layout.bends
        # High enough that the bottom of the bowl is not below zero.
        self.loss = float(self.gradient / (self.steepness or 1) @ (self.gradient / self.bends))
        self.visited: list[np.ndarray] = []

    def __call__(self) -> tuple[float, Arrays]:
        self.visited.append(offset := self._offset())
        bent = self.bends * offset
        height = np.hypot(1, bent)
        slope = self.steepness * (bent / height)
        rise = self.gradient @ offset + slope @ (offset * (height / (height + 1)))
        return self.loss + float(rise), self.layout.named(self.gradient + slope)

    def hessian_times(self, vectors: Arrays) -> Arrays:
        diagonal = self.steepness * self.bends / np.hypot(1, self.bends * self._offset()) ** 3
        named = self.layout.named(diagonal)
        return {name: named[name] * vector for name, vector in vectors.items()}

    def _offset(self) -> np.ndarray:
        return self.layout.joined(self.arrays).astype(float) - self.centre


class CoupledBatch(Batch):
    """The same with one more term, the square of the sum of all moves: no longer diagonal."""

    def __call__(self) -> tuple[float, Arrays]:
        (loss, gradients), total = super().__call__(), float(self._offset().sum())
        slope = self.steepness * total
        return loss + slope * total / 2, {name: each + slope for name, each in gradients.items()}

    def hessian_times(self, vectors: Arrays) -> Arrays:
        shared = self.steepness * sum(float(each.sum()) for each in vectors.values())
        return {name: each + shared for name, each in super().hessian_times(vectors).items()}
