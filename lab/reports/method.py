"""The method of an experiment, in sentences made from its config."""

from typing import Any

from ..results import (
    CONFIDENCE,
    Config,
    Records,
    pair_count,
    runs_of,
)
from .tables import spell


def method(records: Records) -> list[str]:
    """Paragraphs."""
    search = [_search(records)] if records.config["tune"] else []
    return [_training(records.config), *search, _runs(records), _statistics(records)]


def settings_by_optimizer(records: Records) -> dict[str, list[str]]:
    """What each optimizer ran with, and what was searched for it."""
    described = {}
    for label in records.config["optimizers"]:
        lines = [spell(run["options"]) for run in runs_of(label, records.runs)[:1]]
        if trials := runs_of(label, records.trials):
            space = records.config.get("space", {}).get(label, {})
            spans = "; ".join(f"{name} {_span(values)}" for name, values in space.items())
            extended = records.search.get(label, {}).get("extended", 0)
            lines.append(
                f"Searched {spans or 'the rate'}. Trials: {len(trials)}, of which {extended} went "
                f"past the edge and {sum(bool(trial['diverged']) for trial in trials)} diverged."
            )
        described[label] = lines
    return described


def _span(values: Any) -> str:
    if not isinstance(values, dict):
        return f"among {values}"
    return f"from {values['low']:g} to {values['high']:g}" + " on a log scale" * values["log"]


def _training(config: Config) -> str:
    net, patience = config["net"], config.get("patience")
    rows = ", ".join(f"{count:,} {name}" for name, count in config["rows"].items() if count)
    widths = "–".join(str(w["class"] if isinstance(w, dict) else w) for w in net["widths"])
    rest = {name: value for name, value in net.items() if name != "widths"}
    if len(net["widths"]) == 2:
        rest.pop("activation", None)  # Only hidden layers use it.
    text = (
        f"The task is {config['task']} on {config['data']} (rows: {rows}). The net has layers "
        f"{widths} ({spell(rest)}). It trains for {'at most ' * bool(patience)}"
        f"{_count(config['epochs'], 'epoch')} in shuffled batches of {config['batch_size']}, "
        f"on the schedule {config['schedule']!r}"
    )
    if warmup := config.get("warmup"):
        text += f" after a warm-up of {_count(warmup, 'epoch')}"
    if patience:
        text += (
            f". A run stops after {_count(patience, 'epoch')} without a lower validation loss, "
            "and its best epoch is the one reported"
        )
    return text + "."


def _search(records: Records) -> str:
    seeds = ", ".join(map(str, sorted({trial["seed"] for trial in records.trials})))
    text = (
        f"Each optimizer had a budget of {records.config['budget']} trials, on seed {seeds}. The "
        "lowest validation loss won, and no trial saw the test set. The winner, and the untuned "
        "settings for comparison, were then run on fresh seeds."
    )
    if extended := sum(each["extended"] for each in records.search.values()):
        text += (
            " Where the best rate was at the edge of its range, the search went further: "
            f"{_count(extended, 'extra trial')} in all."
        )
    return text


def _runs(records: Records) -> str:
    first, count = records.config["seed"], records.config["seeds"]
    seeds = f"seed {first}" if count == 1 else f"seeds {first} to {first + count - 1}"
    return (
        f"The reported runs use {seeds}. Within a seed, every optimizer starts from the same "
        "weights and sees the same batches. Training loss is measured on the whole training set "
        "after each epoch. Seconds count the training steps of all epochs, not the scoring."
    )


def _statistics(records: Records) -> str:
    count, pairs = records.config["seeds"], pair_count(len(records.config["optimizers"]))
    text = f"Optimizers rank by fewest diverged runs, then by mean {records.split} loss."
    if count == 1:
        return f"{text} With one seed, no interval is possible."
    if not pairs:
        return text
    text += (
        f" Differences from the leader are paired by seed, with two-sided {CONFIDENCE:.0%} "
        f"t-intervals on {_count(count - 1, 'degree')} of freedom."
    )
    if pairs > 1:
        text += (
            f" Since the same runs pick the leader, they are Bonferroni-corrected for all {pairs} "
            "pairs of optimizers, and so hold all at once."
        )
    return text + (
        " They assume roughly normal differences, and cover the luck of initial weights and "
        "batches, not that of the data's split or of a search. “No clear difference” means that "
        "the interval includes zero, not that the two are equal."
    )


def _count(number: float, noun: str) -> str:
    return f"{number:g} {noun}" + "s" * (number != 1)
