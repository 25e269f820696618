"""The values that a search may give an optimizer's options, and ways to spread trials over them."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...optim.core import to_plain
from ..results import Point, Span

TRIALS_PER_OPTION = 8
RATE = "learning_rate"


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
        """From end to end."""
        spaced = (np.geomspace if self.log else np.linspace)(self.low, self.high, count)
        return [rounded(value) for value in spaced]

    def shifted(self, count: int, shift: float) -> list[float]:
        """One value in each of `count` equal parts, the share `shift` of the way across it."""
        shares, low, high = (np.arange(count) + shift) / count, self.low, self.high
        spaced = low * (high / low) ** shares if self.log else low + (high - low) * shares
        return [rounded(value) for value in spaced]


def rounded(value: float) -> float:
    return float(f"{value:.6g}")


class Space:
    """A `Range` or a list of values for each option. `defaults` tell which options are whole."""

    def __init__(self, options: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
        self.options = {name: _checked(name, values) for name, values in options.items()}
        self.defaults = defaults
        self.ranges = {n: span for n, span in self.options.items() if isinstance(span, Range)}
        self.lists = {n: values for n, values in self.options.items() if isinstance(values, list)}
        self.combinations = math.prod(map(len, self.lists.values()))

    def with_rates(self, rates: Range) -> Space:
        return Space(self.options | {RATE: rates}, self.defaults)

    @property
    def natural_budget(self) -> int:
        ranges = len(self.ranges) + (RATE not in self.options)
        return self.combinations * max(1, TRIALS_PER_OPTION * ranges)

    def grid(self, count: int, rng: np.random.Generator) -> list[Point]:
        """Points whose values run from end to end of each range."""
        values = {name: span.values(count) for name, span in self.ranges.items()}
        return self._hypercube(self._listed(count, rng), values, rng)

    def sample(self, count: int, rng: np.random.Generator) -> list[Point]:
        """Points on a grid that is shifted at random, so that no value has a better chance."""
        values = {name: span.shifted(count, rng.random()) for name, span in self.ranges.items()}
        listed = self._listed(count, rng)
        if self.ranges:  # Or the first combination would always get the lowest rate.
            listed = [listed[i] for i in rng.permutation(len(listed))]
        return self._hypercube(listed, values, rng)

    def plain(self) -> dict[str, Span | list[Any]]:
        return {
            name: to_plain(vars(values) if isinstance(values, Range) else values)
            for name, values in self.options.items()
        }

    def _listed(self, count: int, rng: np.random.Generator) -> list[Point]:
        """The lists' combinations, or a random `count` of them."""
        chosen = range(self.combinations)
        if self.combinations > count:
            chosen = sorted(rng.choice(self.combinations, count, replace=False))
        shape = [len(values) for values in self.lists.values()]
        rows = (zip(self.lists.items(), np.unravel_index(i, shape), strict=True) for i in chosen)
        return [{name: values[i] for (name, values), i in row} for row in rows]

    def _hypercube(
        self, listed: list[Point], columns: Mapping[str, list[float]], rng: np.random.Generator
    ) -> list[Point]:
        """A Latin hypercube: each range's values are used once, and the lists' take turns."""
        if not columns:
            return listed
        count = max(map(len, columns.values()))
        points = [dict(point) for point in itertools.islice(itertools.cycle(listed), count)]
        for name, values in columns.items():
            order = range(count) if name == RATE else rng.permutation(count)
            is_whole = name != RATE and type(self.defaults[name]) is int
            for point, i in zip(points, order, strict=True):
                point[name] = round(values[i]) if is_whole else values[i]
        return points


def _checked(name: str, values: Any) -> Range | list[Any]:
    if isinstance(values, Range):
        return values
    if isinstance(values, str) or not isinstance(values, Sequence | np.ndarray) or not len(values):
        raise ValueError(f"the search space for {name} must be a Range or a list, not {values!r}")
    return values.tolist() if isinstance(values, np.ndarray) else list(values)
