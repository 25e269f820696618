"""Small runs that the optimizer tests share. Few dtypes and ranks keep compilation short."""

import numpy as np

SHAPES = {"w": (5, 4), "b": (4,)}


def arrays(seed=0, dtype=np.float64, shapes=SHAPES):
    random = np.random.default_rng(seed)
    return {name: random.standard_normal(shape).astype(dtype) for name, shape in shapes.items()}


def bowl(optimizer):
    """The closure of the next step down a noisy bowl, whose noise depends on the step count."""
    weights, random = optimizer.parameters, np.random.default_rng(100 + optimizer.global_step)
    noise = {name: random.standard_normal(w.shape) for name, w in sorted(weights.items())}

    def closure():
        gradients = {name: weights[name] + each for name, each in noise.items()}
        return sum(np.sum(g * g) for g in gradients.values()) / 2, gradients

    return closure


def run(optimizer, steps):
    """Step down the bowl, and return the weights."""
    for _ in range(steps):
        optimizer.Step(closure=bowl(optimizer))
    return optimizer.parameters


def bowl_with(optimizer, gradients):
    """The closure of a bowl that has these gradients at the weights as they are now."""
    weights = optimizer.parameters
    start = {name: w.copy() for name, w in weights.items()}

    def closure():
        found = {n: np.float64(g) + (weights[n] - start[n]) for n, g in gradients.items()}
        return sum(np.sum(g * g) for g in found.values()) / 2, found

    return closure


def step(optimizer, gradients):
    """Step on these very gradients, with a loss and a closure to match if the rule wants them."""
    if not (optimizer.uses_loss or optimizer.uses_closure):
        return optimizer.Step(gradients)
    closure = bowl_with(optimizer, gradients)
    return optimizer.Step(gradients, loss=closure()[0], closure=closure)


def filled(optimizer, value):
    """Gradients that hold one value."""
    return {name: np.full_like(w, value) for name, w in optimizer.parameters.items()}


def everything(optimizer):
    """A copy of all that a step may change, for `np.testing.assert_equal`."""
    return optimizer.state_dict(), {name: w.copy() for name, w in optimizer.parameters.items()}


def all_arrays(optimizer):
    states = [*optimizer.state.values(), optimizer.shared]
    slots = [array for state in states for array in vars(state).values() if array is not None]
    return [*optimizer.parameters.values(), *slots]


def differ(first, second):
    return any(not np.array_equal(first[name], second[name]) for name in first)
