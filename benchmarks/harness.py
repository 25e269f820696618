"""Time contenders side by side: each in its own process, taking turns."""

import contextlib
import multiprocessing
import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROUNDS = 5
SECONDS_PER_SAMPLE = 0.1
PAUSE = 0.15  # Long enough for the last contender's threads to stop spinning.
OURS, LIMIT = "voptim", "limit"

# These would hold NumPy to older kernels, in the processes that we start.
for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_name, None)

_work = None


@dataclass
class Row:
    """`contenders` maps "library" or "library variant" to a function that sets up the work.

    That function returns (work, outcome). `outcome` is a number that all must agree on, or None.
    Work that is too slow to be done an extra time has an `outcome` of its own after each call.
    """

    title: str
    contenders: dict
    target: str = ""
    tolerance: float | None = 0.02
    rounds: int = ROUNDS
    bystanders: tuple = ()  # Shown, but left out of the speed-up.
    repeats: int = 1  # How many times one call does the work of the title.
    # Filled in by `measure`, for each library's best variant.
    samples: dict = field(default_factory=dict)
    megabytes: dict = field(default_factory=dict)


def peak_megabytes(pid="self"):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def _set_up(prepare):
    global _work
    _work, outcome = prepare()
    return outcome


def _outcome():
    return getattr(_work, "outcome", None)


def _sample():
    """Seconds per call. Quick work is repeated, and its first call is left out as a warm-up."""
    start = time.perf_counter()
    _work()
    if (first := time.perf_counter() - start) > SECONDS_PER_SAMPLE:
        return first
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SECONDS_PER_SAMPLE:
        _work()
        calls += 1
    return elapsed / calls


def _peak():
    return getattr(_work, "megabytes", None) or peak_megabytes()


def measure(row):
    spawn = multiprocessing.get_context("spawn")
    with contextlib.ExitStack() as stack:
        pools = {
            name: stack.enter_context(ProcessPoolExecutor(1, spawn)) for name in row.contenders
        }
        started = {name: pools[name].submit(_set_up, each) for name, each in row.contenders.items()}
        outcomes = {name: future.result() for name, future in started.items()}
        samples = {name: [] for name in pools}
        for _ in range(row.rounds):
            for name, pool in pools.items():
                time.sleep(PAUSE)
                samples[name].append(pool.submit(_sample).result() / row.repeats)
        outcomes = {name: outcomes[name] or pools[name].submit(_outcome).result() for name in pools}
        for name, outcome in outcomes.items():
            if row.tolerance and outcome and not abs(outcome / outcomes[OURS] - 1) <= row.tolerance:
                raise SystemExit(f"{row.title}: {name} did other work than {OURS}: {outcomes}")
        for name in sorted(pools, key=lambda name: statistics.median(samples[name]), reverse=True):
            library = name.split()[0]
            row.samples[library] = samples[name]
            row.megabytes[library] = pools[name].submit(_peak).result()


def duration(seconds):
    unit, name = next(each for each in [(1, "s"), (1e-3, "ms"), (0, "µs")] if seconds >= each[0])
    return f"{seconds / (unit or 1e-6):#.3g}".rstrip(".") + f" {name}"


def summary(row):
    """One line of the table. Ratios are the medians of each round's ratio."""
    medians = {name: statistics.median(samples) for name, samples in row.samples.items()}

    def ratio(slow, fast):
        pairs = zip(row.samples[slow], row.samples[fast], strict=True)
        return statistics.median(a / b for a, b in pairs)

    line = {"Work": row.title, OURS: duration(medians[OURS])}
    peers = [name for name in row.samples if name not in (OURS, LIMIT)]
    line |= {name: duration(medians[name]) for name in sorted(peers)}
    best = min(set(peers) - set(row.bystanders), key=medians.get, default=None)
    if best:
        line["Speed-up"] = f"{ratio(best, OURS):.2f}×"
    line["Target"] = row.target
    if LIMIT in medians:
        line["Time / limit"] = f"{ratio(OURS, LIMIT):.2f}"
    line["Peak MB (peer's)"] = f"{row.megabytes[OURS]:.0f}" + (
        f" ({row.megabytes[best]:.0f})" if best else ""
    )
    return line
