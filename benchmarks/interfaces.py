"""`python -m benchmarks.interfaces [TEXT]`: each public call and command, on two sizes of input.

There are no peers here. It shows up a call that costs more than its job, or grows faster.
"""

import contextlib
import io
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy import optimize
from tabulate import tabulate

from voptim import data, lab, nets, optim
from voptim.optim import TAdam, schedules

from .commands import VOPTIM
from .harness import duration

ROWS = (700, 300_000)
FEATURES = 37
WIDTHS = ([FEATURES, 11, 3], [FEATURES, 1500, 1300, 3])  # 454 and 2 million parameters.
BATCH = 900
UNKNOWNS = (7, 700_000)
RACES = ({"optimizers": "sgd,adam"}, {"optimizers": "all", "seeds": 7})
rng = np.random.default_rng(0)


def examples(rows):
    x = rng.standard_normal((rows, FEATURES), np.float32)
    return x, x[:, :3].argmax(axis=1)


def table(rows):
    """Numbers with gaps, a text column, dates and labels."""
    x, y = examples(rows)
    frame = pd.DataFrame(x.round(3)).add_prefix("x")
    frame.loc[::9, "x5"] = np.nan
    frame["site"] = rng.choice([f"site {letter}" for letter in "abcdefghijk"], rows)
    frame["day"] = np.datetime64("2020-01-01") + rng.integers(900, size=rows)
    return frame.assign(label=np.array(["low", "middle", "high"])[y])


def command(*words):
    return partial(subprocess.run, [*VOPTIM, *words], check=True, capture_output=True)


def on_rows(rows):
    (x, y), frame, path = examples(rows), table(rows), f"{rows}.csv"
    frame.to_csv(path, index=False)
    frame.to_parquet(f"{rows}.parquet")
    np.savez(f"{rows}.npz", x=x, y=y)
    features, loaded, net = frame.drop(columns="label"), data.load(path), nets.DeepNet(WIDTHS[0])
    model = lab.fit(path, epochs=1, out=f"model-{rows}", progress=False)
    columns = model.columns(features)
    return {
        "load, CSV": lambda: data.load(path),
        "load, Parquet": lambda: data.load(f"{rows}.parquet"),
        "load, npz": lambda: data.load(f"{rows}.npz"),
        "from_arrays": lambda: data.from_arrays(x, y),
        "from_arrays, a DataFrame": lambda: data.from_arrays(features, frame["label"]),
        "split_indices": lambda: data.split_indices(y, 0.2, seed=0),
        "linear_problem": lambda: data.linear_problem(rows=rows, features=FEATURES),
        "Dataset.fingerprint": lambda: loaded.fingerprint,
        "Preprocessing.read": lambda: loaded.preprocessing.read(path),
        "Preprocessing.transform": lambda: loaded.preprocessing.transform(features),
        "write_predictions": lambda: data.write_predictions(io.StringIO(), columns),
        "DeepNet.forward": lambda: net.forward(x),
        "DeepNet.predict": lambda: net.predict(x),
        "DeepNet.probabilities": lambda: net.probabilities(x),
        "DeepNet.evaluate": lambda: net.evaluate(x, y),
        "train, an epoch": lambda: nets.train(net, TAdam(net), x, y),
        "train, with class weights": lambda: nets.train(
            net, TAdam(net), x, y, class_weights="balanced"
        ),
        "fit, to convergence": lambda: lab.fit(loaded, progress=False),
        "Model.predict": lambda: model.predict(features),
        "predict": lambda: lab.predict(f"model-{rows}", path),
        "compare": lambda: lab.compare(loaded, epochs=2, progress=False),
        "voptim train": command("train", "--data", path),
        "voptim predict": command("predict", f"model-{rows}", path),
        "voptim compare": command("compare", "--data", path, "--epochs=2"),
    }


def on_parameters(widths):
    net, (x, y) = nets.DeepNet(widths), examples(BATCH)
    optimizer, averaged = TAdam(net), optim.Averaged(TAdam)(net)
    net.backward(x, y)
    averaged.Step()
    state, path = optimizer.state_dict(), f"net-{len(widths)}.npz"
    nets.save_net(path, net)

    def with_checkpoint():
        with tempfile.TemporaryDirectory(dir=".") as folder:
            nets.train(net, optimizer, x[:64], y[:64], checkpoint=folder)

    def swap():
        averaged.use_evaluation_weights()
        averaged.use_training_weights()

    return {
        "DeepNet()": lambda: nets.DeepNet(widths),
        "DeepNet.backward": lambda: net.backward(x, y),
        "TAdam()": lambda: TAdam(net),
        "TAdam() and its first step": lambda: TAdam(net).Step(),
        "Step": optimizer.Step,
        "Step, with a new rate": lambda: (
            setattr(optimizer, "learning_rate", rng.random() / 1e4),
            optimizer.Step(),
        ),
        "state_dict": optimizer.state_dict,
        "load_state_dict": lambda: optimizer.load_state_dict(state),
        "evaluation weights, and back": swap,
        "save_net": lambda: nets.save_net(path, net),
        "load_net": lambda: nets.load_net(path),
        "train, a step and a checkpoint": with_checkpoint,
    }


def on_unknowns(count):
    curvature, start = np.geomspace(1, 100, count), np.ones(count)

    def bowl(x):
        return curvature @ x**2 / 2, curvature * x

    class Bowl(lab.Problem):
        steps = 100

        def parameters(self, rng):
            return {"w": start}

        def loss_and_gradients(self, parameters, rng):
            loss, gradient = bowl(parameters["w"])
            return loss, {"w": gradient}

    scipys = {"jac": True, "method": optim.scipy_method(TAdam), "options": {"maxiter": 100}}
    return {
        "the function itself, 100 times": lambda: [bowl(start)[0] for _ in range(100)],
        "minimize, 100 steps": lambda: optim.minimize(bowl, start, jac=True, maxiter=100),
        "minimize, with bounds": lambda: optim.minimize(
            bowl, start, jac=True, maxiter=100, bounds=(0.95, None)
        ),
        "scipy_method": lambda: optimize.minimize(bowl, start, **scipys),
        "compare, a Problem": lambda: lab.compare(Bowl(), "adam", progress=False),
    }


def on_results(race):
    small, folder = data.from_arrays(*examples(ROWS[0])), f"race-{race['optimizers']}"
    results = lab.compare(small, **race, epochs=20, workers=1, out=folder, progress=False)
    return {
        "Results.load": lambda: lab.Results.load(folder),
        "Results.summary": results.summary,
        "print(results)": lambda: str(results),
        "Results.save": lambda: results.save(f"{folder}-again"),
        "compare, resumed with nothing to do": lambda: lab.compare(
            small, **race, epochs=20, workers=1, out=folder, resume=True, progress=False
        ),
        "plot_paths": lambda: lab.plot_paths(race["optimizers"]).savefig(io.BytesIO()),
        "voptim report": command("report", folder),
    }


def on_rules(name):
    cls = optim.builtin_optimizers()[name]
    return {
        "check_optimizer": lambda: lab.check_optimizer(cls),
        "voptim check": command("check", name),
        "voptim list": command("list"),
    }


def on_steps(steps):
    (x, y), net = examples(steps), nets.DeepNet(WIDTHS[0])

    def scheduled(schedule):
        return lambda: nets.train(net, TAdam(net, schedule=schedule), x, y, batch_size=1)

    class Watcher(nets.Callback):
        def on_step(self, run):
            pass

    return {
        "train, no schedule": scheduled(None),
        "train, WarmUp and Cosine": scheduled(schedules.WarmUp(50, schedules.Cosine(steps=10**7))),
        "train, CosineRestarts": scheduled(schedules.CosineRestarts(period=70)),
        "train, a function as the schedule": scheduled(lambda step: 1.0),
        "train, with on_step": lambda: nets.train(
            net, TAdam(net), x, y, batch_size=1, callbacks=[Watcher()]
        ),
    }


GROUPS = {
    "700 and 300,000 rows": (on_rows, ROWS),
    "454 and 2 million parameters": (on_parameters, WIDTHS),
    "7 and 700,000 unknowns": (on_unknowns, UNKNOWNS),
    "2 runs, and 217 runs of 31 optimizers": (on_results, RACES),
    "SGD and SOAP": (on_rules, ("sgd", "soap")),
    "300 and 70,000 steps": (on_steps, (300, 70_000)),
}


def seconds(work):
    """The best of two to five calls, so that loading compiled code is left out."""
    times = []
    while len(times) < 2 or (len(times) < 5 and sum(times) < 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for title, (build, sizes) in GROUPS.items():
            if "".join(sys.argv[1:]) in title:
                small, large = ({n: seconds(w) for n, w in build(s).items()} for s in sizes)
                lines = [(name, duration(small[name]), duration(large[name])) for name in small]
                print(tabulate(lines, [title, "Small", "Large"], "github"), end="\n\n", flush=True)
