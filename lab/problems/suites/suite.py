"""What a suite is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..trainable import Trainable


@dataclass(frozen=True)
class Workload:
    """A run is one pass over fresh rows, so a longer one never learns them by heart.

    `build(rows, batch_size)` makes the problem. `seconds` is roughly what a run of AdamW takes.
    """

    name: str
    build: Callable[[int, int], Trainable]
    steps: int
    batch_size: int
    seeds: int = 5
    seconds: float = 0.06

    def problem(self, budget: float = 1) -> Trainable:
        """With `budget` times the steps. The held-out rows are the same for any budget."""
        return self.build(round(budget * self.steps) * self.batch_size, self.batch_size)


@dataclass(frozen=True)
class Suite:
    """It has the workloads of `base`, and then its `own`."""

    name: str
    version: int
    own: Sequence[Workload]
    base: Suite | None = None

    @property
    def lineage(self) -> list[Suite]:
        return [*(self.base.lineage if self.base else []), self]

    @property
    def workloads(self) -> list[Workload]:
        return [workload for suite in self.lineage for workload in suite.own]

    @property
    def leaderboard_file(self) -> Path:
        """That of its own workloads."""
        return Path(__file__).with_name(f"{self.name}-{self.version}.json")
