"""Rules, as people write them, that are wrong in ways that need no reference."""

import sys

import numpy as np

from .right import Adam, AdamW, Lamb, Lookahead, Momentum, Rule, Shampoo, SlowAverage


class FirstMomentUnused(Adam):
    """The lab's Adam."""

    def direction(self, g, m, v):
        return g / (np.sqrt(v) + self.epsilon)


class RebindsWeights(Rule):
    def update(self, w, g, state):
        w = w - self.rate * g


class ForgetsBiases(Rule):
    def UpdateBiases(self, b, g, state):
        pass


class BiasesClimb(Rule):
    def UpdateBiases(self, b, g, state):
        b += self.rate * g


class ScalesGradientInPlace(Rule):
    def update(self, w, g, state):
        g *= self.rate
        w -= g


class UnlocksGradient(Rule):
    def update(self, w, g, state):
        g.setflags(write=True)
        g *= self.rate
        w -= g


class CountsFromZero(Adam):
    def clock(self):
        return self.parameter.step - 1


class CountsInTheHook(Adam):
    def initial_shared(self):
        return {"t": 0}

    def clock(self):
        self.shared.t += 1
        return int(self.shared.t)


class OwnCounter(Adam):
    t = 0

    def before_step(self, parameters):
        self.t += 1

    def clock(self):
        return self.t


class StateOnTheClass(Rule):
    velocities = {}

    def update(self, w, g, state):
        name = self.parameter.name, w.shape, w.dtype
        self.velocities[name] = 0.9 * self.velocities.get(name, 0) + g
        w -= self.rate * self.velocities[name]


class StateByShape(Rule):
    def __init__(self, parameters, **options):
        super().__init__(parameters, **options)
        self.velocities = {}

    def update(self, w, g, state):
        self.velocities[w.shape] = 0.9 * self.velocities.get(w.shape, 0) + g
        w -= self.rate * self.velocities[w.shape]


class OneArrayForBothMoments(Adam):
    def initial_state(self, array):
        return dict.fromkeys(self.slots, np.zeros_like(array))


class UnseededNoise(Rule):
    def update(self, w, g, state):
        w -= self.rate * (g + np.random.default_rng().normal(0, 0.01, g.shape))


class IgnoresSchedule(Adam):
    def update(self, w, g, state):
        w -= self.learning_rate * self.step(g, state)


class HalfScheduled(Momentum):
    def update(self, w, g, state):
        state.z = self.momentum * state.z - self.rate * g
        w += self.momentum * state.z - self.learning_rate * g


class HardCodedMomentum(Momentum):
    def update(self, w, g, state):
        state.z = 0.9 * state.z - self.rate * g
        w += state.z


class VelocityNotStored(Momentum):
    def update(self, w, g, state):
        z = self.momentum * state.z - self.rate * g
        w += z


class NoEpsilon(Rule):
    slots = ("v",)

    def update(self, w, g, state):
        state.v += g * g
        w -= self.rate * g / np.sqrt(state.v)


class EpsilonVanishesInFloat32(Adam):
    epsilon: float = 1e-50


class UnguardedTrustRatio(Lamb):
    def ratio(self, size, length):
        return size / length


class FourthPowerOverflows(Rule):
    slots = ("v",)

    def update(self, w, g, state):
        state.v = 0.9 * state.v + 0.1 * g**4
        w -= self.rate * g / (state.v**0.25 + 1e-7)


class UpdatesAFlatCopy(Rule):
    def update(self, w, g, state):
        flat = w.ravel()
        flat -= self.rate * g.ravel()


class AssumesFloat64(Rule):
    def update(self, w, g, state):
        w -= self.rate * np.frombuffer(g.tobytes()).reshape(w.shape)


class TransposedGradient(Rule):
    def UpdateWeights(self, w, g, state):
        w -= self.rate * g.T.reshape(w.shape)


class VelocityNeverFades(Rule):
    slots = ("a",)

    def update(self, w, g, state):
        state.a += g
        w -= self.rate * state.a


class MatricesOnly(Rule):
    def UpdateWeights(self, w, g, state):
        w -= self.rate * (g + g @ g.T @ g / (1 + np.sum(g * g)))


class NoFourAxes(Rule):
    def UpdateWeights(self, w, g, state):
        if w.ndim < 4:
            w -= self.rate * g


class DividesBySpread(Rule):
    def update(self, w, g, state):
        w -= self.rate * g / (g.std(ddof=1) + 1e-8)


class CachesItsRoots(Shampoo):
    roots = None

    def root(self, matrix):
        self.roots, key = self.roots or {}, (self.parameter.name, id(matrix))
        if self.parameter.step % 10 == 1 or key not in self.roots:
            self.roots[key] = super().root(matrix)
        return self.roots[key]


class OverflowsLate(Rule):
    def update(self, w, g, state):
        w -= self.rate * g * (1 - 1 / 2.0**self.parameter.step)


class DecaysPastZero(Rule):
    def update(self, w, g, state):
        w -= self.rate * g * (1 - self.parameter.step / 1000)


class TurnsRoundVeryLate(Rule):
    def update(self, w, g, state):
        w -= self.rate * g * (1 if self.parameter.step < 1500 else -1)


class CorrectsByGlobalStep(Adam):
    def clock(self):
        return self.global_step


class PrimesAtTheFirstGlobalStep(Rule):
    slots = ("v",)

    def update(self, w, g, state):
        state.v = g * g if self.global_step == 1 else 0.999 * state.v + 0.001 * g * g
        w -= self.rate * g / (np.sqrt(state.v) + 1e-7)


class DecayIgnoresSchedule(AdamW):
    def decay(self, weights, weight_decay):
        weights *= 1 - self.learning_rate * weight_decay


class SlowWeightsFromZero(Lookahead):
    def initial_state(self, array):
        return {"slow": np.zeros_like(array)}


class AverageFromZero(SlowAverage):
    def initial_state(self, array):
        return Adam.initial_state(self, array)


class AverageIsTheWeights(SlowAverage):
    def initial_state(self, array):
        return super().initial_state(array) | {"average": array}


class AverageNeverUpdated(SlowAverage):
    def update(self, w, g, state):
        Adam.update(self, w, g, state)


class TrainsOnTheAverage(SlowAverage):
    def update(self, w, g, state):
        super().update(w, g, state)
        w[...] = state.average


class EvaluatesInPlace(SlowAverage):
    def evaluation_weights(self, weights, state):
        weights[...] = state.average
        return weights


class Exits(Rule):
    at: int = 1

    def update(self, w, g, state):
        if self.parameter.step == self.at:
            sys.exit(0)
        w -= self.rate * g
