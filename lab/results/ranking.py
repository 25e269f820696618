"""From runs to a ranking: one row for each optimizer, whether or not it finished."""

import math
from collections.abc import Mapping, Sequence
from statistics import mean, median, stdev
from typing import TYPE_CHECKING, Any

from .intervals import pair_count, paired_interval

if TYPE_CHECKING:
    from .results import Results

Run = Mapping[str, Any]
Row = dict[str, Any]
LEADER, WORSE, UNCLEAR = "leader", "clearly worse", "no clear difference"
NO_INTERVAL, NO_SETTING = "no interval", "all trials diverged"
TARGET_SLACK = 0.1


def runs_of(label: str, runs: Sequence[Run]) -> list[Run]:
    return [run for run in runs if run["optimizer"] == label]


def finished(runs: Sequence[Run]) -> list[Run]:
    return [run for run in runs if not run["diverged"]]


def final(run: Run, key: str) -> float:
    """The value after the last epoch or, with early stopping, the best one."""
    return run["history"][key][(run.get("best_epoch") or 0) - 1]


def finals(runs: Sequence[Run], key: str) -> list[float]:
    return [final(run, key) for run in finished(runs) if key in run["history"]]


def target_loss(results: "Results") -> float | None:
    """The user's, or else one that most runs reach: a little above their median final loss."""
    if (given := results.config.get("target_loss")) is not None:
        return given
    losses = finals(results.runs, "train_loss")
    return float(f"{median(losses) * (1 + TARGET_SLACK):.3g}") if losses else None


def rank(results: "Results") -> list[Row]:
    """Best first: by fewest diverged seeds, then by mean loss. Equal rows share a rank."""
    loss, target = f"{results.split}_loss", target_loss(results)
    rows = [_row(results, label, target) for label in results.config["optimizers"]]

    def merit(row: Row) -> tuple[float, float]:
        return (math.inf, 0) if row[loss] is None else (row["diverged"], row[loss])

    rows.sort(key=merit)
    merits = [merit(row) for row in rows]
    for row in rows:
        row["rank"] = merits.index(merit(row)) + 1
        row |= _against_leader(results, row, rows[0])
    return rows


def _row(results: "Results", label: str, target: float | None) -> Row:
    runs, baselines = runs_of(label, results.runs), runs_of(label, results.baselines)
    row = {
        "rank": None,
        "optimizer": label,
        "learning_rate": runs[0]["learning_rate"] if runs else None,
        "seeds": len(runs),
        "diverged": len(runs) - len(finished(runs)),
    }
    scores = [f"{results.split}_loss"]
    scores += [f"{results.split}_accuracy"] * (results.config["task"] == "classification")
    for key in ["train_loss", *scores]:
        row |= _spread(key, finals(runs, key))
    seconds = [run["seconds"][-1] for run in finished(runs)]
    row["seconds"] = mean(seconds) if seconds else None
    row |= _to_target(runs, target)
    if results.config["tune"]:
        row["default_learning_rate"] = baselines[0]["learning_rate"] if baselines else None
        row["default_diverged"] = len(baselines) - len(finished(baselines))
        for key in scores:
            row |= _spread(f"default_{key}", finals(baselines, key))
        row["at_edge"] = ", ".join(results.search.get(label, {}).get("at_edge", ()))
    return row


def _spread(name: str, values: Sequence[float]) -> Row:
    return {
        name: mean(values) if values else None,
        f"{name}_sd": stdev(values) if len(values) > 1 else None,
    }


def _to_target(runs: Sequence[Run], target: float | None) -> Row:
    """Medians in which a miss takes for ever, so that missing cannot make an optimizer faster."""
    steps, seconds = [], []
    for run in finished(runs) if target is not None else ():
        hits = [i for i, loss in enumerate(run["history"]["train_loss"]) if loss <= target]
        if hits:
            steps.append(run["history"]["steps"][hits[0]])
            seconds.append(run["seconds"][hits[0]])
    misses = [math.inf] * (len(runs) - len(steps))
    mostly_reached = len(steps) > len(misses)
    return {
        "target_loss": target,
        "reached_target": len(steps),
        "steps_to_target": median(steps + misses) if mostly_reached else None,
        "seconds_to_target": median(seconds + misses) if mostly_reached else None,
    }


def _against_leader(results: "Results", row: Row, leader: Row) -> Row:
    difference = low = high = None
    if not row["seeds"]:
        verdict = NO_SETTING
    elif row["diverged"]:  # The seeds that survived are no fair sample, so they get no interval.
        verdict = divergences(row["diverged"], row["seeds"])
    elif row is leader:
        verdict = LEADER
    else:
        own, best = (_loss_by_seed(results, each["optimizer"]) for each in (row, leader))
        differences = [own[seed] - best[seed] for seed in own if seed in best]
        difference, verdict = mean(differences) if differences else None, NO_INTERVAL
        if len(differences) > 1:
            low, high = paired_interval(differences, pair_count(len(results.config["optimizers"])))
            verdict = WORSE if low > 0 else UNCLEAR
    return {
        "difference": difference,
        "difference_low": low,
        "difference_high": high,
        "verdict": verdict,
    }


def divergences(count: int, seeds: int) -> str:
    return "diverged" if seeds == 1 else f"diverged in {count} of {seeds}"


def _loss_by_seed(results: "Results", label: str) -> dict[int, float]:
    runs = finished(runs_of(label, results.runs))
    return {run["seed"]: final(run, f"{results.split}_loss") for run in runs}
