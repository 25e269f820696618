"""The record of one run, and what can be read from it."""

import math
from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict

BLOWN_UP = 3  # A run that ends at this many times its initial loss has diverged.


class Run(TypedDict):
    """`history` and `seconds` have a value for each finished epoch.

    `diverged` is why the run has no result. If an error stopped it, `failed` is set too.
    `curve` and `measures` have a value for each of their own "steps".
    """

    optimizer: str
    seed: int
    learning_rate: float
    options: dict[str, Any]
    diverged: str | None
    history: dict[str, list[float]]
    seconds: list[float]
    best_epoch: int | None
    initial_loss: NotRequired[float]
    curve: NotRequired[dict[str, list[float]]]
    measures: NotRequired[dict[str, list[float]]]  # "sharpness", and "update NAME" for arrays.
    failed: NotRequired[bool]
    r2: NotRequired[float]  # From `fit`, for a regression, on the rows of `Records.split`.
    rmse: NotRequired[float]  # Likewise, in the target's own units.


def runs_of(label: str, runs: Sequence[Run]) -> list[Run]:
    return [run for run in runs if run["optimizer"] == label]


def finished(runs: Sequence[Run]) -> list[Run]:
    return [run for run in runs if not run["diverged"]]


def final(run: Run, key: str) -> float:
    """The value after the last epoch or, with early stopping, the best one."""
    return run["history"][key][(run.get("best_epoch") or 0) - 1]


def finals(runs: Sequence[Run], key: str) -> list[float]:
    return [final(run, key) for run in finished(runs) if key in run["history"]]


def evaluations(run: Run) -> list[float]:
    """Gradients evaluated up to the end of each epoch. Unless they were counted, one a step."""
    return run["history"].get("evaluations", run["history"]["steps"])


def curve_of(run: Run) -> dict[str, list[float]]:
    """The scores at each point that has them, with the "steps", "evaluations" and "seconds"."""
    if curve := run.get("curve"):
        return curve
    if not run["history"]:
        return {}
    return run["history"] | {"evaluations": evaluations(run), "seconds": run["seconds"]}


def judged(run: Run, initial_loss: float) -> Run:
    """The run with its initial loss, and marked as diverged if it ended far above that."""
    result = run.copy()
    result["diverged"] = run["diverged"] or blow_up(run, initial_loss)
    if math.isfinite(initial_loss):
        result["initial_loss"] = initial_loss
    return result


def blow_up(run: Run, start: float) -> str | None:
    # Overfitting raises the validation loss alone, and an early spike only the epoch's mean.
    keys = run["history"].keys() & {"train_loss", "validation_loss"}
    # A problem's loss may start at zero or below, where a multiple of it is no ceiling.
    ceiling = start + (BLOWN_UP - 1) * (abs(start) or 1)
    if not keys or not min(final(run, key) for key in keys) > ceiling:
        return None
    return (
        f"training diverged: the loss rose from {start:.3g} to {final(run, 'train_loss'):.3g}. "
        f"Try a learning rate below {run['learning_rate']:g}, a warm-up or clip_norm."
    )
