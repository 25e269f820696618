"""One optimizer's trials on one seed: which to try next, and which won."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from ..results import RATE_STEP, Point, Run, curve_of, final, first_hit
from .space import RATE, Range, Space, rounded

Score = tuple[float, float]
WORST: Score = (math.inf, math.inf)


def score(trial: Run, target: float | None) -> Score:
    """Lower is better: the validation loss or, given a target, the work to reach it."""
    if trial["diverged"]:
        return WORST
    if target is None:
        return 0, final(trial, "validation_loss")
    curve, place = curve_of(trial), first_hit(trial, target)
    losses = curve["train_loss"]
    # Of those that arrive together, or never, the one that got lowest is likely the quickest.
    return (
        (math.inf, min(losses)) if place is None else (curve["evaluations"][place], losses[place])
    )


@dataclass
class Search:
    """Tries `points`, then up to `reach` more, to which the best so far leads by `follow`."""

    seed: int
    points: list[Point]
    follow: Callable[[Search], list[float]]
    reach: int
    tried: list[tuple[Point, Score]] = field(default_factory=list)

    def next_points(self) -> list[Point]:
        if not self.tried:
            return self.points
        if self.extended >= self.reach:
            return []
        return [self.lead | {RATE: rounded(rate)} for rate in self.follow(self)]

    @property
    def extended(self) -> int:
        return len(self.tried) - len(self.points)

    @property
    def best(self) -> Point | None:
        point, lowest = min(self.tried, key=lambda trial: trial[1])
        return None if lowest == WORST else point

    @property
    def lead(self) -> Point:
        """The best point or, if all diverged, the one with the lowest rate."""
        return self.best or min((point for point, _ in self.tried), key=lambda point: point[RATE])

    def edges(self, space: Space) -> list[tuple[str, str]]:
        """The options whose best value is the lowest or the highest of three or more, and which."""
        found = []
        for name, value in (self.best or {}).items():
            values = [point[name] for point, _ in self.tried]
            is_scale = all(type(each) in (int, float) for each in values) and len(set(values)) > 1
            span = space.options[name]
            if is_scale and (isinstance(span, Range) or len(span) > 2):
                ends = {min(values): "lowest", max(values): "highest"}
                found += [(name, ends[value])] if value in ends else []
        return found


def past_the_edge(search: Search) -> list[float]:
    """The grid's next rate, while the best is at its edge."""
    rates = sorted({point[RATE] for point, _ in search.tried})
    if search.lead[RATE] == rates[0]:
        return [rates[0] ** 2 / rates[1]]
    return [rates[-1] ** 2 / rates[-2]] if search.lead[RATE] == rates[-1] else []


def either_side(search: Search) -> list[float]:
    """The rates one step from the best, unless they were tried with its other options."""
    lead = search.lead
    tried = [point[RATE] for point, _ in search.tried if point | {RATE: lead[RATE]} == lead]
    wanted = [lead[RATE] / RATE_STEP] + (
        [lead[RATE] * RATE_STEP] if search.best is not None else []
    )
    return [r for r in wanted if not any(math.isclose(r, old, rel_tol=1e-3) for old in tried)]
