"""Sound optimizers, but not the ones that they claim to be."""

import numpy as np

from voptim.optim import TAdam

from .right import SGD, Adam, AdamW, Lion, Muon, RMSProp, Rule, Shampoo, SlowAverage


class NoBiasCorrection(Adam):
    def correction(self, t):
        return 1.0


class CorrectsOnlyTheFirstMoment(Adam):
    def correction(self, t):
        return 1 / (1 - self.beta1**t)


class CorrectsOnlyTheSecondMoment(Adam):
    def correction(self, t):
        return (1 - self.beta2**t) ** 0.5


class CorrectionLacksRoot(Adam):
    def correction(self, t):
        return (1 - self.beta2**t) / (1 - self.beta1**t)


class CorrectionAStepLate(Adam):
    def clock(self):
        return self.parameter.step + 1


class CorrectionWithoutPowers(Adam):
    def clock(self):
        return 1


class EpsilonInsideRoot(Adam):
    def direction(self, g, m, v):
        return m / np.sqrt(v + self.epsilon)


class EpsilonOutsideRoot(RMSProp):
    def update(self, w, g, state):
        state.v += (1 - self.rho) * (g**2 - state.v)
        w -= self.rate * g / (np.sqrt(state.v) + self.epsilon)


class BetasSwapped(Adam):
    beta1: float = 0.999
    beta2: float = 0.9


class MistypedDefault(Adam):
    beta2: float = 0.99


class SecondMomentForgotten(Adam):
    def moments(self, g, state):
        state.v = 0 * g
        return super().moments(g, state)


class RateTwice(Adam):
    def correction(self, t):
        return self.rate * super().correction(t)


class CoupledDecay(AdamW):
    def decay(self, weights, weight_decay):
        pass

    def update(self, w, g, state):
        super().update(w, g + self.parameter.weight_decay * w, state)


class DecayWithoutRate(AdamW):
    def decay(self, weights, weight_decay):
        weights *= 1 - weight_decay


class DecaysTwice(AdamW):
    def update(self, w, g, state):
        w *= 1 - self.rate * self.parameter.weight_decay
        super().update(w, g, state)


class DampedMomentum(SGD):
    def update(self, w, g, state):
        super().update(w, (1 - self.momentum) * g, state)


class NesterovOnOldVelocity(SGD):
    def update(self, w, g, state):
        ahead = g + self.momentum**2 * state.a
        state.a = self.momentum * state.a + g
        w -= self.rate * (ahead if self.nesterov else state.a)


class LionUpdatesFirst(Lion):
    def update(self, w, g, state):
        state.m = self.beta2 * state.m + (1 - self.beta2) * g
        w -= self.rate * np.sign(self.beta1 * state.m + (1 - self.beta1) * g)


class MaximumNotKept(Adam):
    amsgrad: bool = False

    def moments(self, g, state):
        before = state.v
        m, v = super().moments(g, state)
        return m, np.maximum(before, v) if self.amsgrad else v


class OnlyWeightsOverridden(TAdam):
    def UpdateWeights(self, w, g, state):
        w -= self.rate * g


class WrongRoot(Shampoo):
    def root(self, matrix):
        return super().root(matrix, -1 / 2)


class ForgetsAfterAThousandSteps(Adam):
    def moments(self, g, state):
        state.m *= self.parameter.step != 1001
        return super().moments(g, state)


class KernelsTakeAdam(Muon):
    def UpdateWeights(self, w, g, state):
        (super().UpdateWeights if w.ndim == 2 else self.update)(w, g, state)


class CopiesTheAverageBack(SlowAverage):
    def update(self, w, g, state):
        super().update(w, g, state)
        if self.parameter.step % 10 == 0:
            w[...] = state.average


class HiddenL2(Adam):
    def update(self, w, g, state):
        super().update(w, g + 1e-4 * w, state)


class SmoothsTheRate(Rule):
    slots = ("rate",)

    def update(self, w, g, state):
        state.rate += (self.rate - state.rate) * (1 if self.parameter.step == 1 else 0.5)
        w -= state.rate * g


class LagsTheRate(Rule):
    slots = ("rate",)

    def update(self, w, g, state):
        w -= (self.rate if self.parameter.step == 1 else state.rate) * g
        state.rate.fill(self.rate)
