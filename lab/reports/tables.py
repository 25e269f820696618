"""The ranking as cells of text, for the terminal and the report alike."""

import math
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..results import TARGET_SLACK, Records, Row, rank
from . import notes
from .text import number, printable, seconds

WIDTH = 110
NOTHING = "-"
_whole = "{:,.0f}".format
_WORD_COLUMNS = ("optimizer", "verdict")


@dataclass(frozen=True)
class Table:
    title: str
    columns: dict[str, list[str]]
    notes: list[str]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns.values(), strict=True))

    @property
    def alignments(self) -> list[str]:
        return ["left" if name in _WORD_COLUMNS else "right" for name in self.columns]

    def __str__(self) -> str:
        from tabulate import tabulate

        grid = tabulate(
            self.rows, list(self.columns), disable_numparse=True, colalign=self.alignments
        )
        lines = [textwrap.fill(printable(n), WIDTH, subsequent_indent="  ") for n in self.notes]
        return "\n".join(filter(None, [self.title, grid, *lines]))


def tables(records: Records, full: bool = False) -> list[Table]:
    """One seed with no search gets the lab's short table, unless `full`."""
    rows = rank(records)
    if records.is_tuned_for_target:
        rows_by_speed = sorted(rows, key=lambda row: row["evaluations_to_target"] or math.inf)
        return [_speed(records, rows_by_speed), _ranking(records, rows)]
    if full or not records.is_plain:
        return [_ranking(records, rows), _speed(records, rows)]
    has_target = records.config.get("target_loss") is not None
    return [_plain(records, rows)] + [_speed(records, rows)] * has_target


def _plain(records: Records, rows: list[Row]) -> Table:
    rows = sorted(rows, key=lambda row: records.config["optimizers"].index(row["optimizer"]))
    columns = _names(rows) | {"rate": _rates(rows), "train loss": _losses(rows, "train_loss")}
    columns |= _scores(records, rows) | _work(rows)
    remarks = notes.on_failures(records, rows)
    if len(rows) > 1:
        remarks += [*notes.on_evaluations(rows), notes.scope(records), notes.ONE_SEED]
    return Table("", columns, remarks)


def _ranking(records: Records, rows: list[Row]) -> Table:
    seeds, loss = records.config["seeds"], f"{records.split}_loss"
    columns = {"#": _cells(rows, "rank", str)} | _names(rows) | {"rate": _rates(rows)}
    columns |= _scores(records, rows)
    if records.config["tune"]:
        columns["untuned"] = [_untuned(row, loss, seeds) for row in rows]
    columns["behind by"] = [_difference(row) for row in rows]
    columns["verdict"] = _cells(rows, "verdict", str)
    spread = ", on one seed" if seeds == 1 else f": mean ± standard deviation over {seeds} seeds"
    remarks = [
        *[notes.scope(records)] * (len(rows) > 1),
        *notes.on_intervals(records, rows),
        *notes.on_evaluations(rows),
        *notes.on_tuning(records, rows),
        *notes.on_failures(records, rows),
    ]
    return Table(f"Ranking by {records.split} loss{spread}", columns, remarks)


def _speed(records: Records, rows: list[Row]) -> Table:
    columns = _names(rows) | {"train loss": _losses(rows, "train_loss")} | _work(rows)
    columns["reached target"] = [f"{row['reached_target']} of {row['seeds']}" for row in rows]
    if "gradients" in columns:  # Steps would flatter a rule that takes several gradients in one.
        columns["gradients to it"] = _cells(rows, "evaluations_to_target", _whole)
    else:
        columns["steps to it"] = _cells(rows, "steps_to_target", _whole)
    columns["seconds to it"] = _cells(rows, "seconds_to_target", seconds)
    if (target := rows[0]["target_loss"]) is None:
        return Table("No run lowered its loss, so there is no target", columns, [])
    title = f"Speed to a training loss of {target:g}"
    if records.config.get("target_loss") is None:
        title += f" ({TARGET_SLACK:.0%} above the runs' median final loss)"
    remarks = ["Checked after each epoch; a diverged run is a miss."]
    if records.config["seeds"] > 1:
        remarks[0] += " Medians over all seeds, if most got there."
    if records.is_tuned_for_target:
        title += ", each tuned to reach it soonest"
    elif records.config["tune"]:
        remarks.append(
            "Tuned for the final loss, not for speed. Give a target loss to tune for it."
        )
    return Table(title, columns, remarks)


def _work(rows: list[Row]) -> dict[str, list[str]]:
    columns = {"seconds": _cells(rows, "seconds", seconds)}
    if any(row["evaluations"] != row["steps"] for row in rows):
        return {"gradients": _cells(rows, "evaluations", _whole)} | columns
    return columns


def _names(rows: list[Row]) -> dict[str, list[str]]:
    return {"optimizer": _cells(rows, "optimizer", printable)}


def _rates(rows: list[Row]) -> list[str]:
    rates = _cells(rows, "learning_rate", "{:.3g}".format)
    return ["*" * bool(r.get("at_edge")) + rate for r, rate in zip(rows, rates, strict=True)]


def _scores(records: Records, rows: list[Row]) -> dict[str, list[str]]:
    split = records.split
    columns = {f"{split} loss": _losses(rows, f"{split}_loss")}
    if (key := f"{split}_accuracy") in rows[0]:
        columns[f"{split} accuracy"] = [
            NOTHING
            if row[key] is None
            else f"{row[key]:.2%}"
            + ("" if (sd := row[f"{key}_sd"]) is None else f" ± {100 * sd:.2f}")
            for row in rows
        ]
    for key, name, show in (("r2", "R²", "{:.4f}".format), ("rmse", "RMSE", number)):
        if key in rows[0]:
            columns[f"{split} {name}"] = _cells(rows, key, show)
    return columns


def _losses(rows: list[Row], key: str) -> list[str]:
    return ["diverged" if row[key] is None else number(row[key], row[f"{key}_sd"]) for row in rows]


def _untuned(row: Row, loss: str, seeds: int) -> str:
    if count := row.get("default_diverged"):
        return "diverged" if count == seeds else f"{count} diverged"
    return NOTHING if (value := row[f"default_{loss}"]) is None else number(value)


def _difference(row: Row) -> str:
    if (value := row["difference"]) is None:
        return NOTHING
    return number(value, None if (high := row["difference_high"]) is None else high - value)


def _cells(rows: list[Row], key: str, show: Callable[[Any], str]) -> list[str]:
    return [NOTHING if row[key] is None else show(row[key]) for row in rows]
