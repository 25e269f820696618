"""`python -m benchmarks.survey [NAME ...]`: check every optimizer of three other libraries.

Each runs in a process of its own, and its verdicts are kept in `--out`, so a second call runs only
the checks that are missing.
"""

import argparse
import collections
import functools
import inspect
import json
import multiprocessing
import resource
import sys
import time
import warnings
from importlib.metadata import version
from pathlib import Path

import numpy as np
import optax
import pytorch_optimizer
import torch
from tabulate import tabulate

from voptim.lab import check_optimizer
from voptim.lab.checker.checking import CHECKS
from voptim.nets import DeepNet, train
from voptim.optim import from_optax, from_torch

LIBRARIES = ("torch", "optax", "jax", "pytorch-optimizer")
CPU_SECONDS = 60
# For the arguments that have no default.
REQUIRED = {
    "base_optimizer": torch.optim.SGD,
    "num_iterations": 100_000,
    "num_data": 1000,
    "l2_norm_clip": 1.0,
    "noise_multiplier": 0.1,
}
# With its defaults, one step of L-BFGS is twenty, each through a history of a hundred.
CHEAPER = {"max_iter": 2, "history_size": 3}


def torch_classes():
    for module in (torch.optim, pytorch_optimizer):
        for name, cls in sorted(vars(module).items()):
            is_optimizer = isinstance(cls, type) and issubclass(cls, torch.optim.Optimizer)
            if is_optimizer and cls.__module__.startswith(module.__name__) and name != "Optimizer":
                yield f"{module.__name__}.{name}", cls


def optax_factories():
    """Those with a rate. The rest are parts of optimizers, or wrap one."""
    for module in (optax, optax.contrib):
        for name, factory in sorted(vars(module).items()):
            if inspect.isfunction(factory) or isinstance(factory, functools.partial):
                first = next(iter(inspect.signature(factory).parameters), "")
                if first.endswith("learning_rate") and not name.startswith(("_", "scale_by")):
                    yield f"{module.__name__}.{name}", factory


def completed(cls):
    """A class that wraps an optimizer gets SGD, and one that needs `use_muon` gets such groups."""
    first = next(iter(inspect.signature(cls).parameters))
    if first == "optimizer":

        def make(params, lr=0.01, **options):
            return cls(torch.optim.SGD(params, lr=lr, momentum=0.9), **options)

    elif ".muon." in cls.__module__:

        def make(params, **options):
            groups = [([p for p in params if (p.ndim > 1) == use], use) for use in (True, False)]
            return cls([{"params": ps, "use_muon": use} for ps, use in groups if ps], **options)

    else:
        return cls
    own = [p for p in inspect.signature(make).parameters.values() if p.name != "options"]
    rest = list(inspect.signature(cls).parameters.values())[1:]
    make.__signature__, make.__name__ = inspect.Signature(own + rest), cls.__name__
    return make


def verdicts(source, checks):
    """Check -> what is wrong, or None."""
    cls = from_torch(completed(source)) if isinstance(source, type) else from_optax(source)
    options = {n: v for n, v in REQUIRED.items() if n in cls.defaults() and not hasattr(cls, n)}
    options |= {name: value for name, value in CHEAPER.items() if name in cls.defaults()}
    report = check_optimizer(cls, only=checks, **options)
    return dict.fromkeys(["runs", *checks]) | {each.name: each.detail for each in report.failures}


def saved(path):
    return json.loads(path.read_text()) if path.exists() else {}


def check(source, checks, path):
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    warnings.simplefilter("ignore")
    try:
        found = verdicts(source, checks)
    except (TypeError, ValueError) as error:
        found = {"runs": str(error)}
    path.write_text(json.dumps(saved(path) | found, indent=1))
    print(f"{path.stem}: {time.process_time():.1f} s", file=sys.stderr)


def run(source, checks, path):
    fork = multiprocessing.get_context("fork")
    process = fork.Process(target=check, args=(source, checks, path))
    process.start()
    process.join(20 * CPU_SECONDS)
    process.kill()
    if process.exitcode != 0:
        print(f"{path.stem}: its process ended with status {process.exitcode}", file=sys.stderr)


def summary(results):
    counts = collections.defaultdict(collections.Counter)
    for name, found in results.items():
        failures = {check: detail for check, detail in found.items() if detail}
        outcome = "do not run" if "runs" in failures else "fail a check" if failures else "pass"
        counts[name.partition(".")[0]].update(["optimizers", outcome if found else "unfinished"])
        for check, detail in failures.items():
            print(f"{name}, {check}: {detail}")
    print(tabulate([{"library": name, **own} for name, own in counts.items()], "keys", "github"))
    print(", ".join(f"{name} {version(name)}" for name in LIBRARIES))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="as torch.optim.Adam; default: all")
    parser.add_argument("--checks", nargs="+", default=[*CHECKS["Contract"], *CHECKS["Behaviour"]])
    parser.add_argument("--again", action="store_true", help="ignore the saved verdicts")
    parser.add_argument("--out", type=Path, default=Path("results/survey"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    # Load what the processes share. JAX must not compute before a fork.
    from_optax(optax.sgd)
    for dtype in ("float32", "float64"):
        net = DeepNet([32, 32, 1], activation="identity", loss="mse", dtype=dtype)
        train(net, from_torch(torch.optim.SGD)(net), np.eye(32), np.ones((32, 1)), epochs=1)
    sources = dict([*torch_classes(), *optax_factories()])
    paths = {name: arguments.out / f"{name}.json" for name in arguments.names or sources}
    for name, path in paths.items():
        known = {} if arguments.again else saved(path)
        missing = [check for check in arguments.checks if check not in known]
        if missing and not known.get("runs"):
            run(sources[name], missing, path)
    summary({name: saved(path) for name, path in paths.items()})
