"""The method of an experiment, in sentences made from its config."""

from typing import Any

from ..results import CONFIDENCE, Config, Records, Span, pair_count, runs_of
from .notes import scope
from .text import counted, spell


def method(records: Records) -> list[str]:
    """Paragraphs."""
    search = [_search(records)] if records.config["tune"] else []
    return [_training(records.config), *search, _runs(records), _statistics(records)]


def settings_by_optimizer(records: Records) -> dict[str, list[str]]:
    """What each optimizer ran with, and what was searched for it."""
    described = {}
    for label in records.config["optimizers"]:
        runs = runs_of(label, records.runs)
        space = records.config.get("space", {}).get(label, {})
        by_seed = space.keys() if records.is_tuned_by_seed else ()
        lines = [
            spell({name: value for name, value in run["options"].items() if name not in by_seed})
            for run in runs[:1]
        ]
        if trials := runs_of(label, records.trials):
            spans = "; ".join(f"{name} {_span(values)}" for name, values in space.items())
            lines.append(
                f"Searched {spans or 'the rate'}. Trials: {len(trials)}, of which "
                f"{sum(bool(trial['diverged']) for trial in trials)} diverged."
            )
        for run in runs if by_seed else ():
            chosen = {name: run["options"].get(name) for name in by_seed}
            lines.append(f"Seed {run['seed']}: {spell(chosen)}")
        described[label] = lines
    return described


def _span(values: Span | list[Any]) -> str:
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
        f"{counted(config['epochs'], 'epoch')} in shuffled batches of {config['batch_size']}, "
        f"on the schedule {config['schedule']!r}"
    )
    if warmup := config.get("warmup"):
        text += f" after a warm-up of {counted(warmup, 'epoch')}"
    if patience:
        watched = "validation" if config["rows"].get("validation") else "training"
        text += (
            f". A run stops after {counted(patience, 'epoch')} without a lower {watched} loss, "
            "and its best epoch is the one reported"
        )
    return text + "."


def _search(records: Records) -> str:
    config = records.config
    final_seeds = range(config["seed"], config["seed"] + config["seeds"])
    survey = next((t["seed"] for t in records.trials if t["seed"] not in final_seeds), None)
    text = f"Each optimizer had a budget of {config.get('budget')} trials, on "
    if survey is None:
        text += "each seed, with any ranges' values shifted at random."
    elif records.is_tuned_by_seed:
        text += (
            f"seed {survey}, to find the region of good rates. Each reported seed then had a "
            "search of its own there, shifted at random, for a rate better than those a "
            "quarter of a decade above and below."
        )
    else:
        text += f"seed {survey}, and its winner was then run on fresh seeds."
    aim = "lowest validation loss"
    if records.is_tuned_for_target:
        aim = f"fewest gradient evaluations to a training loss of {config['target_loss']:g}"
    text += f" The {aim} won, and no trial saw the test set."
    if extended := sum(each["extended"] for each in records.search.values()):
        text += (
            " Where the best rate was at the edge of its range, the search went further: "
            f"{counted(extended, 'extra trial')} in all."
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
        f"t-intervals on {counted(count - 1, 'degree')} of freedom."
    )
    if pairs > 1:
        text += (
            f" Since the same runs pick the leader, they are Bonferroni-corrected for all {pairs} "
            "pairs of optimizers, and so hold all at once."
        )
    return text + (
        " They assume roughly normal differences, and cover the luck of initial weights and "
        "batches, for this split of the data. “No clear difference” means that the interval "
        f"includes zero, not that the two are equal. {scope(records)}"
    )
