"""Which settings to try for an optimizer, and which of them won."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...optim.core import to_plain
from ..user_code import OptimizerSpec

TRIALS_PER_OPTION = 8
MAX_TRIALS = 10_000
RATE = "learning_rate"
# Default rates tend to be cautious, so the search looks further above one than below it.
DECADES, DECADES_BELOW = 3.5, 1.0


@dataclass(frozen=True)
class Range:
    """Values from `low` to `high`, evenly spaced, on a log scale unless `log` is False."""

    low: float
    high: float
    log: bool = True

    def __post_init__(self) -> None:
        if not (0 if self.log else -math.inf) < self.low < self.high < math.inf:
            raise ValueError(f"{self} needs low below high, and above 0 on a log scale")

    def values(self, count: int) -> list[float]:
        spaced = (np.geomspace if self.log else np.linspace)(self.low, self.high, count)
        return [_rounded(value) for value in spaced]


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")


class Search:
    """One optimizer's search. Each option in `space` has a `Range` or a list of values.

    The rate is always searched. Unless the user bounded it, the search follows it past its edges.
    """

    def __init__(self, spec: OptimizerSpec, space: Mapping[str, Any]) -> None:
        self.spec = spec
        self.space = {name: _dimension(name, values) for name, values in space.items()}
        self.may_extend = RATE not in space
        if self.may_extend:
            self.space[RATE] = self._rates(TRIALS_PER_OPTION)
        self.tried: list[tuple[dict[str, Any], float]] = []
        self.extended = 0

    def _rates(self, count: int) -> Range:
        """The default range, shifted a little so that the untuned rate is among its `count`."""
        rate = self.spec.cls.checked_options(self.spec.options)[RATE]
        if not rate:
            raise ValueError("a rate search cannot start from a learning rate of 0")
        spacing = DECADES / (count - 1)
        low = rate / 10 ** (spacing * round(DECADES_BELOW / spacing))
        return Range(_rounded(low), _rounded(low * 10**DECADES))

    @property
    def natural_budget(self) -> int:
        lists = [values for values in self.space.values() if isinstance(values, list)]
        ranges = len(self.space) - len(lists)
        return math.prod(map(len, lists)) * max(1, TRIALS_PER_OPTION * ranges)

    def first_round(self, budget: int, seed: int) -> list[dict[str, Any]]:
        """A Latin hypercube: `budget` even values from each range; lists' values take turns."""
        rng = np.random.default_rng(seed)
        if self.may_extend:
            self.space[RATE] = self._rates(budget)
        lists = {name: values for name, values in self.space.items() if isinstance(values, list)}
        grid = [dict(zip(lists, row, strict=True)) for row in itertools.product(*lists.values())]
        if len(grid) > budget:
            grid = [grid[i] for i in sorted(rng.choice(len(grid), budget, replace=False))]
        if len(lists) == len(self.space):
            return grid
        points = [dict(point) for point in itertools.islice(itertools.cycle(grid), budget)]
        kinds = self.spec.cls.defaults()
        for name, span in self.space.items():
            if isinstance(span, Range):
                values = span.values(budget)
                order = range(budget) if name == RATE else rng.permutation(budget)
                for point, i in zip(points, order, strict=True):
                    point[name] = round(values[i]) if type(kinds[name]) is int else values[i]
        return points

    def extension(self, budget: int) -> list[dict[str, Any]]:
        """The next rate past the edge, while the best is there. At most half the budget again."""
        rates = sorted({point[RATE] for point, _ in self.tried})
        if not self.may_extend or self.extended >= budget // 2:
            return []
        point = self.best or self.tried[0][0]  # If all diverged, go lower.
        if self.best is None or point[RATE] == rates[0]:
            rate = rates[0] ** 2 / rates[1]
        elif point[RATE] == rates[-1]:
            rate = rates[-1] ** 2 / rates[-2]
        else:
            return []
        self.extended += 1
        return [point | {RATE: _rounded(rate)}]

    def observe(self, point: dict[str, Any], record: Mapping[str, Any]) -> None:
        """Score a trial by its last validation loss or, with early stopping, its best."""
        losses = [math.inf] if record["diverged"] else record["history"]["validation_loss"]
        self.tried.append((point, min(losses) if record["best_epoch"] else losses[-1]))

    @property
    def best(self) -> dict[str, Any] | None:
        point, score = min(self.tried, key=lambda trial: trial[1])
        return point if score < math.inf else None

    def outcome(self) -> dict[str, Any]:
        at_edge = []
        for name, value in (self.best or {}).items():
            values = [point[name] for point, _ in self.tried]
            is_scale = all(type(each) in (int, float) for each in values) and len(set(values)) > 1
            span = self.space[name]
            has_middle = isinstance(span, Range) or len(span) > 2
            if is_scale and has_middle and value in (min(values), max(values)):
                at_edge.append(name)
        return {"best": to_plain(self.best), "extended": self.extended, "at_edge": at_edge}

    def plain_space(self) -> dict[str, Any]:
        return {n: vars(v) if isinstance(v, Range) else to_plain(v) for n, v in self.space.items()}


def _dimension(name: str, values: Any) -> Range | list[Any]:
    if isinstance(values, Range):
        return values
    if isinstance(values, str) or not isinstance(values, Sequence | np.ndarray) or not len(values):
        raise ValueError(f"the search space for {name} must be a Range or a list, not {values!r}")
    return values.tolist() if isinstance(values, np.ndarray) else list(values)
