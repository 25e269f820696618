"""A suite's tables: the named optimizers by workload, and the leaderboard."""

import dataclasses
from collections.abc import Sequence

from ...results import BUDGETS, CONFIDENCE, RATE_STEP, Records, Speedup, SuiteRow, standings
from ..words import (
    MOST_NAMED,
    ONE_SEED,
    interval,
    named_rows,
    printable,
    sensitivity,
    step_cost,
    times,
)
from .table import NOTHING, Table

_BOUNDS = (
    f"≥ and ≤ mark bounds: some runs ended past an end of AdamW's curve, and count as that end, "
    f"{BUDGETS[-1]:g}× or {BUDGETS[0]:g}×. ≈: runs passed both ends."
)


def suite_tables(records: Records) -> list[Table]:
    rows = standings(records.leaderboard)
    return [_by_workload(records, named_rows(records, rows)), _leaderboard(records, rows)]


def _by_workload(records: Records, rows: Sequence[SuiteRow]) -> Table:
    title, notes = "Speed-up over tuned AdamW, by workload", _on_errors(records)
    labels, workloads = [printable(row["optimizer"]) for row in rows], list(records.leaderboard)
    if len(rows) > MOST_NAMED:
        cells = [
            [label, *map(times, row["workloads"].values())]
            for label, row in zip(labels, rows, strict=True)
        ]
        return Table(title, ["optimizer", *workloads], cells, notes)
    cells = [[name, *(_cell(row["workloads"][name]) for row in rows)] for name in workloads]
    if any(interval(row) for row in rows):
        title += f", with {CONFIDENCE:.0%} intervals"
    return Table(title, ["workload", *labels], [*cells, ["overall", *map(_cell, rows)]], notes)


def _cell(score: Speedup) -> str:
    if score["diverged"]:
        return f"{times(score)} ({score['diverged']} diverged)"
    return f"{times(score)} ({span})" if (span := interval(score)) else times(score)


def _on_errors(records: Records) -> list[str]:
    """The first error of each optimizer that raised one."""
    notes = {}
    for name, part in records.parts.items():
        for run in part.trials + part.runs + part.baselines:
            if run.get("failed"):
                label = run["optimizer"]
                notes.setdefault(label, f"{label}, on {name}: {run['diverged']}")
    return list(notes.values())


def _leaderboard(records: Records, rows: Sequence[SuiteRow]) -> Table:
    columns = {
        "#": [str(row["rank"]) for row in rows],
        "optimizer": [printable(row["optimizer"]) for row in rows],
        "speed-up": [times(row) for row in rows],
        f"{CONFIDENCE:.0%} interval": [interval(row) or NOTHING for row in rows],
        "step cost": [step_cost(row) or NOTHING for row in rows],
        "rate sensitivity": [sensitivity(row) or NOTHING for row in rows],
    }
    notes = [
        "speed-up: how many times the gradient evaluations tuned AdamW needs to reach the same "
        f"test loss, as a geometric mean over the {len(records.leaderboard)} workloads.",
        ONE_SEED
        if rows[0]["speedup_low"] is None
        else "Intervals include the search's luck. Places whose intervals overlap may swap.",
        "step cost: the time of a step, gradients included, over AdamW's. It is not in the score.",
        f"rate sensitivity: the share of the speed-up lost at {RATE_STEP:.1f} times the best rate, "
        f"or at 1/{RATE_STEP:.1f} of it.",
    ]
    if any(row["bound"] for row in rows):
        notes.append(_BOUNDS)
    if any(row["diverged"] for row in rows):
        columns["diverged"] = [str(row["diverged"] or NOTHING) for row in rows]
        notes.append(f"diverged: seeds of any workload with no result. Each is {BUDGETS[0]:g}×.")
    named = named_rows(records, rows)
    marked = [rows.index(row) for row in named] if len(named) < len(rows) else []
    table = Table.of(f"Leaderboard of {records.config['data']}", columns, notes)
    return dataclasses.replace(table, marked=marked)
