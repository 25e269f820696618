"""Schedules: the factor on `learning_rate`, given the number of steps already taken.

Any function of that number is a schedule too. These ones combine, and are saved in checkpoints.

>>> schedule = WarmUp(3, then=StepDecay(2))
>>> [schedule(step) for step in range(7)]
[0.25, 0.5, 0.75, 1.0, 1.0, 0.5, 0.5]
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from .core import (
    AnySchedule,
    Count,
    Fraction,
    NonNegative,
    Positive,
    Schedule,
    Share,
    Whole,
    checked,
    tell,
)
from .core import Product as Product


def _cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * min(progress, 1))) / 2


@dataclass
class Constant(Schedule, pure=True):
    """`factor`, always."""

    factor: NonNegative = 1.0

    def __call__(self, step: int) -> float:
        return self.factor


@dataclass
class StepDecay(Schedule, pure=True):
    """factor^⌊step / every⌋."""

    every: Count
    factor: Share = 0.5

    def __call__(self, step: int) -> float:
        return self.factor ** (step // self.every)


@dataclass
class MultiStep(Schedule, pure=True):
    """Multiply by `factor` at each of the `milestones`."""

    milestones: Sequence[int]
    factor: Share = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.milestones = [checked("a milestone", Whole, step) for step in self.milestones]

    def __call__(self, step: int) -> float:
        return self.factor ** sum(step >= milestone for milestone in self.milestones)


@dataclass
class Exponential(Schedule, pure=True):
    """factor^(step / every), smoothly."""

    every: Positive
    factor: Share = 0.5

    def __call__(self, step: int) -> float:
        return self.factor ** (step / self.every)


@dataclass
class Polynomial(Schedule, pure=True):
    """From 1 to `end` over `steps`, as (1 − step / steps)^power. Then `end`."""

    steps: Count
    power: Positive = 1.0
    end: Share = 0.0

    def __call__(self, step: int) -> float:
        return self.end + (1 - self.end) * max(0.0, 1 - step / self.steps) ** self.power


@dataclass
class InverseTime(Schedule, pure=True):
    """1 / (1 + step / every)."""

    every: Positive

    def __call__(self, step: int) -> float:
        return 1 / (1 + step / self.every)


@dataclass
class Cosine(Schedule, pure=True):
    """Half a cosine from 1 to `end` over `steps`. Then `end`."""

    steps: Count
    end: Share = 0.0

    def __call__(self, step: int) -> float:
        return _cosine(1, self.end, step / self.steps)


@dataclass
class CosineRestarts(Schedule, pure=True):
    """Cosine decay that starts again after `period` steps, each time `growth` times longer."""

    period: Count
    growth: Count = 1
    end: Share = 0.0

    def __call__(self, step: int) -> float:
        period = self.period
        while step >= period and self.growth > 1:
            step, period = step - period, period * self.growth
        return _cosine(1, self.end, step % period / period)


@dataclass
class Cyclic(Schedule, pure=True):
    """Triangles from `low` up to 1 and back, each `period` steps long."""

    period: Count
    low: Share = 0.1

    def __call__(self, step: int) -> float:
        peak, step = self.period // 2, step % self.period
        side = peak if step < peak else self.period - peak
        return 1 - (1 - self.low) * abs(step - peak) / side


@dataclass
class OneCycle(Schedule, pure=True):
    """Cosines from `start` up to 1 over the first `rise` of `steps`, then down to `end`."""

    steps: Count
    rise: Fraction = 0.3
    start: Share = 0.04
    end: Share = 4e-6

    def __call__(self, step: int) -> float:
        peak = max(0, round(self.rise * self.steps) - 1)
        if step < peak:
            return _cosine(self.start, 1, step / peak)
        return _cosine(1, self.end, (step - peak) / max(1, self.steps - 1 - peak))


@dataclass
class ReduceOnPlateau(Schedule, pure=True):
    """Multiply by `factor` once more than `patience` losses in a row bring no improvement.

    An improvement beats the best loss by the share `threshold`. The result stays above `floor`.
    """

    patience: Whole = 10
    factor: Share = 0.1
    threshold: Fraction = 1e-4
    floor: Share = 0.0
    best: float | None = field(default=None, init=False, repr=False)
    waited: int = field(default=0, init=False, repr=False)
    drops: list[int] = field(default_factory=list, init=False, repr=False)

    def __call__(self, step: int) -> float:
        return max(self.floor, self.factor ** sum(step >= drop for drop in self.drops))

    def observe(self, step: int, loss: float) -> None:
        bar = math.inf if self.best is None else self.best - self.threshold * abs(self.best)
        if math.isfinite(loss) and loss < bar:
            self.best, self.waited = float(loss), 0
        elif self.waited < self.patience:
            self.waited += 1
        else:
            self.drops, self.waited = [*self.drops, step], 0


@dataclass
class WarmUp(Schedule, pure=True):
    """Rise in a line for `steps`, from above zero, to where `then` starts from its own step 0."""

    steps: Whole
    then: AnySchedule = field(default_factory=Constant)

    def __call__(self, step: int) -> float:
        if step < self.steps:
            return self.then(0) * (step + 1) / (self.steps + 1)
        return self.then(step - self.steps)

    def observe(self, step: int, loss: float) -> None:
        if step >= self.steps:
            tell(self.then, step - self.steps, loss)


@dataclass
class Chain(Schedule, pure=True):
    """`first` for `steps`, and after that `then`, from its own step 0."""

    first: AnySchedule
    steps: Count
    then: AnySchedule

    def __call__(self, step: int) -> float:
        return self.first(step) if step < self.steps else self.then(step - self.steps)

    def observe(self, step: int, loss: float) -> None:
        if step < self.steps:
            tell(self.first, step, loss)
        else:
            tell(self.then, step - self.steps, loss)
