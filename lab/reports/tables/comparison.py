"""A comparison's tables: the ranking, and the speed to a target."""

import math
from collections.abc import Callable
from typing import Any

from ...results import TARGET_SLACK, Records, Row, rank
from ..words import (
    ONE_SEED,
    number,
    on_evaluations,
    on_failures,
    on_intervals,
    on_target,
    on_tuning,
    printable,
    scope,
    seconds,
)
from .table import NOTHING, Columns, Table

_whole = "{:,.0f}".format


def comparison_tables(records: Records, full: bool) -> list[Table]:
    rows = rank(records)
    if records.is_tuned_for_target:
        return [speed_table(records, by_speed(rows)), _ranking(records, rows)]
    if full or not records.is_plain:
        return [_ranking(records, rows), speed_table(records, rows)]
    has_target = records.config.get("target_loss") is not None
    return [_plain(records, rows)] + ([speed_table(records, rows)] if has_target else [])


def by_speed(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row["evaluations_to_target"] or math.inf)


def _plain(records: Records, rows: list[Row]) -> Table:
    rows = sorted(rows, key=lambda row: records.config["optimizers"].index(row["optimizer"]))
    columns = _names(rows) | {"rate": _rates(rows), "train loss": _losses(rows, "train_loss")}
    columns |= _scores(records, rows) | _work(rows)
    remarks = on_failures(records, rows)
    if len(rows) > 1:
        remarks += [*on_evaluations(rows), scope(records), ONE_SEED]
    return Table.of("", columns, remarks)


def ranking_title(records: Records) -> str:
    seeds = records.config["seeds"]
    spread = ", on one seed" if seeds == 1 else f": mean ± standard deviation over {seeds} seeds"
    return f"Ranking by {records.split} loss{spread}"


def ranking_columns(records: Records, rows: list[Row]) -> Columns:
    seeds, loss = records.config["seeds"], f"{records.split}_loss"
    columns = {"#": _cells(rows, "rank", str)} | _names(rows) | {"rate": _rates(rows)}
    columns |= _scores(records, rows)
    if records.config["tune"]:
        columns["untuned"] = [_untuned(row, loss, seeds) for row in rows]
    columns["behind by"] = [_difference(row) for row in rows]
    return columns | {"verdict": _cells(rows, "verdict", str)}


def _ranking(records: Records, rows: list[Row]) -> Table:
    remarks = [
        *([scope(records)] if len(rows) > 1 else []),
        *on_intervals(records, rows),
        *on_evaluations(rows),
        *on_tuning(records, rows),
        *on_failures(records, rows),
    ]
    return Table.of(ranking_title(records), ranking_columns(records, rows), remarks)


def speed_table(records: Records, rows: list[Row], in_gradients: bool = False) -> Table:
    columns = _names(rows) | {"train loss": _losses(rows, "train_loss")} | _work(rows)
    columns["reached target"] = [f"{row['reached_target']} of {row['seeds']}" for row in rows]
    # Steps would flatter a rule that takes several gradients in one.
    if in_gradients or "gradients" in columns:
        columns["gradients to it"] = _cells(rows, "evaluations_to_target", _whole)
    else:
        columns["steps to it"] = _cells(rows, "steps_to_target", _whole)
    columns["seconds to it"] = _cells(rows, "seconds_to_target", seconds)
    if (target := rows[0]["target_loss"]) is None:
        return Table.of("No run lowered its loss, so there is no target", columns, [])
    title = f"Speed to a training loss of {target:g}"
    if records.config.get("target_loss") is None:
        title += f" ({TARGET_SLACK:.0%} above the runs' median final loss)"
    remarks = on_target(records)
    if records.is_tuned_for_target:
        title += ", each tuned to reach it soonest"
    elif records.config["tune"]:
        remarks.append(
            "Tuned for the final loss, not for speed. Give --target-loss to tune for it."
        )
    return Table.of(title, columns, remarks)


def _work(rows: list[Row]) -> Columns:
    columns = {"seconds": _cells(rows, "seconds", seconds)}
    if any(row["evaluations"] != row["steps"] for row in rows):
        return {"gradients": _cells(rows, "evaluations", _whole)} | columns
    return columns


def _names(rows: list[Row]) -> Columns:
    return {"optimizer": _cells(rows, "optimizer", printable)}


def _rates(rows: list[Row]) -> list[str]:
    rates = _cells(rows, "learning_rate", "{:.3g}".format)
    return [("*" if r.get("at_edge") else "") + rate for r, rate in zip(rows, rates, strict=True)]


def _scores(records: Records, rows: list[Row]) -> Columns:
    split = records.split
    columns = {f"{split} loss": _losses(rows, f"{split}_loss")}
    if (key := f"{split}_accuracy") in rows[0]:
        columns[f"{split} accuracy"] = [_accuracy(row[key], row[f"{key}_sd"]) for row in rows]
    for key, name, show in (("r2", "R²", "{:.4f}".format), ("rmse", "RMSE", number)):
        if key in rows[0]:
            columns[f"{split} {name}"] = _cells(rows, key, show)
    return columns


def _accuracy(mean: float | None, sd: float | None) -> str:
    if mean is None:
        return NOTHING
    return f"{mean:.2%}" if sd is None else f"{mean:.2%} ± {100 * sd:.2f}"


def _losses(rows: list[Row], key: str) -> list[str]:
    return [
        _why_no_loss(row) if row[key] is None else number(row[key], row[f"{key}_sd"])
        for row in rows
    ]


def _why_no_loss(row: Row) -> str:
    return "failed" if row["verdict"].startswith("failed") else "diverged"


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
