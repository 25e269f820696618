"""A suite's plots: the leaderboard, the speed-ups by workload, and AdamW's curves."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.typing import LineStyleType

from ...results import BUDGETS, CONFIDENCE, REFERENCE, Records, SuiteRow, standings
from ..words import MOST_NAMED, named_rows
from .leaderboard import MARKERS_BY_BOUND, draw_leaderboard, speedup_axis
from .looks import COLOURS, LITERAL, Plot, plain_legend, short, spaced, tidy

PANELS_ACROSS = 4
_NAMED_COLOURS = (COLOURS[1], COLOURS[0], COLOURS[2], COLOURS[4])


def suite_plots(records: Records) -> Iterator[Plot]:
    rows = standings(records.leaderboard)
    named = named_rows(records, rows)
    marked = [row["optimizer"] for row in named] if len(named) < len(rows) else []
    caption = "Speed-up over tuned AdamW, as a geometric mean over the workloads."
    if rows[0]["speedup_low"] is not None:
        caption += f" Whiskers are {CONFIDENCE:.0%} intervals."
    yield Plot("leaderboard", caption, draw_leaderboard(rows, marked, records.config["data"]))
    few = named[:MOST_NAMED]
    caption = (
        "Speed-up on each workload. Grey marks are the other optimizers, and a triangle is a bound."
    )
    yield Plot("workloads", caption, _draw_workloads(rows, few))
    caption = (
        "Tuned AdamW's test loss at each budget: the mean, in a band from the lowest seed to the "
        "highest. A dashed line is another optimizer's mean at 1×, if that is on the scale. It "
        "meets the curve near its speed-up, before any charge for extra gradients."
    )
    yield Plot("adamw", caption, _draw_reference(records, few))


def _draw_workloads(rows: Sequence[SuiteRow], named: Sequence[SuiteRow]) -> Figure:
    workloads = list(rows[0]["workloads"])
    height = 1.0 + len(workloads) * (0.3 + 0.09 * len(named))
    figure = spaced(7.5, height, left=1.4, right=0.3, top=0.45, bottom=0.55)
    axes = figure.subplots()
    scores = [score for row in rows for score in row["workloads"].values()]
    speedup_axis(axes, [score["speedup"] for score in scores])
    places = np.arange(len(workloads))
    others = [[s["speedup"] for s in row["workloads"].values()] for row in rows if row not in named]
    axes.plot(np.ravel(others), np.tile(places, len(others)), "|", color="#AAAAAA", markersize=13)
    for i, (row, colour) in enumerate(zip(named, _NAMED_COLOURS, strict=False)):
        shift = 0.17 * (i - (len(named) - 1) / 2)
        for y, score in zip(places + shift, row["workloads"].values(), strict=True):
            low, high = score["speedup_low"], score["speedup_high"]
            if low and high:
                axes.plot([low, high], [y, y], color=colour, linewidth=1.5)
            axes.plot(score["speedup"], y, MARKERS_BY_BOUND[score["bound"]], color=colour)
    axes.set_yticks(places, workloads, **LITERAL)
    axes.tick_params(axis="y", length=0)
    axes.set_ylim(len(workloads) - 0.5, -0.5)
    _key(figure, named, "-", {})
    return figure


def _draw_reference(records: Records, named: Sequence[SuiteRow]) -> Figure:
    board, down = records.leaderboard, math.ceil(len(records.leaderboard) / PANELS_ACROSS)
    named = [row for row in named if row["optimizer"] != REFERENCE]
    figure = spaced(7.5, 1.0 + 1.6 * down, left=0.75, right=0.15, top=0.7, bottom=0.6)
    grid = figure.add_gridspec(down, PANELS_ACROSS, wspace=0.42, hspace=0.55)
    for place, (name, workload) in enumerate(board.items()):
        axes = figure.add_subplot(grid[place])
        _draw_curve(axes, np.array(workload["curves"]))
        axes.set_title(name, fontsize=10, y=1, **LITERAL)
        for row, colour in zip(named, _NAMED_COLOURS, strict=False):
            seeds = workload["entries"][row["optimizer"]]["seeds"]
            if losses := [each["loss"] for each in seeds if each["loss"] is not None]:
                axes.axhline(fmean(losses), color=colour, linestyle="--", linewidth=1.2)
    figure.supxlabel("AdamW's budget, in gradient evaluations", fontsize=10)
    figure.supylabel("test loss", fontsize=10, x=0.01)
    _key(figure, named, "--", {REFERENCE: Line2D([], [], color="black", marker="o", markersize=3)})
    return figure


def _draw_curve(axes: Axes, losses: np.ndarray) -> None:
    x = np.log2(BUDGETS)
    axes.plot(x, losses.mean(axis=0), "o-", color="black", markersize=3, linewidth=1.2)
    axes.fill_between(x, losses.min(axis=0), losses.max(axis=0), color="#DDDDDD", linewidth=0)
    axes.set_xticks(x[::2], [f"{budget:g}×" for budget in BUDGETS[::2]])
    axes.yaxis.set_major_locator(MaxNLocator(3))
    axes.tick_params(labelsize=8)
    axes.set_ylim(axes.get_ylim())  # So that a poor optimizer's line does not flatten the curve.
    tidy(axes)


def _key(
    figure: Figure, named: Sequence[SuiteRow], style: LineStyleType, first: dict[str, Line2D]
) -> None:
    pairs = zip(named, _NAMED_COLOURS, strict=False)
    own = [(short(row["optimizer"]), Line2D([], [], color=c, linestyle=style)) for row, c in pairs]
    if entries := [*first.items(), *own]:
        labels, handles = zip(*entries, strict=True)
        plain_legend(figure, handles, labels, loc="upper center", ncols=5)
