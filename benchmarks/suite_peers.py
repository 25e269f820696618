"""The quick suite's protocol as a user would write it: in a plain torch loop, and in JAX.

Each tunes Signum on the suite's own data: a survey of eight rates, then a search on each of five
seeds. Each puts one single-threaded process on each core.
"""

import itertools
import json
import multiprocessing
import os
import sys
from pathlib import Path

import numpy as np

from voptim.lab.problems import SUITES

SURVEY = 1e-4 * 10 ** (np.arange(8) / 2)
SEEDS, STEP, MOMENTUM = 5, 10**0.25, 0.9


def factors(steps):
    warm = round(0.05 * steps)
    decay = (1 + np.cos(np.pi * np.arange(steps - warm) / (steps - warm))) / 2
    return np.concatenate([np.arange(1, warm + 1) / (warm + 1), decay]).astype("f")


def start(table, seed):
    """The first weights and biases, and the batches' rows."""
    rng, data = np.random.default_rng(seed), table.data
    widths = [data.x_train.shape[1], *table.settings.hidden, data.outputs]
    layers = [
        ((2 / m) ** 0.5 * rng.standard_normal((m, n), "f"), np.zeros(n, "f"))
        for m, n in itertools.pairwise(widths)
    ]
    return layers, rng.permutation(len(data.x_train)).reshape(-1, table.settings.batch_size)


def sets_of(data):
    parts = ("train", "validation", "test")
    return [(getattr(data, f"x_{part}"), getattr(data, f"y_{part}")) for part in parts]


def torch_runner(table):
    import torch
    from torch.nn import functional

    torch.set_num_threads(1)
    (x, y), *held_out = [tuple(map(torch.from_numpy, pair)) for pair in sets_of(table.data)]
    activate = getattr(torch, table.settings.activation)
    measure = functional.mse_loss if y.ndim > 1 else functional.cross_entropy

    def loss(layers, x, y):
        for index, (weights, biases) in enumerate(layers):
            x = torch.addmm(biases, activate(x) if index else x, weights)
        return measure(x, y)

    def run(seed, rate):
        layers, batches = start(table, seed)
        layers = [[torch.from_numpy(a).requires_grad_() for a in layer] for layer in layers]
        arrays = [array for layer in layers for array in layer]
        velocities, rows = [torch.zeros_like(a) for a in arrays], torch.from_numpy(batches)
        for inputs, targets, factor in zip(x[rows], y[rows], factors(len(rows)), strict=True):
            gradients = torch.autograd.grad(loss(layers, inputs, targets), arrays)
            with torch.no_grad():
                torch._foreach_mul_(velocities, MOMENTUM)
                torch._foreach_add_(velocities, gradients)
                torch._foreach_add_(arrays, torch._foreach_sign(velocities), alpha=-rate * factor)
        with torch.no_grad():
            return [loss(layers, *pair).item() for pair in held_out]

    return run


def jax_runner(table):
    """A whole run is one compiled scan."""
    import jax
    import optax

    sets, activate = jax.device_put(sets_of(table.data)), getattr(jax.nn, table.settings.activation)

    def loss(layers, x, y):
        for index, (weights, biases) in enumerate(layers):
            x = (activate(x) if index else x) @ weights + biases
        if y.ndim > 1:
            return ((x - y) ** 2).mean()
        return optax.softmax_cross_entropy_with_integer_labels(x, y).mean()

    @jax.jit
    def train(layers, batches, rates, sets):
        def step(carried, batch):
            (layers, velocities), (rows, rate), (x, y) = carried, batch, sets[0]
            gradients = jax.grad(loss)(layers, x[rows], y[rows])
            velocities = jax.tree.map(lambda v, g: MOMENTUM * v + g, velocities, gradients)
            layers = jax.tree.map(lambda w, v: w - rate * jax.numpy.sign(v), layers, velocities)
            return (layers, velocities), None

        first = layers, jax.tree.map(jax.numpy.zeros_like, layers)
        (layers, _), _ = jax.lax.scan(step, first, (batches, rates))
        return [loss(layers, *pair) for pair in sets[1:]]

    def run(seed, rate):
        layers, batches = start(table, seed)
        return list(map(float, train(layers, batches, float(rate) * factors(len(batches)), sets)))

    return run


def tune(library, index):
    """The mean test loss of the seeds' winners."""
    run = {"torch": torch_runner, "jax": jax_runner}[library](SUITES["quick"].own[index].problem())

    def losses(seed, rate):
        return tuple(np.nan_to_num(run(seed, rate), nan=np.inf))

    region = min(SURVEY, key=lambda rate: losses(SEEDS, rate))
    winners = []
    for seed in range(SEEDS):
        first = region * STEP ** np.random.default_rng([seed, index]).uniform(-1, 1)
        tried, best = {0: losses(seed, first)}, 0
        while missing := {best - 1, best + 1} - tried.keys():
            tried |= {place: losses(seed, first * STEP**place) for place in missing}
            best = min(tried, key=tried.get)
        winners.append(tried[best][1])
    return float(np.mean(winners))


def take_a_core(free):
    """XLA sizes its pool by the cores that it may use, and its threads only slow nets so small."""
    os.sched_setaffinity(0, {free.get()})


if __name__ == "__main__":
    fork = multiprocessing.get_context("fork")  # The peers' quickest start.
    cores, free = os.sched_getaffinity(0), fork.Queue()
    for core in cores:
        free.put(core)
    jobs = [(sys.argv[1], index) for index in range(len(SUITES["quick"].own))]
    with fork.Pool(len(cores), take_a_core, [free]) as pool:
        Path("results.json").write_text(json.dumps({"losses": pool.starmap(tune, jobs, 1)}))
