"""What a user would write without voptim: the lab in NumPy, and a rate search in JAX."""

import itertools
import json
import sys
from pathlib import Path

import numpy as np

from voptim.data import load

NAMES = ("sgd", "momentum", "rmsprop", "adam")
SEARCH_BATCH = 64


def numpy_step(name, w, g, m, v, t, rate=1e-3):
    if name in ("rmsprop", "adam"):
        v += (0.1 if name == "rmsprop" else 0.001) * (g * g - v)
    if name == "sgd":
        w -= rate * g
    elif name == "momentum":
        m[:] = 0.9 * m - rate * g
        w += m
    elif name == "rmsprop":
        w -= rate * g / np.sqrt(v + 1e-7)
    else:
        m += 0.1 * (g - m)
        w -= rate * (1 - 0.999**t) ** 0.5 / (1 - 0.9**t) * m / (np.sqrt(v) + 1e-7)


def softmax(z):
    odds = np.exp(z - z.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)


def lab(name, batch, epochs):
    from matplotlib.figure import Figure

    data, batch, runs = load(name, progress=False), int(batch), []
    x, y = data.x_train, data.y_train
    for optimizer in NAMES:
        rng, t = np.random.default_rng(0), 0
        w, b = arrays = 0.01 * rng.standard_normal((x.shape[1], 10), "f"), np.zeros(10, "f")
        moments = [(np.zeros_like(a), np.zeros_like(a)) for a in arrays]
        history = {"train_loss": [], "test_accuracy": []}
        for _ in range(int(epochs)):
            for rows in np.split(rng.permutation(len(x)), range(batch, len(x), batch)):
                inputs, t = x[rows], t + 1
                delta = softmax(inputs @ w + b)
                delta[np.arange(len(rows)), y[rows]] -= 1
                delta /= len(rows)
                for array, g, state in zip(
                    arrays, (inputs.T @ delta, delta.sum(0)), moments, strict=True
                ):
                    numpy_step(optimizer, array, g, *state, t)
            chances = softmax(x @ w + b)[np.arange(len(y)), y]
            history["train_loss"].append(-np.log(chances).mean().item())
            history["test_accuracy"].append(np.mean((data.x_test @ w + b).argmax(1) == data.y_test))
        runs.append({"optimizer": optimizer, "history": history})
    for key in runs[0]["history"]:
        axes = Figure().subplots()
        for run in runs:
            axes.plot(run["history"][key], label=run["optimizer"])
        axes.legend()
        axes.figure.savefig(f"{key}.png")
    return runs


def trial(name, loss):
    return {"optimizer": name, "history": {"validation_loss": [float(loss)]}}


def jax_search(rates, hidden, epochs):
    """All rates at once under vmap, on shared batches, with each epoch under scan."""
    import jax
    import optax

    data, widths = load("mnist", validation=0.1, progress=False), [784, *json.loads(hidden), 10]
    x, y, x_held, y_held, x_test, y_test = jax.device_put(
        [getattr(data, f"{a}_{part}") for part in ("train", "validation", "test") for a in "xy"]
    )
    rates, rng = np.array(rates.split(","), np.float32), np.random.default_rng(0)
    rules = [optax.sgd(1), optax.sgd(1, 0.9), optax.rmsprop(1, eps=1e-7), optax.adam(1)]

    def loss(arrays, x, y):
        for index, (weights, biases) in enumerate(arrays):
            x = (jax.nn.relu(x) if index else x) @ weights + biases
        return optax.softmax_cross_entropy_with_integer_labels(x, y).mean()

    def layer(m, n):
        spread = (2 / m) ** 0.5 if len(widths) > 2 else 0.01
        return spread * rng.standard_normal((m, n), "f"), np.zeros(n, "f")

    def search(rule, rates, is_final=False):
        def epoch(carried, rate, x, y, batches):
            def step(carried, rows):
                arrays, state = carried
                updates, state = rule.update(jax.grad(loss)(arrays, x[rows], y[rows]), state)
                return (jax.tree.map(lambda w, u: w + rate * u, arrays, updates), state), None

            return jax.lax.scan(step, carried, batches)[0]

        epoch = jax.jit(jax.vmap(epoch, (0, 0, None, None, None)), donate_argnums=0)
        arrays = [layer(m, n) for m, n in itertools.pairwise(widths)]
        carried = jax.tree.map(lambda a: np.stack([a] * len(rates)), (arrays, rule.init(arrays)))
        for _ in range(int(epochs)):
            order = rng.permutation(len(x))[: len(x) - len(x) % SEARCH_BATCH]
            carried = epoch(carried, rates, x, y, order.reshape(-1, SEARCH_BATCH))
            losses = score(carried[0], x_held, y_held)
            for pair in [(x, y), (x_test, y_test)] * is_final:
                score(carried[0], *pair).block_until_ready()
        return np.asarray(losses)

    score = jax.jit(jax.vmap(loss, (0, None, None)))
    trials = []
    for name, rule in zip(NAMES, rules, strict=True):
        losses = search(rule, rates)
        search(rule, np.unique(np.float32([0.001, rates[np.nanargmin(losses)]])), is_final=True)
        trials += [trial(name, each) for each in losses]
    return trials


if __name__ == "__main__":
    script = {"lab": lab, "jax": jax_search}[sys.argv[1]]
    Path("results.json").write_text(json.dumps({"runs": script(*sys.argv[2:])}))
