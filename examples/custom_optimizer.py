"""Write an optimizer, check it, make it fast, and race it."""

import numpy as np

from voptim.lab import check_optimizer, compare
from voptim.optim import VOptimizer, fused


class TSignum(VOptimizer):
    momentum: float = 0.9
    slots = ("velocity",)

    def UpdateWeights(self, weights, gradients, state):
        state.velocity *= self.momentum
        state.velocity += gradients
        weights -= self.rate * np.sign(state.velocity)

    UpdateBiases = UpdateWeights


class TFastSignum(TSignum):
    @fused
    def UpdateWeights(self, weights, gradients, state):
        state.velocity *= self.momentum
        state.velocity += gradients
        weights -= self.rate * np.sign(state.velocity)

    UpdateBiases = UpdateWeights


if __name__ == "__main__":
    report = check_optimizer(TFastSignum, against=TSignum)
    print(report)
    assert report.passed
    print(compare("mnist-sample", [TSignum, TFastSignum, "adam"], epochs=5))
