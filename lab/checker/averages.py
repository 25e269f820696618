"""Evaluation weights, such as an average, must follow training and leave it alone."""

import contextlib

import numpy as np

from .failures import Failure
from .gaps import TOLERANCE, gaps
from .rates import rests, wrongly_zero
from .saved import disturb, slots
from .trials import Run, Trial

LEAK = "the average leaks into training"


def evaluates_soundly(trial: Trial) -> str:
    path, apart = trial.path(), []

    def evaluate(run: Run) -> None:
        if run.taken:
            apart.append(not np.array_equal(run.values, run.evaluation()))

    watched = trial.but(meddle=evaluate).path()
    repeatable = np.array_equal(trial.path(), path)
    if repeatable and gaps(watched, path, trial.layout).max() > TOLERANCE:
        raise Failure(f"{LEAK}: a run goes another way once its evaluation weights have been used")
    if not any(apart):
        if repeatable and (slot := steering_average(trial)):
            raise Failure(
                f"{LEAK}: every step leaves the weights equal to {slot}, and builds on it"
            )
        return f"it evaluates the weights that it trains, in the first {trial.steps} steps"
    if fault := why_off_at_rest(trial):
        raise Failure(fault)
    if np.array_equal(path[-1], trial.start) and np.array_equal(trial.long().path()[-1], path[0]):
        raise Failure(f"the evaluation weights are still at the start after {trial.horizon} steps")
    return "the evaluation weights start at the weights and follow them, and using them is harmless"


def why_off_at_rest(trial: Trial) -> str | None:
    """Any average of weights that never move is those weights."""
    if rests(trial, evaluation=True) or not rests(trial):
        return None
    if slot := wrongly_zero(trial, evaluation=True):
        return f"the average, {slot}, starts at zero, and nothing corrects for that"
    return "the evaluation weights differ from weights that have never moved"


def steering_average(trial: Trial) -> str | None:
    """A slot that the evaluation weights are read from, and that also steers training."""
    usual = Run(trial).advance()
    for slot in slots(trial.make()):
        run = Run(trial)
        run.advance(trial.steps // 2)
        before = run.evaluation()
        with contextlib.suppress(Exception):  # A rule may choke on a far-fetched state.
            disturb(run.optimizer, slot)
            if (run.evaluation() != before).any() and (run.advance() != usual).any():
                return slot
    return None
