"""Schedules as the command line names them, counted in epochs."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...optim import schedules
from ...optim.core import NonNegative, Positive, checked, unknown
from .literals import assignments

# Name -> the class, and its lengths in epochs for a run of `n` epochs.
SCHEDULES: dict[str, tuple[Any, Callable[[float], dict[str, Any]]]] = {
    "constant": (schedules.Constant, lambda n: {}),
    "step": (schedules.StepDecay, lambda n: {"every": 20}),
    "multi-step": (schedules.MultiStep, lambda n: {"milestones": [n / 2, 3 * n / 4]}),
    "exponential": (schedules.Exponential, lambda n: {"every": 10}),
    "polynomial": (schedules.Polynomial, lambda n: {"steps": n}),
    "inverse-time": (schedules.InverseTime, lambda n: {"every": 10}),
    "cosine": (schedules.Cosine, lambda n: {"steps": n}),
    "restarts": (schedules.CosineRestarts, lambda n: {"period": 10}),
    "cyclic": (schedules.Cyclic, lambda n: {"period": 4}),
    "one-cycle": (schedules.OneCycle, lambda n: {"steps": n}),
    "plateau": (schedules.ReduceOnPlateau, lambda n: {}),
}


@dataclass
class InEpochs(schedules.Schedule):
    """A user's function of the epochs done so far, fractions included."""

    function: schedules.AnySchedule
    steps_per_epoch: int

    def __call__(self, step: int) -> float:
        by_epoch: Any = self.function
        return by_epoch(step / self.steps_per_epoch)


def make_schedule(given: Any, warmup: float, epochs: int, steps_per_epoch: int) -> Any:
    """From "cosine", "step:every=5,factor=0.1", a function or a Schedule."""
    if checked("warmup", NonNegative, warmup) >= epochs:
        raise ValueError(f"a warm-up of {warmup:g} epochs leaves none of the {epochs} to follow it")
    if isinstance(given, str):
        given = _named(given, epochs - warmup, steps_per_epoch)
    if not isinstance(given, schedules.Schedule):
        given = InEpochs(given, steps_per_epoch)
    if warmup:
        return schedules.WarmUp(round(warmup * steps_per_epoch), given)
    return None if given == schedules.Constant() else given


def _named(text: str, epochs: float, steps_per_epoch: int) -> schedules.Schedule:
    name, _, rest = text.strip().lower().partition(":")
    if name not in SCHEDULES:
        raise ValueError(unknown("schedule", name, SCHEDULES))
    cls, default_lengths = SCHEDULES[name]
    lengths = default_lengths(epochs)
    fields = [each.name for each in dataclasses.fields(cls) if each.init]
    spoken = {"epochs" if field == "steps" else field: field for field in fields}
    values = dict(lengths)
    for word, value in assignments(rest).items():
        if word not in spoken:
            raise ValueError(unknown(f"setting of the {name} schedule", word, spoken))
        values[spoken[word]] = value

    def in_steps(length: Any) -> int:
        return max(1, round(checked("a length in epochs", Positive, length) * steps_per_epoch))

    for field in lengths:
        value = values[field]
        several = value if isinstance(value, list | tuple) else [value]
        values[field] = list(map(in_steps, several)) if field == "milestones" else in_steps(value)
    return cls(**values)
