"""Which plots a set of results gets, and what goes into each."""

import io
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import mean

from matplotlib.figure import Figure

from ..results import (
    Records,
    Run,
    Verdict,
    failures,
    final,
    finished,
    rank,
    runs_of,
)
from .dot_plots import draw_differences, draw_ranking
from .line_plots import Curve, draw_curves
from .notes import scope

DPI = 120


@dataclass(frozen=True)
class Picture:
    file_name: str
    caption: str
    png: bytes


def pictures(records: Records) -> list[Picture]:
    drawn = []
    for name, caption, figure in figures(records):
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=DPI)
        drawn.append(Picture(f"{name}.png", caption, png.getvalue()))
    return drawn


def figures(records: Records) -> Iterator[tuple[str, str, Figure]]:
    """Each plot that has something to show, with its name and caption."""
    config, rows, split = records.config, rank(records), records.split
    labels = [row["optimizer"] for row in rows]
    bands = " Lines are means over seeds, and bands run from the lowest seed to the highest."
    bands *= config["seeds"] > 1

    def curves(key: str, across: str) -> Figure:
        lines = [_progress(each, runs_of(each, records.runs), key, across) for each in labels]
        return draw_curves(lines, config["optimizers"], across, key.replace("_", " "))

    if not records.is_plain and finished(records.runs):
        remarks = " An arrowhead marks a value beyond the scale."
        remarks += f" {scope(records)}" * (len(rows) > 1)
        yield "ranking", f"Final {split} loss, best first.{remarks}", draw_ranking(records, rows)
        if any(row["difference_high"] is not None for row in rows):
            caption = f"An interval that crosses zero shows no clear difference.{remarks}"
            yield "differences", caption, draw_differences(records, rows)
    yield "loss", f"Loss on the whole training set.{bands}", curves("train_loss", "epoch")
    if config["task"] == "classification":
        yield (
            "accuracy",
            f"Accuracy on the {split} set.{bands}",
            curves(f"{split}_accuracy", "epoch"),
        )
    elif split != "train":
        yield f"{split}_loss", f"Loss on the {split} set.{bands}", curves(f"{split}_loss", "epoch")
    if not records.is_plain:
        caption = f"Training loss against the time spent on steps.{bands}"
        yield "time", caption, curves("train_loss", "seconds")
    if records.trials:
        caption = "The search. A ring marks a winner, and a cross a trial that diverged."
        if records.is_tuned_by_seed:
            caption += " Small dots are the trials of each seed's own search."
        if records.is_tuned_for_target:
            caption += " The winners were the quickest to the target, not the lowest here."
        lines = [_search(records, label) for label in labels]
        yield (
            "rates",
            caption,
            draw_curves(lines, config["optimizers"], "learning rate", "validation loss"),
        )


def _progress(label: str, runs: Sequence[Run], key: str, across: str) -> Curve:
    """Diverged seeds are drawn only if no seed finished, and are counted in the legend."""
    done = finished(runs)
    shown = done or runs
    histories = [run["history"].get(key, []) for run in shown]
    if done:  # A seed that stopped early keeps its result, or its leaving would flatter the mean.
        epochs = max(map(len, histories))
        padded = [run["history"][key] + [final(run, key)] * epochs for run in done]
        histories = [values[:epochs] for values in padded]
    means = _by_epoch(mean, histories)
    x: Sequence[float] = range(1, len(means) + 1)
    if across == "seconds":
        # Summing mean durations keeps time moving forwards when a slow seed stops early.
        durations = [[b - a for a, b in itertools.pairwise([0, *run["seconds"]])] for run in shown]
        x = list(itertools.accumulate(_by_epoch(mean, durations)))
    curve = Curve(label, x, means)
    if len(shown) > 1 and means:
        curve.band = _by_epoch(min, histories), _by_epoch(max, histories)
    if not runs:
        curve.note = Verdict.NO_SETTING
    elif len(done) < len(runs):
        curve.note = failures(runs)
    return curve


def _by_epoch(
    combine: Callable[[list[float]], float], series: Sequence[Sequence[float]]
) -> list[float]:
    """Over the runs that got as far as each epoch."""
    epochs = itertools.zip_longest(*series)
    return [combine([value for value in values if value is not None]) for values in epochs]


def _search(records: Records, label: str) -> Curve:
    def points(runs: Sequence[Run]) -> list[tuple[float, float]]:
        shown = [run for run in finished(runs) if run["learning_rate"] > 0]  # For the log scale.
        return sorted((run["learning_rate"], final(run, "validation_loss")) for run in shown)

    trials, runs = runs_of(label, records.trials), runs_of(label, records.runs)
    seeds = {run["seed"] for run in runs}
    survey = [trial for trial in trials if trial["seed"] not in seeds]
    main = points(survey or trials)
    others = [trial["options"] | {"learning_rate": None} for trial in survey]
    lowest = sorted(main, key=lambda point: point[1])[:1]
    return Curve(
        label,
        [rate for rate, _ in main],
        [loss for _, loss in main],
        note="" if main else Verdict.NO_SETTING,
        failures=[t["learning_rate"] for t in trials if t["diverged"] and t["learning_rate"] > 0],
        rings=points(runs) if records.is_tuned_by_seed else lowest,
        dots=points([trial for trial in trials if trial["seed"] in seeds]),
        joined=bool(survey) and all(each == others[0] for each in others),
    )
