"""Whole commands, from the start of the process to its end."""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from .harness import Row

VOPTIM = [str(Path(sys.executable).with_name("voptim"))]
SCRIPTS = [sys.executable, str(Path(__file__).with_name("scripts.py"))]
RATES = "0.0001,0.0003,0.001,0.003,0.01,0.03,0.1,0.3"


class Command:
    """Runs in a new folder each time. `outcome` is the mean of the final training losses."""

    def __init__(self, words, cold=False, one_core=False):
        self.words, self.cold, self.one_core = words, cold, one_core
        self.megabytes, self.outcome = 0, None

    def __call__(self):
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
            environment = os.environ | ({"NUMBA_CACHE_DIR": folder} if self.cold else {})
            pin = ["taskset", "-c", "0"] * self.one_core
            process = subprocess.Popen(
                pin + self.words, cwd=folder, env=environment, stdout=log, stderr=log
            )
            _, process.returncode, usage = os.wait4(process.pid, 0)
            if process.returncode:
                log.seek(0)
                raise RuntimeError(log.read().decode())
            self.megabytes = max(self.megabytes, usage.ru_maxrss * 1024 / 1e6)
            for path in Path(folder).glob("**/results.json"):
                self.outcome = _mean_loss(json.loads(path.read_text()))


def _mean_loss(results):
    """Of the lab's runs, or of each optimizer's best trial."""
    best = {}
    for run in results.get("trials") or results["runs"]:
        loss = run["history"].get("validation_loss", run["history"].get("train_loss"))[-1]
        best[run["optimizer"]] = min(loss, best.get(run["optimizer"], loss))
    return sum(best.values()) / len(best)


def prepare(words, **how):
    command = Command(words, **how)
    command()
    return command, command.outcome


def lab(data, batch, target):
    ours = [*VOPTIM, "compare", "--data", data, "--batch-size", str(batch)]
    plain = [*SCRIPTS, "lab", data, str(batch)]
    contenders = {"voptim": partial(prepare, ours), "NumPy": partial(prepare, plain)}
    return Row(f"the lab on {data}", contenders, target, rounds=3)


def alone(title, words, target, **how):
    return Row(title, {"voptim": partial(prepare, words, **how)}, target, rounds=3)


def rows():
    return [
        lab("mnist", 64, "4×"),
        lab("cifar10", 128, "4×; 1,200 MB"),
        alone("voptim --help", [*VOPTIM, "--help"], "0.3 s"),
        alone("import voptim.optim", [sys.executable, "-c", "import voptim.optim"], "0.7 s"),
        alone("voptim compare", [*VOPTIM, "compare"], "4 s"),
        alone("voptim compare, first run", [*VOPTIM, "compare"], "20 s", cold=True),
        alone("voptim check adam", [*VOPTIM, "check", "adam"], "10 s"),
    ]


def tuning_rows():
    """All search, then rerun each winner and each default. We also write the report."""
    ours = [*VOPTIM, "compare", "--data=mnist", "--epochs=5", "--tune", "--seeds=1"]
    ours.append(f"--search=learning_rate={RATES}")
    commands = {
        "voptim": ours,
        "torch": [*SCRIPTS, "torch", RATES],
        "JAX": [*SCRIPTS, "jax", RATES],
    }
    peers = {name: partial(prepare, words) for name, words in commands.items()}
    one = partial(prepare, [*ours, "--workers=1"], one_core=True)
    return [
        Row("4 optimizers × 8 rates × 5 epochs", peers, "2× torch; 1× JAX", 0.03, 3),
        Row(
            "the same, by workers", {"voptim": peers["voptim"], "one-worker": one}, "1.7×", 0.03, 3
        ),
    ]
