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
    divergences,
    final,
    finished,
    rank,
    runs_of,
)
from .dot_plots import draw_differences, draw_ranking
from .line_plots import Curve, draw_curves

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
        arrows = " An arrowhead marks a value beyond the scale."
        yield "ranking", f"Final {split} loss, best first.{arrows}", draw_ranking(records, rows)
        if any(row["difference_high"] is not None for row in rows):
            caption = f"An interval that crosses zero shows no clear difference.{arrows}"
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
        caption = "The search. A ring marks the winner, and a cross a trial that diverged."
        lines = [_search(each, runs_of(each, records.trials)) for each in labels]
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
        curve.note = divergences(len(runs) - len(done), len(runs))
    return curve


def _by_epoch(
    combine: Callable[[list[float]], float], series: Sequence[Sequence[float]]
) -> list[float]:
    """Over the runs that got as far as each epoch."""
    epochs = itertools.zip_longest(*series)
    return [combine([value for value in values if value is not None]) for values in epochs]


def _search(label: str, trials: Sequence[Run]) -> Curve:
    trials = [trial for trial in trials if trial["learning_rate"] > 0]  # For the log scale.
    points = sorted((t["learning_rate"], final(t, "validation_loss")) for t in finished(trials))
    others = [trial["options"] | {"learning_rate": None} for trial in trials]
    return Curve(
        label,
        [rate for rate, _ in points],
        [loss for _, loss in points],
        note="" if points else Verdict.NO_SETTING,
        failures=[trial["learning_rate"] for trial in trials if trial["diverged"]],
        chosen=min(points, key=lambda point: point[1], default=None),
        joined=all(each == others[0] for each in others),
    )
