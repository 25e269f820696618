"""Write files.zip. Run this with the Python of an installed release 0.1.0 (commit cc90100).

The tests import it too, so that they ask for the same runs.
"""

import contextlib
import json
import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from voptim.lab import compare, fit
from voptim.nets import Callback, DeepNet, train
from voptim.optim import TSGD, builtin_optimizers, schedules

ARCHIVE = Path(__file__).with_name("files.zip")
X = np.random.default_rng(0).uniform(0, 3, (120, 3)).round(3)
Y = (X[:, 0] + X[:, 1] / 2).astype(int) % 3
SHARED = {"target": "kind", "batch_size": 16, "progress": False}
FIT = SHARED | {"hidden": [4], "learning_rate": 0.05, "patience": 9, "schedule": "plateau"}

trained = partial(fit, "pets.csv", "adam", **FIT)
tuned = partial(
    compare, "pets.csv", "sgd,adam", tune=True, budget=3, seeds=2, epochs=2, workers=1, **SHARED
)
plain = partial(compare, "pets.csv", "sgd,adam", schedule="step:every=1", **SHARED)


class THalf(TSGD):
    factor = 0.5

    def UpdateWeights(self, weights, gradients, state):
        weights -= self.factor * self.rate * gradients


own_race = partial(compare, "pets.csv", ["sgd", THalf], epochs=2, **SHARED)
own_fit = partial(fit, "pets.csv", THalf, epochs=2, **FIT)


class StopMidEpoch(Callback):
    def on_step(self, run):
        if run.optimizer.global_step == 12:
            run.stop()


def run_optimizer(name, **more):
    """The weights after three epochs of eight steps."""
    net = DeepNet([3, 4, 3], "tanh", dropout=0.1, seed=1)
    optimizer = builtin_optimizers()[name](net, schedule=schedules.Cosine(40))
    train(net, optimizer, X, Y, epochs=3, batch_size=16, **more)
    return np.concatenate([array.ravel() for array in net.parameters.values()]).tolist()


def write_table():
    kinds, coats = np.array(["cat", "dog", "hen"])[Y], np.where(X[:, 2] > 1, "long", "short")
    rows = [f"{a},{b},{c},{k}\n" for (a, b, _), c, k in zip(X, coats, kinds, strict=True)]
    Path("pets.csv").write_text("a,b,coat,kind\n" + "".join(rows))


def write_all():
    write_table()
    for name in builtin_optimizers():
        run_optimizer(name, checkpoint=f"checkpoints/{name}.npz", callbacks=[StopMidEpoch()])
    columns = trained(epochs=3, out="trained").columns("pets.csv")
    tuned(out="tuned")
    plain(epochs=2, out="plain")
    own_race(out="own_race")
    own_fit(out="own_fit")
    expected = {
        "weights": {name: run_optimizer(name) for name in builtin_optimizers()},
        "predictions": {name: values.tolist() for name, values in columns.items()},
        "trained_longer": trained(epochs=5).results.runs[0]["history"]["train_loss"],
        "plain_longer": [run["history"]["train_loss"] for run in plain(epochs=3).runs],
    }
    Path("expected.json").write_text(json.dumps(expected))
    for drawn in [*Path().glob("*/*.png"), *Path().glob("*/report.html")]:
        drawn.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_all()
        shutil.make_archive(str(ARCHIVE.with_suffix("")), "zip")
