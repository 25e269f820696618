"""Line plots with one curve for each optimizer, in as many panels as keep them readable."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from .drawing import COLOURS, GREY, ceiling, legend, plain_log_ticks, short, style, tidy

MARKERS_PER_CURVE = 8
LOG_RATIO = 4  # Losses that span more than this get a log scale.


@dataclass
class Curve:
    """`band` is (lows, highs). `failures` are the x values where training diverged."""

    label: str
    x: Sequence[float]
    y: Sequence[float]
    note: str = ""
    band: tuple[Sequence[float], Sequence[float]] | None = None
    failures: Sequence[float] = field(default_factory=list)
    chosen: tuple[float, float] | None = None
    joined: bool = True


def draw_curves(ranked: Sequence[Curve], order: Sequence[str], across: str, up: str) -> Figure:
    """`ranked` is best first, and neighbours share a panel. Styles follow `order` within each."""
    count = math.ceil(len(ranked) / len(COLOURS))
    groups = np.array_split(np.arange(len(ranked)), count)
    figure = Figure(figsize=(7.5, 4.2 if count == 1 else 2.7 * count), layout="constrained")
    panels = figure.subplots(count, sharex=True, sharey=True, squeeze=False)[:, 0]
    low, high = _scale(panels[0], ranked, across, up)
    for axes, group in zip(panels, groups, strict=True):
        own = sorted((ranked[i] for i in group), key=lambda curve: order.index(curve.label))
        for curve in ranked:
            if curve not in own and curve.joined:
                axes.plot(curve.x, _bounded(curve.y, high), color=GREY, linewidth=0.8, zorder=1)
        lines = [_draw(axes, curve, i, high) for i, curve in enumerate(own)]
        legend(axes, lines, [_caption(curve, low, high) for curve in own])
        tidy(axes)
        axes.set_ylabel(up + " (log scale)" * (axes.get_yscale() == "log"))
        axes.tick_params(labelbottom=True)
        if count > 1:
            title = f"Places {group[0] + 1} to {group[-1] + 1}, with the others in grey"
            axes.set_title(title, loc="left", fontsize=10)
    panels[-1].set_xlabel(across)
    return figure


def _scale(axes: Axes, curves: Sequence[Curve], across: str, up: str) -> tuple[float, float]:
    """Set up both axes, and return the lowest and highest values that show."""
    if across == "epoch":
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    if by_rate := across == "learning rate":
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis, math.inf)
    drawn = [curve for curve in curves if len(curve.y)]
    if not drawn:
        return 0, 1
    series = [each for curve in drawn for each in curve.band or [curve.y]]
    typical = [min(curve.y) if by_rate else curve.y[0] for curve in drawn]
    low, high = min(map(min, series)), max(map(max, series))
    if up.endswith("accuracy"):
        errors = [[1 - value for value in each] for each in series]
        low = 1 - ceiling(errors, [1 - value for value in typical])
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    else:
        high = ceiling(series, typical)
    if up.endswith("loss") and 0 < LOG_RATIO * low < high:
        axes.set_yscale("log")
        plain_log_ticks(axes.yaxis, high / low)
        margin = min((high / low) ** 0.06, 10)
        axes.set_ylim(low / margin, high * margin)
    else:
        margin = 0.06 * ((high - low) or abs(high) or 1)
        axes.set_ylim(low - margin, high + margin)
    return axes.get_ylim()


def _bounded(values: Sequence[float], high: float) -> np.ndarray:
    """Far enough to leave the picture, but not so far that drawing overflows."""
    return np.minimum(values, 1e3 * abs(high))


def _draw(axes: Axes, curve: Curve, index: int, high: float) -> Line2D:
    look = style(index) | ({} if curve.joined else {"linestyle": "none"})
    colour, stride = look["color"], max(1, len(curve.x) // MARKERS_PER_CURVE)
    # Staggered, so that curves that coincide can both be seen.
    every = (index % stride, stride) if curve.chosen is None else None
    (line,) = axes.plot(curve.x, _bounded(curve.y, high), markevery=every, **look)
    if curve.band:
        lows, highs = (_bounded(edge, high) for edge in curve.band)
        axes.fill_between(curve.x, lows, highs, color=colour, alpha=0.15, linewidth=0)
    if curve.chosen:
        axes.plot(*curve.chosen, "o", color=colour, markersize=13, fillstyle="none")
    if curve.failures:
        top = [0.97 - 0.035 * index] * len(curve.failures)
        place = {"transform": axes.get_xaxis_transform(), "color": colour}
        axes.plot(curve.failures, top, "x", markersize=11, **place)
        axes.plot(curve.failures, top, look["marker"], markersize=4, **place)
    return line


def _caption(curve: Curve, low: float, high: float) -> str:
    shown = [low <= value <= high for value in curve.y]
    # A search is meant to go too far, so there only a curve that is wholly missing needs a word.
    hidden = shown and not (any(shown) if curve.chosen else shown[-1])
    note = curve.note or ("off the scale" if hidden else "")
    return short(curve.label) + f"\n({note})" * bool(note)
