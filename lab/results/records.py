"""`Records`: all that an experiment measured, as plain data."""

from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

from .runs import Run

Point = dict[str, Any]
"""Values for the options that are searched, by name."""


class Span(TypedDict):
    """A `Range`, as plain data."""

    low: float
    high: float
    log: bool


class Config(TypedDict):
    """What was trained, how, and on what. `classes`, `options`, `code` and `space` are by label."""

    optimizers: list[str]
    data: str
    task: str
    rows: dict[str, int]
    net: dict[str, Any]
    epochs: int
    batch_size: int
    class_weights: str | None
    patience: int | None
    schedule: Any
    warmup: float
    fingerprint: str
    classes: dict[str, str]
    options: dict[str, dict[str, Any]]
    code: dict[str, str]
    seed: int
    seeds: int
    tune: bool
    target_loss: float | None
    until_converged: NotRequired[bool]
    budget: NotRequired[int]
    space: NotRequired[dict[str, dict[str, Span | list[Any]]]]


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
    """`runs` are the final runs. Tuning adds its `trials`, and `baselines` at untuned settings."""

    config: Config
    versions: dict[str, str]
    runs: list[Run]
    baselines: list[Run] = field(default_factory=list)
    trials: list[Run] = field(default_factory=list)
    search: dict[str, Outcome] = field(default_factory=dict)

    @property
    def split(self) -> str:
        """The rows that the ranking is judged on: the test set, if there is one."""
        return next((s for s in ("test", "validation") if self.config["rows"].get(s)), "train")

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
