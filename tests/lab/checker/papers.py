"""Unusual rules from papers, each followed by mistakes that are easy to make in it."""

import numpy as np

from voptim.optim import Fraction, Positive

from .right import Adam, Rule


def norm(arrays):
    return np.sqrt(sum(np.sum(np.square(each, dtype=float)) for each in arrays))


class Fromage(Rule):
    """Bernstein et al., 2020: each array moves by a share of its own length."""

    learning_rate: float = 0.01

    def update(self, w, g, state):
        w -= self.rate * g * (norm([w]) / norm([g]) if w.any() and norm([g]) else 1)
        w /= np.sqrt(1 + self.rate**2)


class Yogi(Adam):
    """Zaheer et al., 2018."""

    def moments(self, g, state):
        state.m = self.beta1 * state.m + (1 - self.beta1) * g
        state.v -= (1 - self.beta2) * self.sign(state.v - g * g) * g * g
        return state.m, state.v

    sign = staticmethod(np.sign)


class YogiBackwards(Yogi):
    sign = staticmethod(lambda x: -np.sign(x))


class Madgrad(Rule):
    """Defazio and Jelassi, 2021: dual averaging, from the first weights."""

    learning_rate: float = 0.01
    momentum: Fraction = 0.9
    slots = ("s", "v", "first")

    def initial_state(self, array):
        return super().initial_state(array) | {"first": array.copy()}

    def update(self, w, g, state):
        weight = self.rate * self.parameter.step**0.5
        state.s += weight * g
        state.v += weight * g * g
        w += (1 - self.momentum) * (state.first - state.s / (np.cbrt(state.v) + 1e-6) - w)


class MadgradFromTheOrigin(Madgrad):
    initial_state = Rule.initial_state


class SM3(Rule):
    """Anil et al., 2019: AdaGrad with one accumulator for each slice."""

    learning_rate: float = 0.1

    def initial_state(self, array):
        return {f"axis{n}": np.zeros(size, array.dtype) for n, size in enumerate(array.shape)}

    def estimate(self, covers):
        return np.min(np.meshgrid(*covers, indexing="ij"), axis=0)

    def update(self, w, g, state):
        covers = [getattr(state, f"axis{n}") for n in range(w.ndim)]
        v = self.estimate(covers) + g * g
        for n, cover in enumerate(covers):
            cover[...] = v.max(axis=tuple(set(range(w.ndim)) - {n}))
        w -= self.rate * g / np.sqrt(v + 1e-30)


class SM3OfTwoAxes(SM3):
    def estimate(self, covers):
        return covers[0] if len(covers) == 1 else np.minimum.outer(*covers[:2])


class DoG(Rule):
    """Ivgi et al., 2023: the rate is the distance so far over the root of the squared gradients."""

    learning_rate: float = 1.0
    slots = ("first",)

    def initial_state(self, array):
        return {"first": array.copy()}

    def initial_shared(self):
        return {"distance": 1e-4, "squares": 1e-12}

    def before_step(self, parameters):
        distance = norm(each.array - each.state.first for each in parameters)
        self.shared.distance = max(self.shared.distance, distance)
        self.shared.squares += norm(each.gradient for each in parameters) ** 2

    def update(self, w, g, state):
        w -= self.rate * float(self.shared.distance / np.sqrt(self.shared.squares)) * g


class DoGSumsInTheHook(DoG):
    def before_step(self, parameters):
        distance = norm(each.array - each.state.first for each in parameters)
        self.shared.distance = max(self.shared.distance, distance)

    def update(self, w, g, state):
        self.shared.squares += norm([g]) ** 2
        super().update(w, g, state)


class GaLore(Adam):
    """Zhao et al., 2024: Adam within a few singular vectors, which are renewed now and then."""

    renew_every: int = 50

    def initial_state(self, array):
        if array.ndim < 2:
            return super().initial_state(array)
        rank = (min(len(array), array[0].size) + 1) // 2
        shapes = {"m": (rank, array[0].size), "v": (rank, array[0].size)}
        shapes["basis"] = (len(array), rank)
        return {slot: np.zeros(shape, array.dtype) for slot, shape in shapes.items()}

    def is_due(self):
        return (self.parameter.step - 1) % self.renew_every == 0

    def UpdateWeights(self, w, g, state):
        g = g.reshape(len(g), -1)
        if self.is_due():
            basis = np.linalg.svd(g)[0][:, : len(state.m)]
            state.basis = basis * np.where(basis[0] < 0, -1, 1)
        w -= self.rate * (state.basis @ self.step(state.basis.T @ g, state)).reshape(w.shape)


class GaLoreNeverRenews(GaLore):
    def is_due(self):
        return self.parameter.step == 1


class TopK(Rule):
    """Stich et al., 2018: only the largest quarter is applied, and the rest is remembered."""

    slots = ("error",)

    def update(self, w, g, state):
        state.error += self.rate * g
        sizes = abs(state.error)
        sent = state.error * (sizes >= np.sort(sizes, axis=None)[3 * sizes.size // 4])
        w -= sent
        self.forget(sent, state)

    def forget(self, sent, state):
        state.error -= sent


class TopKSendsAgain(TopK):
    def forget(self, sent, state):
        pass


class SWA(Rule):
    """Izmailov et al., 2018: the mean of the weights from a late step on."""

    start: int = 100
    slots = ("mean",)

    def count(self):
        return self.parameter.step - self.start

    def update(self, w, g, state):
        w -= self.rate * g
        if self.parameter.step > self.start:
            state.mean += (w - state.mean) / self.count()

    def evaluation_weights(self, weights, state):
        return state.mean if self.global_step > self.start else None


class SWACountsFromTheStart(SWA):
    def count(self):
        return self.parameter.step


class Langevin(Rule):
    """Welling and Teh, 2011."""

    temperature: Positive = 1e-6

    def noise(self, w):
        return np.sqrt(2 * self.rate) * self.rng.standard_normal(w.shape, w.dtype)

    def update(self, w, g, state):
        w -= self.rate * g + self.temperature**0.5 * self.noise(w)


class LangevinNoiseIgnoresTheRate(Langevin):
    def noise(self, w):
        return self.rng.standard_normal(w.shape)


class LangevinWithItsOwnGenerator(Langevin):
    def noise(self, w):
        self.generator = getattr(self, "generator", None) or np.random.default_rng(0)
        return np.sqrt(2 * self.rate) * self.generator.standard_normal(w.shape)


class SAM(Rule):
    """Foret et al., 2021: the gradient is taken a short way uphill."""

    radius: float = 0.05

    def uphill(self, gradients):
        scale = self.radius / (norm(gradients.values()) + 1e-12)
        return {name: scale * g for name, g in gradients.items()}

    def way_back(self, way, second):
        return way

    def before_step(self, parameters):
        way = self.uphill({each.name: each.gradient for each in parameters})
        for each in parameters:
            each.array += way[each.name]
        self.second = self.evaluate()[1]
        way = self.way_back(way, self.second)
        for each in parameters:
            each.array -= way[each.name]

    def update(self, w, g, state):
        w -= self.rate * self.second[self.parameter.name]


def sam_function(w, g, state, rate, step, norm, gradient_at):
    return w - rate * gradient_at(w + 0.05 * g / (norm + 1e-12))


class SAMStaysUphill(SAM):
    def way_back(self, way, second):
        return dict.fromkeys(way, 0)


class SAMLeavesTheBiasesUphill(SAM):
    def way_back(self, way, second):
        return {name: each * (each.ndim > 1) for name, each in way.items()}


class SAMReturnsByTheNewGradient(SAM):
    def way_back(self, way, second):
        return self.uphill(second)


class SAMLooksDownhill(SAM):
    def uphill(self, gradients):
        return {name: -way for name, way in super().uphill(gradients).items()}


class SAMUsesTheFirstGradient(SAM):
    update = Rule.update


class Polyak(Rule):
    """Loizou et al., 2021: the step that would take the loss to zero, capped by the rate."""

    learning_rate: float = 1.0

    def size(self, squares):
        return self.loss / squares if squares else 0.0

    def before_step(self, parameters):
        self.length = min(self.rate, self.size(norm(each.gradient for each in parameters) ** 2))

    def update(self, w, g, state):
        w -= self.length * g


def polyak_function(w, g, state, rate, step, loss, norm):
    return w - min(rate, loss / norm**2 if norm else 0) * g


class PolyakUnguarded(Polyak):
    def before_step(self, parameters):
        squares = norm(each.gradient for each in parameters) ** 2
        self.length = np.minimum(self.rate, self.loss / squares)


class PolyakWithoutTheSquare(Polyak):
    def size(self, squares):
        return super().size(squares**0.5)


class Armijo(Rule):
    """Vaswani et al., 2019: halve the step until the batch's loss falls enough."""

    learning_rate: float = 1.0

    def before_step(self, parameters):
        starts, loss = [each.array.copy() for each in parameters], self.loss
        squares = norm(each.gradient for each in parameters) ** 2
        for self.length in self.rate * 0.5 ** np.arange(30):  # noqa: B020
            for each, start in zip(parameters, starts, strict=True):
                each.array[...] = start - self.length * each.gradient
            if self.evaluate()[0] <= loss - 0.5 * self.length * squares:
                break

    def update(self, w, g, state):
        pass


class AdaHessian(Adam):
    """Yao et al., 2021: Hutchinson's estimate of the Hessian's diagonal takes the place of g."""

    learning_rate: float = 0.1

    def before_step(self, parameters):
        signs = {each.name: self.rng.choice([-1.0, 1.0], each.array.shape) for each in parameters}
        self.diagonal = {name: signs[name] * hv for name, hv in self.hessian_times(signs).items()}

    def moments(self, g, state):
        state.m = self.beta1 * state.m + (1 - self.beta1) * g
        state.v = self.beta2 * state.v + (1 - self.beta2) * self.diagonal[self.parameter.name] ** 2
        return state.m, state.v


def adahessian_function(w, g, state, rate, step, hessian_times, rng):
    signs = np.sign(rng.standard_normal(w.shape))  # Other draws than the class's.
    m = state["m"] = 0.9 * state.get("m", 0) + 0.1 * g
    v = state["v"] = 0.999 * state.get("v", 0) + 0.001 * (signs * hessian_times(signs)) ** 2
    return w - rate * np.sqrt(1 - 0.999**step) / (1 - 0.9**step) * m / (np.sqrt(v) + 1e-7)


class AdaHessianSquaresFirst(AdaHessian):
    def before_step(self, parameters):
        super().before_step(parameters)
        self.diagonal = {name: each**2 for name, each in self.diagonal.items()}
