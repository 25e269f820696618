"""`Records`: all that an experiment measured, as plain data."""

from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

from .leaderboard import Leaderboard
from .runs import Run

Point = dict[str, Any]
"""Values for the options that are searched, by name."""


class Span(TypedDict):
    """A `Range`, as plain data."""

    low: float
    high: float
    log: bool


class SuiteVersion(TypedDict):
    name: str
    version: int


class Swept(TypedDict):
    setting: str
    values: list[Any]


class Config(TypedDict):
    """What was trained, how, and on what. `classes`, `options`, `code` and `space` are by label.

    That of a suite or a sweep has only `optimizers`, `data`, `seed`, `seeds`, `tune`, the names of
    its `parts`, and `suite` or `sweep`. A suite's `seeds` is the most that a workload has,
    and it has the `epochs`, `patience`, `schedule` and `warmup` that all its runs share.
    """

    optimizers: list[str]
    data: str
    task: str  # classification, regression, or a problem's minimization.
    epochs: int
    patience: int | None
    schedule: Any
    warmup: float
    classes: dict[str, str]
    options: dict[str, dict[str, Any]]
    code: dict[str, str]
    seed: int
    seeds: int
    tune: bool
    target_loss: float | None
    min_delta: NotRequired[float]
    score_every: NotRequired[int]
    measure: NotRequired[list[str]]
    until_converged: NotRequired[bool]
    budget: NotRequired[int]
    space: NotRequired[dict[str, dict[str, Span | list[Any]]]]
    # Of a table. A TorchProblem has the first two.
    rows: NotRequired[dict[str, int]]
    batch_size: NotRequired[int]
    net: NotRequired[dict[str, Any]]
    class_weights: NotRequired[str | None]
    fingerprint: NotRequired[str]
    # Of the user's own problem.
    problem: NotRequired[dict[str, Any]]
    splits: NotRequired[list[str]]
    suite: NotRequired[SuiteVersion]
    sweep: NotRequired[Swept]
    parts: NotRequired[list[str]]


class Outcome(TypedDict):
    """One optimizer's tuning. Each seed has one of the `winners`; `best` has their median rate.

    There are no `winners` if one search, on one seed, chose `best` for all seeds.
    """

    best: Point | None
    extended: int
    at_edge: list[str]
    winners: NotRequired[list[Point]]


@dataclass(repr=False)
class Records:
    """`runs` are the final runs. Tuning adds its `trials`, and `baselines` at untuned settings.

    A sweep has no runs, but `parts`: a comparison for each value, in order. A suite has its
    `leaderboard`, and in `parts` the races that were run to add to it.
    """

    config: Config
    versions: dict[str, str]
    runs: list[Run]
    baselines: list[Run] = field(default_factory=list)
    trials: list[Run] = field(default_factory=list)
    search: dict[str, Outcome] = field(default_factory=dict)
    parts: dict[str, Records] = field(default_factory=dict)
    leaderboard: Leaderboard = field(default_factory=dict)

    @property
    def split(self) -> str:
        """The rows that the ranking is judged on: the test set, if there is one."""
        rows = self.config.get("rows", {})
        present = self.config.get("splits") or [name for name in rows if rows[name]]
        return next((name for name in ("test", "validation") if name in present), "train")

    @property
    def is_plain(self) -> bool:
        """One seed and no search, as in the lab."""
        return self.config["seeds"] == 1 and not self.config["tune"]

    @property
    def is_tuned_by_seed(self) -> bool:
        """Whether each seed had its own search, which puts the search's luck in the intervals."""
        return any("winners" in outcome for outcome in self.search.values())

    @property
    def is_tuned_for_target(self) -> bool:
        return self.is_tuned_by_seed and self.config.get("target_loss") is not None

    @property
    def has_listed_rates(self) -> bool:
        """Whether a search could only choose among rates that the user listed."""
        spaces = self.config.get("space", {}).values()
        return any(isinstance(space.get("learning_rate"), list) for space in spaces)
