"""Dot plots of the ranking, with one line for each optimizer."""

import math
from collections.abc import Sequence
from statistics import median_high
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...results import CONFIDENCE, Records, Row, Verdict, finals, runs_of
from .looks import BLUE, LITERAL, LOG_LIMITS, VERMILION, ceiling, plain_log_ticks, short, tidy

ROOM = 1.5  # Final losses lie close together, and a poor one would hide the gaps between them.
LOG_RATIO = 100  # Final losses that span more than this get a log scale.
LOG_ROOM = 1e6  # As `ROOM`, on such a scale.


def draw_ranking(records: Records, rows: Sequence[Row]) -> Figure:
    loss = f"{records.split}_loss"
    seeds = [finals(runs_of(row["optimizer"], records.runs), loss) for row in rows]
    means, untuned = ([row.get(key) for row in rows] for key in (loss, f"default_{loss}"))
    known = [value for value in means + untuned if value is not None]
    reached = [x for x in means if x is not None]
    high = ceiling([*seeds, known], reached, ROOM)
    figure, axes = _lines(rows, f"{records.split} loss (lower is better)")
    values = [x for each in (*seeds, known) for x in each]
    if 0 < LOG_RATIO * min(values) < median_high(reached):
        high = max(x for x in values if x <= LOG_ROOM * median_high(reached))
        low, high = np.clip([min(values), high], *LOG_LIMITS).tolist()
        axes.set(xscale="log", xlim=(low / 3, high * 3))
        axes.set_xlabel(f"{records.split} loss (log scale, lower is better)")
        plain_log_ticks(axes.xaxis, math.inf)
    else:
        axes.locator_params("x", nbins=6)

    def dots(values: Sequence[Sequence[Any]], marker: str, label: str, **look: Any) -> None:
        points = [(x, y) for y, each in enumerate(values) for x in each if x is not None]
        inside = np.reshape([(x, y) for x, y in points if x <= high], (-1, 2))
        axes.plot(*inside.T, marker, label=label if points else None, **look)
        for y in {y for x, y in points if x > high}:
            _off_scale(axes, y, **look | {"markersize": 6})

    tuned = records.config["tune"]
    dots([[x] for x in untuned], "s", "untuned", color=VERMILION, fillstyle="none")
    dots([[x] for x in means], "o", "tuned" if tuned else "mean", color=BLUE)
    if records.config["seeds"] > 1:
        dots(seeds, "|", "each seed", color="black", markersize=11, markeredgewidth=0.7)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def draw_differences(records: Records, rows: Sequence[Row]) -> Figure:
    title = f"{records.split} loss minus the leader's, with {CONFIDENCE:.0%} intervals"
    figure, axes = _lines(rows, title)
    highs = [row["difference_high"] for row in rows if row["difference_high"] is not None]
    high = ceiling([highs], highs)
    axes.axvline(0, color="black", linewidth=0.8)
    for y, row in enumerate(rows):
        lowest, middle, highest = row["difference_low"], row["difference"], row["difference_high"]
        if row["verdict"] == Verdict.LEADER:
            axes.plot(0, y, "D", color="black")
        elif lowest is None or middle is None or highest is None:
            continue
        elif middle > high:
            _off_scale(axes, y, color=BLUE)
        else:
            axes.plot([lowest, highest], [y, y], "|-", color=BLUE)
            face = BLUE if row["verdict"] == Verdict.WORSE else "white"
            axes.plot(middle, y, "o", color=BLUE, markerfacecolor=face)
    return figure


def _lines(rows: Sequence[Row], across: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7.5, 1.5 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    places = range(len(rows))
    axes.set_yticks(places, [short(row["optimizer"]) for row in rows], **LITERAL)
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=across)
    verdicts = axes.secondary_yaxis("right")
    verdicts.set_ticks(places, [row["verdict"] for row in rows], fontsize=9)
    verdicts.tick_params(length=0, pad=10)
    verdicts.spines["right"].set_visible(False)
    if len(rows) > 1:
        title = f"Verdicts are about {rows[0]['verdict_about']}"
        axes.set_title(title, loc="right", fontsize=9, y=1)
    tidy(axes)
    return figure, axes


def _off_scale(axes: Axes, y: int, **look: Any) -> None:
    axes.plot(1, y, ">", transform=axes.get_yaxis_transform(), clip_on=False, **look)
