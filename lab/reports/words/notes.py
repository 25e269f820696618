"""The sentences under the tables, which say how far their figures can be trusted."""

from collections.abc import Sequence
from typing import Any

from ...results import CONFIDENCE, Config, Records, Row, Verdict, failures, pair_count, runs_of
from .text import counted

ONE_SEED = "One seed, so no interval is possible: small differences may be luck."


def scope(records: Records) -> str:
    """What the comparison holds for."""
    if not records.config["tune"]:
        return (
            "Untuned, so any verdict is about these settings alone. "
            "Tune (--tune) to compare the optimizers."
        )
    if not records.is_tuned_by_seed:
        return (
            "One search chose the settings for all seeds, so any verdict is about these settings "
            "alone: a gap may be the search's luck. Run or resume the comparison again to tell."
        )
    if records.is_tuned_for_target:
        return (
            "Tuned to reach the target, so any verdict on the loss is about these settings alone."
        )
    if records.has_listed_rates:
        return "Rates came from a list, so any verdict is about the listed rates alone."
    return "Each seed had its own search, so the differences include the search's luck."


def on_intervals(records: Records, rows: Sequence[Row]) -> list[str]:
    if records.config["seeds"] == 1:
        return [ONE_SEED]
    notes = []
    if pairs := pair_count(len(rows)):
        notes.append(
            f"behind by: the loss minus the leader's, ± a {CONFIDENCE:.0%} paired t-interval"
            + (f", Bonferroni-corrected for all {pairs} pairs." if pairs > 1 else ".")
        )
    if any(row["verdict"] == Verdict.UNCLEAR for row in rows):
        notes.append(f"{Verdict.UNCLEAR}: these seeds cannot tell. More seeds narrow the interval.")
    return notes


def when_scored(config: Config) -> str:
    every = config.get("score_every")
    if every == 1:
        return "after each step"
    ends = "after each epoch" if config["epochs"] > 1 else "at the end"
    return f"every {counted(every, 'step')} and {ends}" if every else ends


def on_target(records: Records) -> list[str]:
    """How often the target was checked, and how its figures were taken."""
    config = records.config
    every = config.get("score_every")
    notes = [f"Checked {when_scored(config)}; a diverged run is a miss."]
    if config["seeds"] > 1:
        notes[0] += " Medians over all seeds, if most got there."
    if every != 1:
        notes.append(
            f"To check more often, {'lower' if every else 'set'} score_every (--score-every STEPS)."
        )
    return notes


def on_tuning(records: Records, rows: Sequence[Row]) -> list[str]:
    if not records.config["tune"]:
        return []
    notes = [f"untuned: the mean {records.split} loss at the settings before the search."]
    if records.is_tuned_by_seed and records.config["seeds"] > 1:
        notes.insert(0, "rate: the median of the seeds' tuned rates.")
    for row in rows:
        if (outcome := records.search.get(row["optimizer"])) and (best := outcome["best"]):
            winners = outcome.get("winners", [best])
            others = [name for name in best if name != "learning_rate"]
            if spans := [f"{name}={_span([each[name] for each in winners])}" for name in others]:
                notes.append(f"{row['optimizer']} was tuned to {', '.join(spans)}.")
    if edges := [f"{row['optimizer']} ({edge})" for row in rows if (edge := row.get("at_edge"))]:
        notes.append(
            f"* Best at the edge of the search, so wider may be better: {', '.join(edges)}."
        )
    return notes


def _span(values: Sequence[Any]) -> str:
    """What the seeds chose."""
    distinct = list(dict.fromkeys(map(repr, values)))
    if len(distinct) > 2 and all(type(value) in (int, float) for value in values):
        return f"{min(values):.3g} to {max(values):.3g}"
    return " or ".join(distinct)


def on_evaluations(rows: Sequence[Row]) -> list[str]:
    """Empty if each step took one gradient."""
    ratios = [
        f"{row['optimizer']} {evaluations / steps:.3g}"
        for row in rows
        if (steps := row["steps"]) and (evaluations := row["evaluations"]) and evaluations != steps
    ]
    note = f"Equal epochs are not equal work. Gradient evaluations a step: {', '.join(ratios)}."
    return [note] if ratios else []


def on_failures(records: Records, rows: Sequence[Row]) -> list[str]:
    notes = []
    for row in rows:
        label = row["optimizer"]
        runs = runs_of(label, records.runs)
        if first := next((run for run in runs if run["diverged"]), None):
            lead = f"{label} {failures(runs)} seeds. Seed {first['seed']}"
            notes.append(f"{label if len(runs) == 1 else lead}: {first['diverged']}")
        trials = runs_of(label, records.trials)
        if errors := [trial["diverged"] for trial in trials if trial.get("failed")]:
            notes.append(f"{label}, in {len(errors)} of {len(trials)} trials: {errors[0]}")
    if any(0 < row["diverged"] < row["seeds"] for row in rows):
        notes.append("Means leave diverged seeds out, so fewer divergences always rank higher.")
    return notes
