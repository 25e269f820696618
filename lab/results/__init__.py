"""What an experiment recorded, and the statistics of it."""

from .intervals import CONFIDENCE, pair_count
from .ranking import Row, Verdict, failures, rank
from .records import Config, Outcome, Point, Records, Span
from .runs import Run, evaluations, final, finals, finished, judged, runs_of
from .storage import FILE_NAME, encoded, keep_format_1, read_records
from .target import TARGET_SLACK, first_hit

__all__ = [
    "CONFIDENCE",
    "FILE_NAME",
    "TARGET_SLACK",
    "Config",
    "Outcome",
    "Point",
    "Records",
    "Row",
    "Run",
    "Span",
    "Verdict",
    "encoded",
    "evaluations",
    "failures",
    "final",
    "finals",
    "finished",
    "first_hit",
    "judged",
    "keep_format_1",
    "pair_count",
    "rank",
    "read_records",
    "runs_of",
]
