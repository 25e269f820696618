"""The ranking as cells of text, for the terminal and the report alike."""

import math
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..results import (
    CONFIDENCE,
    TARGET_SLACK,
    Records,
    Row,
    Verdict,
    divergences,
    pair_count,
    rank,
    runs_of,
)

WIDTH = 110
NOTHING = "-"
ONE_SEED = "One seed, so no interval is possible: small differences may be luck."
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
        notes = [textwrap.fill(printable(n), WIDTH, subsequent_indent="  ") for n in self.notes]
        return "\n".join(filter(None, [self.title, grid, *notes]))


def printable(text: str) -> str:
    """Line breaks and terminal escapes in a user's name are spelt out, not obeyed."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def spell(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in settings.items())


def tables(records: Records, full: bool = False) -> list[Table]:
    """One seed with no search gets the lab's short table, unless `full`."""
    rows = rank(records)
    if full or not records.is_plain:
        return [_ranking(records, rows), _speed(records, rows)]
    has_target = records.config.get("target_loss") is not None
    return [_plain(records, rows)] + [_speed(records, rows)] * has_target


def _plain(records: Records, rows: list[Row]) -> Table:
    rows = sorted(rows, key=lambda row: records.config["optimizers"].index(row["optimizer"]))
    columns = _names(rows) | {"rate": _rates(rows), "train loss": _losses(rows, "train_loss")}
    columns |= _scores(records, rows) | {"seconds": _cells(rows, "seconds", _seconds)}
    notes = _faults(records, rows)
    if len(rows) > 1:
        notes.append(ONE_SEED)
    return Table("", columns, notes)


def _ranking(records: Records, rows: list[Row]) -> Table:
    config, loss = records.config, f"{records.split}_loss"
    columns = {"#": _cells(rows, "rank", str)} | _names(rows) | {"rate": _rates(rows)}
    columns |= _scores(records, rows)
    notes = []
    if config["tune"]:
        columns["untuned"] = [_untuned(row, loss, config["seeds"]) for row in rows]
        notes.append(f"untuned: the mean {records.split} loss at the settings before the search.")
    columns["behind by"] = [_difference(row) for row in rows]
    columns["verdict"] = _cells(rows, "verdict", str)
    if config["seeds"] == 1:
        title = f"Ranking by {records.split} loss, on one seed"
        notes.append(ONE_SEED)
    else:
        title = f"Ranking by {records.split} loss: mean ± standard deviation over "
        title += f"{config['seeds']} seeds"
        if pairs := pair_count(len(rows)):
            notes.append(
                f"behind by: the loss minus the leader's, ± a {CONFIDENCE:.0%} paired t-interval"
                + (f", Bonferroni-corrected for all {pairs} pairs." if pairs > 1 else ".")
            )
    if Verdict.UNCLEAR in columns["verdict"]:
        notes.append(
            f"{Verdict.UNCLEAR}: these seeds cannot tell. More narrow the intervals."
        )
    return Table(title, columns, notes + _searches(records, rows) + _faults(records, rows))


def _speed(records: Records, rows: list[Row]) -> Table:
    columns = _names(rows) | {
        "train loss": _losses(rows, "train_loss"),
        "seconds": _cells(rows, "seconds", _seconds),
        "reached target": [f"{row['reached_target']} of {row['seeds']}" for row in rows],
        "steps to it": _cells(rows, "steps_to_target", "{:,.0f}".format),
        "seconds to it": _cells(rows, "seconds_to_target", _seconds),
    }
    if (target := rows[0]["target_loss"]) is None:
        return Table("No run finished, so there is no target loss", columns, [])
    title = f"Speed to a training loss of {target:g}"
    if records.config.get("target_loss") is None:
        title += f" ({TARGET_SLACK:.0%} above the runs' median final loss)"
    note = "Checked after each epoch; a diverged run is a miss."
    if records.config["seeds"] > 1:
        note += " Medians over all seeds, if most got there."
    return Table(title, columns, [note])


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
    return columns


def _losses(rows: list[Row], key: str) -> list[str]:
    return ["diverged" if row[key] is None else _number(row[key], row[f"{key}_sd"]) for row in rows]


def _untuned(row: Row, loss: str, seeds: int) -> str:
    if count := row["default_diverged"]:
        return "diverged" if count == seeds else f"{count} diverged"
    return NOTHING if (value := row[f"default_{loss}"]) is None else _number(value)


def _difference(row: Row) -> str:
    if (value := row["difference"]) is None:
        return NOTHING
    return _number(value, None if (high := row["difference_high"]) is None else high - value)


def _cells(rows: list[Row], key: str, show: Callable[[Any], str]) -> list[str]:
    return [NOTHING if row[key] is None else show(row[key]) for row in rows]


def _number(value: float, margin: float | None = None) -> str:
    size = max(abs(value), margin or 0)
    if size and not 1e-3 <= size < 1e5:
        return f"{value:.2e}" + ("" if margin is None else f" ± {margin:.1e}")
    places = 4 - int(math.log10(max(size, 1)))
    return f"{value:.{places}f}" + ("" if margin is None else f" ± {margin:.{places}f}")


def _seconds(value: float) -> str:
    return f"{value:.3f}" if value < 1 else f"{value:,.2f}"


def _searches(records: Records, rows: list[Row]) -> list[str]:
    notes = []
    for row in rows:
        best = records.search.get(row["optimizer"], {}).get("best") or {}
        if others := {name: value for name, value in best.items() if name != "learning_rate"}:
            notes.append(f"{row['optimizer']} was tuned to {spell(others)}.")
    if edges := [f"{row['optimizer']} ({row['at_edge']})" for row in rows if row.get("at_edge")]:
        notes.append(
            f"* Best at the edge of the search, so wider may be better: {', '.join(edges)}."
        )
    return notes


def _faults(records: Records, rows: list[Row]) -> list[str]:
    notes = []
    for row in rows:
        label, seeds = row["optimizer"], row["seeds"]
        if failed := [run for run in runs_of(label, records.runs) if run["diverged"]]:
            lead = f"{label} {divergences(len(failed), seeds)} seeds. Seed {failed[0]['seed']}"
            notes.append(f"{label if seeds == 1 else lead}: {failed[0]['diverged']}")
    if any(0 < row["diverged"] < row["seeds"] for row in rows):
        notes.append("Means leave diverged seeds out, so fewer divergences always rank higher.")
    return notes
