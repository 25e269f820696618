"""`python -m benchmarks.survey [NAME ...]`: check every optimizer of three other libraries.

Each runs in a process of its own, and its verdicts are kept in `--out`, so a second call runs only
those that are missing, or named.
"""

import argparse
import collections
import functools
import inspect
import json
import multiprocessing
import resource
import time
import warnings
from importlib.metadata import version
from pathlib import Path

import optax
import pytorch_optimizer
import torch
from tabulate import tabulate

from voptim.lab import check_optimizer
from voptim.optim import from_optax, from_torch

LIBRARIES = ("torch", "optax", "jax", "pytorch-optimizer")
CPU_SECONDS = 150
# For the arguments that have no default.
REQUIRED = {
    "base_optimizer": torch.optim.SGD,
    "num_iterations": 100_000,
    "num_data": 1000,
    "l2_norm_clip": 1.0,
    "noise_multiplier": 0.1,
}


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
                if first.endswith("learning_rate") and not name.startswith("scale_by"):
                    yield f"{module.__name__}.{name}", factory


def completed(cls):
    """A class that wraps an optimizer gets SGD, and one that needs `use_muon` gets such groups."""
    first = next(iter(inspect.signature(cls).parameters))
    if first == "optimizer":

        def make(params, lr=0.01, **options):
            return cls(torch.optim.SGD(params, lr=lr, momentum=0.9), **options)

    elif any("`use_muon` must be set" in inspect.getsource(base) for base in cls.__mro__[:-1]):

        def make(params, **options):
            groups = [([p for p in params if (p.ndim > 1) == use], use) for use in (True, False)]
            return cls([{"params": ps, "use_muon": use} for ps, use in groups if ps], **options)

    else:
        return cls
    own = [p for p in inspect.signature(make).parameters.values() if p.name != "options"]
    rest = list(inspect.signature(cls).parameters.values())[1:]
    make.__signature__, make.__name__ = inspect.Signature(own + rest), cls.__name__
    return make


def verdicts(source):
    cls = from_torch(completed(source)) if isinstance(source, type) else from_optax(source)
    options = {n: v for n, v in REQUIRED.items() if n in cls.defaults() and not hasattr(cls, n)}
    report = check_optimizer(cls, **options)
    return {each.name: each.detail for each in report.failures}


def check(source, path):
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    warnings.simplefilter("ignore")
    try:
        failures = verdicts(source)
    except (TypeError, ValueError) as error:
        failures = {"runs": str(error)}
    path.write_text(json.dumps({"failures": failures, "seconds": time.process_time()}, indent=1))


def run(source, path):
    path.unlink(missing_ok=True)
    process = multiprocessing.get_context("fork").Process(target=check, args=(source, path))
    process.start()
    process.join(20 * CPU_SECONDS)
    process.kill()
    if not path.exists():
        failures = {"runs": f"its process ended with status {process.exitcode}"}
        path.write_text(json.dumps({"failures": failures, "seconds": None}))


def summary(results):
    counts = collections.defaultdict(collections.Counter)
    for name, failures in results.items():
        outcome = "do not run" if "runs" in failures else "fail a check" if failures else "pass"
        counts[name.partition(".")[0]].update(["optimizers", outcome])
        for check_name, detail in failures.items():
            print(f"{name}, {check_name}: {detail}")
    print(tabulate([{"library": name, **own} for name, own in counts.items()], "keys", "github"))
    print(", ".join(f"{name} {version(name)}" for name in LIBRARIES))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run these again, as torch.optim.Adam")
    parser.add_argument("--out", type=Path, default=Path("results/survey"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    check_optimizer(torch.optim.SGD, horizon=80)  # Loads all that the processes will share.
    sources = dict([*torch_classes(), *optax_factories()])
    paths = {name: arguments.out / f"{name}.json" for name in arguments.names or sources}
    for name, path in paths.items():
        if arguments.names or not path.exists():
            run(sources[name], path)
    summary({name: json.loads(path.read_text())["failures"] for name, path in paths.items()})
