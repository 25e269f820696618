"""The ranking as cells of text, for the terminal and the report alike."""

import math
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .intervals import CONFIDENCE, pair_count
from .ranking import TARGET_SLACK, Row, divergences, runs_of

if TYPE_CHECKING:
    from .results import Results

WIDTH = 110
NOTHING = "-"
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


def tables(results: "Results") -> list[Table]:
    rows = results.summary()
    if results.is_plain:
        return [_plain(results, rows)]
    return [_ranking(results, rows), speed_table(results, rows)]


def _plain(results: "Results", rows: list[Row]) -> Table:
    rows = sorted(rows, key=lambda row: results.config["optimizers"].index(row["optimizer"]))
    columns = _names(rows) | {"rate": _rates(rows), "train loss": _losses(rows, "train_loss")}
    columns |= _scores(results, rows) | {"seconds": _cells(rows, "seconds", _seconds)}
    notes = _faults(results, rows)
    if len(rows) > 1:
        notes.append("One seed, so no interval is possible: small differences may be luck.")
    return Table("", columns, notes)


def _ranking(results: "Results", rows: list[Row]) -> Table:
    config, loss = results.config, f"{results.split}_loss"
    columns = {"#": _cells(rows, "rank", str)} | _names(rows) | {"rate": _rates(rows)}
    columns |= _scores(results, rows)
    notes = []
    if config["tune"]:
        columns["untuned"] = [_untuned(row, loss, config["seeds"]) for row in rows]
        notes.append(f"untuned: the mean {results.split} loss at the settings before the search.")
    columns["behind by"] = [_difference(row) for row in rows]
    columns["verdict"] = _cells(rows, "verdict", str)
    if config["seeds"] == 1:
        title = f"Ranking by {results.split} loss, on one seed"
        notes.append("One seed, so no interval is possible: small differences may be luck.")
    else:
        title = f"Ranking by {results.split} loss: mean ± standard deviation over "
        title += f"{config['seeds']} seeds"
        if pairs := pair_count(len(rows)):
            notes.append(
                f"behind by: the loss minus the leader's, ± a {CONFIDENCE:.0%} paired t-interval"
                + (f", Bonferroni-corrected for all {pairs} pairs." if pairs > 1 else ".")
            )
    return Table(title, columns, notes + _searches(results, rows) + _faults(results, rows))


def speed_table(results: "Results", rows: list[Row]) -> Table:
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
    if results.config.get("target_loss") is None:
        title += f" ({TARGET_SLACK:.0%} above the runs' median final loss)"
    note = "Checked after each epoch; a diverged run is a miss."
    if results.config["seeds"] > 1:
        note += " Medians over all seeds, if most got there."
    return Table(title, columns, [note])


def _names(rows: list[Row]) -> dict[str, list[str]]:
    return {"optimizer": _cells(rows, "optimizer", printable)}


def _rates(rows: list[Row]) -> list[str]:
    rates = _cells(rows, "learning_rate", "{:.3g}".format)
    return ["*" * bool(r.get("at_edge")) + rate for r, rate in zip(rows, rates, strict=True)]


def _scores(results: "Results", rows: list[Row]) -> dict[str, list[str]]:
    split = results.split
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
    return [
        "diverged" if row[key] is None else _with_margin(row[key], row[f"{key}_sd"]) for row in rows
    ]


def _untuned(row: Row, loss: str, seeds: int) -> str:
    if count := row["default_diverged"]:
        return "diverged" if count == seeds else f"{count} diverged"
    return NOTHING if (value := row[f"default_{loss}"]) is None else _number(value)


def _difference(row: Row) -> str:
    if (value := row["difference"]) is None:
        return NOTHING
    return _with_margin(value, None if (high := row["difference_high"]) is None else high - value)


def _cells(rows: list[Row], key: str, show: Callable[[Any], str]) -> list[str]:
    return [NOTHING if row[key] is None else show(row[key]) for row in rows]


def _number(value: float) -> str:
    if value and not 1e-4 <= abs(value) < 1e5:
        return f"{value:.1e}"
    whole_digits = int(math.log10(max(abs(value), 1))) + 1
    return f"{value:.{5 - whole_digits}f}"


def _with_margin(value: float, margin: float | None) -> str:
    return _number(value) + ("" if margin is None else f" ± {_number(margin)}")


def _seconds(value: float) -> str:
    return f"{value:.3f}" if value < 1 else f"{value:,.2f}"


def _searches(results: "Results", rows: list[Row]) -> list[str]:
    notes = []
    for row in rows:
        best = results.search.get(row["optimizer"], {}).get("best") or {}
        if others := {name: value for name, value in best.items() if name != "learning_rate"}:
            notes.append(f"{row['optimizer']} was tuned to {spell(others)}.")
    if edges := [f"{row['optimizer']} ({row['at_edge']})" for row in rows if row.get("at_edge")]:
        notes.append(
            f"* Best at the edge of the search, so wider may be better: {', '.join(edges)}."
        )
    return notes


def _faults(results: "Results", rows: list[Row]) -> list[str]:
    notes = []
    for row in rows:
        label, seeds = row["optimizer"], row["seeds"]
        if failed := [run for run in runs_of(label, results.runs) if run["diverged"]]:
            lead = f"{label} {divergences(len(failed), seeds)} seeds. Seed {failed[0]['seed']}"
            notes.append(f"{label if seeds == 1 else lead}: {failed[0]['diverged']}")
    if any(0 < row["diverged"] < row["seeds"] for row in rows):
        notes.append("Means leave diverged seeds out, so fewer divergences always rank higher.")
    return notes
