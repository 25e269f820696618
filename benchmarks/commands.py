"""Whole commands, from the start of the process to its end."""

import json
import math
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import fmean, geometric_mean

from .harness import Row

VOPTIM = [str(Path(sys.executable).with_name("voptim"))]
SCRIPTS = [sys.executable, str(Path(__file__).with_name("scripts.py"))]
RATES = "0.0001,0.0003,0.001,0.003,0.01,0.03,0.1,0.3"
# Our compiled code comes from a cache on the disk, so JAX's does too.
JAX_CACHE = {
    "JAX_COMPILATION_CACHE_DIR": str(Path(tempfile.gettempdir(), "voptim-benchmarks-jax")),
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
}


class Command:
    """Runs in a new folder each time. `outcome` is the mean of the final losses."""

    def __init__(self, words, cold=False):
        self.words, self.cold = list(map(str, words)), cold
        self.megabytes, self.outcome = 0, None

    def __call__(self):
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
            environment = (
                os.environ | JAX_CACHE | ({"NUMBA_CACHE_DIR": folder} if self.cold else {})
            )
            process = subprocess.Popen(
                self.words, cwd=folder, env=environment, stdout=log, stderr=log
            )
            _, process.returncode, usage = os.wait4(process.pid, 0)
            if process.returncode:
                log.seek(0)
                raise RuntimeError(log.read().decode())
            self.megabytes = max(self.megabytes, usage.ru_maxrss * 1024 / 1e6)
            for path in Path(folder).glob("**/results.json"):
                self.outcome = _mean_loss(json.loads(path.read_text()))


def _mean_loss(results):
    """Of the lab's runs, of each optimizer's best trial, or of a suite's winners."""
    if board := results.get("leaderboard"):
        label = results["config"]["optimizers"][0]
        winners = [each["entries"][label]["seeds"] for each in board.values()]
        return geometric_mean(fmean(each["loss"] for each in seeds) for seeds in winners)
    if "losses" in results:
        return geometric_mean(results["losses"])
    best = {}
    for run in results.get("trials") or results["runs"]:
        losses = run["history"].get("validation_loss", run["history"].get("train_loss"))
        if losses and math.isfinite(losses[-1]):
            best[run["optimizer"]] = min(losses[-1], best.get(run["optimizer"], math.inf))
    return sum(best.values()) / len(best)


def prepare(words, epochs=None, cold=False, warm=True):
    """Warm the caches. `epochs` is the last word, if any, and one is enough for that."""
    if warm and not cold:
        Command(words + [1] * bool(epochs))()
    return Command(words + [epochs] * bool(epochs), cold), None


def race(title, commands, epochs, target, rounds, tolerance=0.02):
    contenders = {name: partial(prepare, words, epochs) for name, words in commands.items()}
    return Row(title, contenders, target, tolerance, rounds)


def lab(data, batch, target, rounds):
    ours = [*VOPTIM, "compare", "--data", data, "--batch-size", batch, "--epochs"]
    commands = {"voptim": ours, "NumPy": [*SCRIPTS, "lab", data, batch]}
    return race(f"the lab on {data}", commands, 20, target, rounds)


def alone(title, words, target, rounds=3, cold=False):
    return Row(title, {"voptim": partial(prepare, words, cold=cold)}, target, rounds=rounds)


def rows():
    return [
        lab("mnist", 64, "3×", rounds=2),
        lab("cifar10", 128, "", rounds=1),
        alone("voptim --help", [*VOPTIM, "--help"], "0.3 s"),
        alone("import voptim.optim", [sys.executable, "-c", "import voptim.optim"], "0.7 s"),
        alone("voptim compare", [*VOPTIM, "compare"], "4 s"),
        alone("voptim compare, first run", [*VOPTIM, "compare"], "15 s", rounds=1, cold=True),
        alone("voptim check adam", [*VOPTIM, "check", "adam"], "10 s"),
    ]


def tuning(hidden, epochs, target):
    """Both search, then rerun each winner and each default. We also write the report."""
    ours = [*VOPTIM, "compare", "--data=mnist", "--tune", "--seeds=1"]
    ours += [f"--search=learning_rate={RATES}", *[f"--hidden={n}" for n in hidden], "--epochs"]
    commands = {"voptim": ours, "JAX": [*SCRIPTS, "jax", RATES, hidden]}
    net = "-".join(map(str, [784, *hidden, 10]))
    # Each draws its own first weights, which matter more with a hidden layer.
    title = f"{net}: 4 optimizers × 8 rates × {epochs} epochs"
    return race(title, commands, epochs, target, 3, 0.15 if hidden else 0.03)


def tuning_rows():
    return [tuning([], 5, ""), tuning([64], 3, "2×")]


def suite_rows():
    """Signum on the quick suite. We also time AdamW beside it, and write the report."""
    rule = Path(__file__).parents[1] / "examples" / "custom_optimizer.py"
    ours = [*VOPTIM, "compare", "--suite=quick", "--optimizers"]
    peers = [sys.executable, Path(__file__).with_name("suite_peers.py")]
    contenders = {
        "voptim": partial(prepare, [*ours, f"{rule}:TFastSignum"]),
        "unfused": partial(prepare, [*ours, f"{rule}:TSignum"], warm=False),
        "torch": partial(prepare, [*peers, "torch"], warm=False),
        "JAX": partial(prepare, [*peers, "jax"]),
    }
    return [Row("the quick suite", contenders, "2×", 0.05, rounds=3, bystanders=("unfused",))]
