"""Does the rule follow the schedule? A rate of 0 also lays bare any move that is not an update."""

import functools

import numpy as np

from .failures import Failure
from .layouts import in_words
from .saved import fill_with_weights, slots
from .trials import Run, Trial
from .variations import own_options


def obeys_schedule(trial: Trial) -> str:
    usual, first_half = Run(trial).advance(), np.arange(trial.steps) < trial.steps // 2
    # A rate that only caps the step may have to fall a long way before it matters.
    ends = [Run(trial.but(factors=np.where(first_half, 1, low))).advance() for low in (0.5, 1e-4)]
    if deaf := trial.layout.where((ends[0] == usual) & (ends[1] == usual)):
        advice = trial.advice("Read self.rate at every step")
        raise Failure(f"the {in_words(deaf)} ignore a change of rate{advice}")
    own_decay = "weight_decay" in own_options(trial.cls)
    for each in [trial, trial.given(weight_decay=0.1)] if own_decay else [trial]:
        if not rests(each):
            finding = "the weights change while the schedule holds the rate at 0"
            raise Failure(f"{finding}: {cause}" if (cause := why_restless(each)) else finding)
    return "a change of rate is followed, and a rate of 0 moves nothing"


def rests(trial: Trial, evaluation: bool = False) -> bool:
    """Whether a rate of 0 leaves the weights where they are, or else the evaluation weights."""
    path = trial.but(factors=(0,)).path()
    return np.allclose(path[-1] if evaluation else path[:-1], trial.start, rtol=1e-10, atol=0)


def why_restless(trial: Trial) -> str | None:
    """Why a rate of 0 moves the weights. A cause is named only if removing it stills them."""
    if rests(trial.given(weight_decay=0)):
        return "weight decay ignores the schedule"
    if (idle := trial.given(learning_rate=0)).is_valid() and rests(idle):
        return "self.learning_rate is read in place of self.rate"
    if slot := wrongly_zero(trial):
        return f"{slot} starts at zero, but slow weights must start at the weights"
    if _stays_out(trial):
        return "it evaluates the loss at other weights, and does not step back"
    if rests(trial.but(curvature=1e-14)):
        return "its way back from other weights depends on the gradient there. Keep the way out"
    return None


def _stays_out(trial: Trial) -> bool:
    """Whether the first step leaves each array somewhere on the line to a point that it tried."""
    run = Run(trial.but(factors=(0,)))
    moved = run.step() - trial.start

    def is_along(way: np.ndarray, move: np.ndarray) -> bool:
        return np.allclose(move, way * (way @ move) / (way @ way or 1), rtol=0, atol=1e-14)

    parts = trial.layout.columns.values()
    on_a_line = any(all(is_along(way[p], moved[p]) for p in parts) for way in run.visited)
    return on_a_line and np.abs(moved).max() > 1e-12


def wrongly_zero(trial: Trial, evaluation: bool = False) -> str | None:
    """A slot that starts at zero, and with which the rule rests if it starts at the weights."""

    def mend(slot: str, run: Run) -> None:
        if run.taken == 0:
            fill_with_weights(run.optimizer, slot)

    for slot, arrays in slots(trial.make()).items():
        mended = trial.but(meddle=functools.partial(mend, slot))
        if not any(map(np.any, arrays)) and rests(mended, evaluation):
            return slot
    return None
