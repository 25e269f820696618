"""`python -m benchmarks.verdicts`: how often tuned comparisons give false verdicts, and find gaps.

A race is one real `compare(tune=True)` with five seeds. Twins are one rule entered twice, with
default rates that differ by a factor of 1.3 to 100, so any verdict but "no clear difference" is
false. Rivals are two different rules, whose true gap is taken to be its mean over all their races.
"""

import argparse
import functools
import itertools
import math

import numpy as np
from tabulate import tabulate
from tqdm import tqdm

from voptim.data import from_arrays, load
from voptim.lab import Range, compare
from voptim.optim import builtin_optimizers

TWIN_RACES = {
    "the rate": 240,
    "the rate, on the lab's softmax": 30,
    "a list": 40,
    "a range": 40,
    "bounded rates": 40,
    "a target loss": 40,
    "four twins at once": 30,
}
RIVALS = [("adam", "sgd"), ("adam", "lion"), ("adam", "rmsprop"), ("momentum", "adagrad")]
RIVAL_RACES = 15
NETS = [{}, {"hidden": [16]}, {"hidden": [16, 16], "activation": "tanh"}]
SMALL = {"epochs": 3, "batch_size": 32}
SEARCHES = {
    "a list": [("adam", {"beta1": [0.5, 0.9]}), ("sgd", {"momentum": [0, 0.5, 0.9]})],
    "a range": [
        ("adam", {"epsilon": Range(1e-9, 1e-2)}),
        ("sgd", {"momentum": Range(0, 0.95, log=False)}),
    ],
    "bounded rates": [
        ("adam", {"learning_rate": Range(1e-4, 1)}),
        ("sgd", {"learning_rate": Range(1e-3, 10), "momentum": [0, 0.9]}),
    ],
}


@functools.cache
def small_sets():
    """Digits at 7×7, classes from a random teacher net, and an ill-conditioned regression."""
    rng, sample = np.random.default_rng(0), load("mnist-sample", scale=False)
    digits = sample.x_train[:2000].reshape(-1, 7, 4, 7, 4).mean(axis=(2, 4)).reshape(-1, 49)
    x = rng.normal(size=(2000, 12))
    classes = (np.tanh(x @ rng.normal(size=(12, 16))) @ rng.normal(size=(16, 4))).argmax(axis=1)
    values = np.sin(x[:, 0]) + x[:, 1:].sum(axis=1) / 3 + rng.normal(0, 0.3, len(x))
    mixed = x @ (np.geomspace(1, 0.03, 12)[:, None] * rng.normal(size=(12, 12)))
    pairs = {
        "digits": (digits, sample.y_train[:2000]),
        "teacher": (x, classes),
        "regression": (mixed, values),
    }
    return [from_arrays(*pair, validation=0.3, name=name) for name, pair in pairs.items()]


def race(data, optimizers, number, **settings):
    seed = 100 * number  # So that no two races share a seed.
    return compare(data, optimizers, tune=True, seed=seed, workers=1, progress=False, **settings)


def twins(rule, rng, count=2):
    cls = builtin_optimizers()[rule]
    factors = (1.3 * (100 / 1.3) ** rng.random(count - 1)) ** rng.choice([-1, 1], count - 1)
    rates = cls.defaults()["learning_rate"] * np.array([1, *factors])
    return {f"twin {i}": functools.partial(cls, learning_rate=r) for i, r in enumerate(rates)}


def twin_race(kind, number):
    rng = np.random.default_rng([number, 7])
    data, settings = small_sets()[rng.integers(3)], NETS[rng.integers(3)] | SMALL
    rule = rng.choice(sorted(builtin_optimizers()))
    if kind == "the rate, on the lab's softmax":
        data, settings = "mnist-sample", {"epochs": 3}
        rule = rng.choice(["sgd", "momentum", "rmsprop", "adam"])
    elif kind == "a target loss":
        untuned = compare(data, "adam", learning_rate=0.01, progress=False, **settings)
        settings["target_loss"] = untuned.summary()[0]["train_loss"]
    elif kind in SEARCHES:
        rule, settings["space"] = SEARCHES[kind][rng.integers(2)]
    count = 4 if kind == "four twins at once" else 2
    return race(data, twins(rule, rng, count), number, **settings)


def false_verdicts(kind, numbers):
    false, runs = 0, []
    for number in numbers:
        results = twin_race(kind, number)
        rows = results.summary()
        false += any(row["verdict"] != "no clear difference" for row in rows[1:])
        runs.append(len(results.trials + results.runs + results.baselines) / len(rows))
    return {"Searched": kind, "Races": len(runs), "False": false, "Runs each": np.mean(runs)}


def power(rivals, data, numbers):
    gaps, beaten = [], []
    for number in numbers:
        rows = race(data, rivals, number, **NETS[1], **SMALL).summary()
        losses = {row["optimizer"]: row["test_loss"] for row in rows}
        gaps.append(math.log(losses[rivals[1]] / losses[rivals[0]]))
        beaten += [row["optimizer"] for row in rows if row["verdict"] == "clearly worse"]
    better, worse = rivals if np.mean(gaps) > 0 else reversed(rivals)
    return {
        "Rivals": f"{better} over {worse}, {data.name}",
        "Gap, %": 100 * math.expm1(abs(np.mean(gaps))),
        "Races": len(gaps),
        "Found": beaten.count(worse),
        "Reversed": beaten.count(better),
    }


def show(rows):
    print(tabulate(rows, "keys", "github", floatfmt=".1f"), end="\n\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1, help="of the races to run; default: 1")
    share, numbers = parser.parse_args().share, itertools.count()

    def take(count):
        return tqdm([next(numbers) for _ in range(math.ceil(share * count))], leave=False)

    show([false_verdicts(kind, take(count)) for kind, count in TWIN_RACES.items()])
    rows = [power(pair, data, take(RIVAL_RACES)) for pair in RIVALS for data in small_sets()]
    show(sorted(rows, key=lambda row: row["Gap, %"]))
