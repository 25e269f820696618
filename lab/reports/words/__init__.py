"""Results in sentences: the answer, the notes under the tables, the method and the settings."""

from .answer import answer
from .method import method
from .notes import (
    ONE_SEED,
    on_evaluations,
    on_failures,
    on_intervals,
    on_target,
    on_tuning,
    scope,
)
from .settings import changed_settings, settings_by_optimizer
from .speedups import MOST_NAMED, interval, named_rows, sensitivity, step_cost, times
from .text import number, printable, seconds, shown

__all__ = [
    "MOST_NAMED",
    "ONE_SEED",
    "answer",
    "changed_settings",
    "interval",
    "method",
    "named_rows",
    "number",
    "on_evaluations",
    "on_failures",
    "on_intervals",
    "on_target",
    "on_tuning",
    "printable",
    "scope",
    "seconds",
    "sensitivity",
    "settings_by_optimizer",
    "shown",
    "step_cost",
    "times",
]
