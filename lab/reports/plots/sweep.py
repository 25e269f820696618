"""A sweep's plots: what each optimizer reached, and at which rate, against the setting."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean, median
from typing import Any

from matplotlib.figure import Figure

from ...results import Records, Row, Run, finals, finished, rank, runs_of
from ..words import shown
from .lines import Across, Curve, draw_curves
from .looks import Plot
from .measures import RATIO, UPDATE

LOG_RATIO = 4  # Values that span this much get a log scale.
# The point to draw, if there is one, and the seeds' own values for its band.
Reader = Callable[[Row, Sequence[Run]], tuple[float | None, Sequence[float]]]


def sweep_plots(records: Records) -> Iterator[Plot]:
    sweep, parts = records.config.get("sweep"), list(records.parts.values())
    assert sweep
    labels, loss = records.config["optimizers"], f"{parts[0].split}_loss"
    places, across = _axis(sweep["setting"], sweep["values"])
    rows = [{row["optimizer"]: row for row in rank(part)} for part in parts]
    ranked = sorted(labels, key=lambda label: fmean(each[label]["rank"] for each in rows))

    def draw(read: Reader, up: str, *, all_shown: bool) -> Figure:
        curves = []
        for label in ranked:
            runs = [runs_of(label, part.runs) for part in parts]
            readings = [read(each[label], own) for each, own in zip(rows, runs, strict=True)]
            fell = [bool(each[label]["diverged"]) for each in rows]
            curves.append(_curve(label, places, readings, fell))
        ends = [max(curve.y) for curve in curves if curve.y]
        return draw_curves(curves, labels, across, up, [max(ends)] if all_shown and ends else ends)

    bands = " Bands run from the lowest seed to the highest." if records.config["seeds"] > 1 else ""
    if parts[0].is_tuned_for_target:
        caption = (
            f"Median gradient evaluations to a training loss of {parts[0].config['target_loss']:g}."
            " A cross marks a value at which most seeds missed it, or some diverged."
        )
        figure = draw(
            lambda row, _: (row["evaluations_to_target"], ()), "gradients to target", all_shown=True
        )
        yield Plot("sweep_target", caption, figure)
    caption = f"Mean {parts[0].split} loss, tuned at each value.{bands} A cross marks divergence."
    figure = draw(
        lambda row, runs: (row[loss], finals(runs, loss)), loss.replace("_", " "), all_shown=False
    )
    yield Plot("sweep", caption, figure)
    caption = f"The median tuned rate.{bands} A cross marks divergence."
    yield Plot("sweep_rates", caption, draw(_rates, "learning rate", all_shown=True))
    for name, of_run, up, what in _MEASURES:
        if any(of_run(run) is not None for part in parts for run in finished(part.runs)):
            figure = draw(functools.partial(_measured, of_run), up, all_shown=True)
            yield Plot(name, f"{what}{bands} A cross marks divergence.", figure)


def _typical_update(run: Run) -> float | None:
    measures = run.get("measures", {})
    sizes = [size for key in measures if key.startswith(UPDATE) for size in measures[key]]
    return median(sizes) if sizes else None


def _last_sharpness(run: Run) -> float | None:
    values = run.get("measures", {}).get("sharpness")
    return values[-1] if values else None


_MEASURES = (
    ("sweep_updates", _typical_update, RATIO, "A run's median update, over its steps and layers."),
    ("sweep_sharpness", _last_sharpness, "sharpness", "The last sharpness that a run measured."),
)


def _measured(
    of_run: Callable[[Run], float | None], _: Row, runs: Sequence[Run]
) -> tuple[float | None, list[float]]:
    values = [value for run in finished(runs) if (value := of_run(run)) is not None]
    return fmean(values) if values else None, values


def _rates(row: Row, runs: Sequence[Run]) -> tuple[float | None, list[float]]:
    rates = [run["learning_rate"] for run in runs]
    return row["learning_rate"] if finished(runs) else None, rates


def _axis(setting: str, values: Sequence[Any]) -> tuple[list[float], Across]:
    """Numbers keep their distances, unless that would crowd them. Others are evenly spaced."""
    places, log = list(map(float, range(len(values)))), False
    if all(type(value) in (int, float) for value in values):
        order = sorted(values)
        log = order[0] > 0 and order[-1] >= LOG_RATIO * order[0]
        gaps = [high - low for low, high in itertools.pairwise(order)]
        is_crowded = not log and 12 * min(gaps, default=0) < sum(gaps)
        places = [float(order.index(value) if is_crowded else value) for value in values]
    return places, Across(setting, log, dict(zip(places, map(shown, values), strict=True)))


def _curve(
    label: str,
    places: Sequence[float],
    readings: Sequence[tuple[float | None, Sequence[float]]],
    fell: Sequence[bool],
) -> Curve:
    x, y, lows, highs, failures = [], [], [], [], []
    for place, (value, seeds), has_fallen in sorted(zip(places, readings, fell, strict=True)):
        if value is None or has_fallen:
            failures.append(place)
        if value is not None:
            x.append(place)
            y.append(value)
            lows.append(min(seeds, default=value))
            highs.append(max(seeds, default=value))
    return Curve(label, x, y, band=(lows, highs), failures=failures, gaps=sorted({*places} - {*x}))
