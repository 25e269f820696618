"""Plain NumPy rules for the checker: right ones, and wrong ones as people write them."""

import numpy as np

from voptim.optim import TAdam, VOptimizer


class Rule(VOptimizer):
    """One `update` for both hooks, so that a subclass need replace only that."""

    def UpdateWeights(self, w, g, state):
        self.update(w, g, state)

    def UpdateBiases(self, b, g, state):
        self.update(b, g, state)

    def update(self, w, g, state):
        w -= self.rate * g


# Right.


class SGD(Rule):
    momentum: float = 0.0
    nesterov: bool = False
    slots = ("a",)

    def update(self, w, g, state):
        state.a = self.momentum * state.a + g
        w -= self.rate * (g + self.momentum * state.a if self.nesterov else state.a)


class Momentum(Rule):
    momentum: float = 0.9
    slots = ("z",)

    def update(self, w, g, state):
        state.z = self.momentum * state.z - self.rate * g
        w += state.z


class RMSProp(Rule):
    rho: float = 0.9
    epsilon: float = 1e-7
    centered: bool = False
    slots = ("v", "mean")

    def update(self, w, g, state):
        state.v += (1 - self.rho) * (g**2 - state.v)
        state.mean += (1 - self.rho) * (g - state.mean)  # Idle unless centred, which is no fault.
        spread = state.v - state.mean**2 if self.centered else state.v
        w -= self.rate * g / np.sqrt(spread + self.epsilon)


class Adam(Rule):
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-7
    slots = ("m", "v")

    def moments(self, g, state):
        state.m = self.beta1 * state.m + (1 - self.beta1) * g
        state.v = self.beta2 * state.v + (1 - self.beta2) * g**2
        return state.m, state.v

    def clock(self):
        return self.global_step

    def correction(self, t):
        return (1 - self.beta2**t) ** 0.5 / (1 - self.beta1**t)

    def direction(self, g, m, v):
        return m / (np.sqrt(v) + self.epsilon)

    def step(self, g, state):
        m, v = self.moments(g, state)
        return self.correction(self.clock()) * self.direction(g, m, v)

    def update(self, w, g, state):
        w -= self.rate * self.step(g, state)


class AdamW(Adam):
    weight_decay: float = 0.01


class TorchAdam(Rule):
    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8
    slots = ("exp_avg", "exp_avg_sq", "scratch")

    def before_step(self, parameters):
        self.biases = [1 - beta**self.global_step for beta in self.betas]  # A cache, not state.

    def update(self, w, g, state):
        state.exp_avg += (1 - self.betas[0]) * (g - state.exp_avg)
        state.exp_avg_sq += (1 - self.betas[1]) * (g * g - state.exp_avg_sq)
        np.sqrt(state.exp_avg_sq / self.biases[1], out=state.scratch)
        w -= self.rate * state.exp_avg / self.biases[0] / (state.scratch + self.eps)


class Lion(Rule):
    beta1: float = 0.9
    beta2: float = 0.99
    slots = ("m",)

    def update(self, w, g, state):
        w -= self.rate * np.sign(self.beta1 * state.m + (1 - self.beta1) * g)
        state.m = self.beta2 * state.m + (1 - self.beta2) * g


class Lamb(Adam):
    epsilon: float = 1e-6

    def ratio(self, size, length):
        return size / length if size and length else 1.0

    def update(self, w, g, state):
        m, v = self.moments(g, state)
        t = self.global_step
        u = self.direction(g, m / (1 - self.beta1**t), v / (1 - self.beta2**t))
        u += self.parameter.weight_decay * w
        w -= self.rate * self.ratio(np.linalg.norm(w), np.linalg.norm(u)) * u

    def decay(self, weights, weight_decay):
        pass


class ScheduleFree(Rule):
    learning_rate: float = 0.0025
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    slots = ("z", "v")

    def initial_state(self, array):
        return {"z": array.copy(), "v": np.zeros_like(array)}

    def initial_shared(self):
        return {"top": 0.0, "total": 0.0}

    def before_step(self, parameters):
        self.shared.top = max(self.shared.top, self.rate)
        self.shared.total += self.shared.top**2

    def decay(self, weights, weight_decay):
        pass

    def update(self, y, g, state):
        x = self.evaluation_weights(y, state)
        state.v = self.beta2 * state.v + (1 - self.beta2) * g * g
        root = np.sqrt(state.v / (1 - self.beta2**self.global_step))
        state.z -= self.rate * (g / (root + self.epsilon) + self.parameter.weight_decay * y)
        x += self.shared.top**2 / (self.shared.total or 1) * (state.z - x)
        y[...] = (1 - self.beta1) * state.z + self.beta1 * x

    def evaluation_weights(self, weights, state):
        return (weights - (1 - self.beta1) * state.z) / self.beta1


class Muon(Adam):
    momentum: float = 0.95

    def UpdateWeights(self, w, g, state):
        state.m = self.momentum * state.m + g
        x = g + self.momentum * state.m
        x = x / (np.linalg.norm(x) + self.epsilon)
        for _ in range(5):
            gram = x @ x.T
            x = 3.4445 * x + (-4.7750 * gram + 2.0315 * gram @ gram) @ x
        w -= self.rate * 0.2 * max(w.shape) ** 0.5 * x


class OddlyScaled(Rule):
    def update(self, w, g, state):
        w -= self.rate * g / 50


class Lookahead(Rule):
    every: int = 6
    pull: float = 0.5
    slots = ("slow",)

    def initial_state(self, array):
        return {"slow": array.copy()}

    def update(self, w, g, state):
        w -= self.rate * g
        if self.global_step % self.every == 0:
            state.slow += self.pull * (w - state.slow)
            w[...] = state.slow


def adam_function(w, g, state, rate, step):
    m = state["m"] = 0.9 * state.get("m", 0) + 0.1 * g
    v = state["v"] = 0.999 * state.get("v", 0) + 0.001 * g * g
    return w - rate * np.sqrt(1 - 0.999**step) / (1 - 0.9**step) * m / (np.sqrt(v) + 1e-7)


# Wrong in ways that need no reference.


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
        return self.global_step - 1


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


# Sound optimizers, but not the ones that they claim to be.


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
        return self.global_step + 1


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
