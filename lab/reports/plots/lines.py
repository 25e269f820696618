"""Line plots with one curve for each optimizer, in as many panels as keep them readable."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median_low

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from .looks import (
    COLOURS,
    GREY,
    LITERAL,
    LOG_LIMITS,
    ceiling,
    legend,
    plain_log_ticks,
    short,
    style,
    tidy,
)

MARKERS_PER_CURVE = 8
LOG_RATIO = 4  # Losses that span more than this get a log scale.
TO_ZERO = 1000  # The same, for those that reach zero.
ROUNDING = 1e-7  # A spread of less than this share is drawn flat.


@dataclass
class Curve:
    """`band` is (lows, highs). `failures` are the x values where training diverged.

    The line breaks at `gaps`, which are x values that have no y.
    """

    label: str
    x: Sequence[float]
    y: Sequence[float]
    note: str = ""
    band: tuple[Sequence[float], Sequence[float]] | None = None
    failures: Sequence[float] = field(default_factory=list)
    rings: Sequence[tuple[float, float]] = ()
    dots: Sequence[tuple[float, float]] = ()
    joined: bool = True
    gaps: Sequence[float] = ()

    def broken(self, values: Sequence[float] | np.ndarray) -> np.ndarray:
        """One value for each x, with NaN put in at the gaps."""
        return np.insert(np.asarray(values, float), np.searchsorted(self.x, self.gaps), np.nan)

    @property
    def heights(self) -> Sequence[Sequence[float]]:
        """What the vertical scale should hold."""
        return self.band or [self.y, [y for _, y in self.rings]]

    @property
    def outcome(self) -> float:
        return min((y for _, y in self.rings), default=self.y[-1])


@dataclass(frozen=True)
class Across:
    """The horizontal axis. `ticks` has the text for each place, if the places are fixed."""

    label: str
    log: bool = False
    ticks: Mapping[float, str] | None = None


def draw_curves(
    ranked: Sequence[Curve], order: Sequence[str], across: Across, up: str, typical: Sequence[float]
) -> Figure:
    """`ranked` is best first, and neighbours share a panel. Styles follow `order` within each.

    A value far above the `typical` ones is left off the scale.
    """
    count = math.ceil(len(ranked) / len(COLOURS))
    groups = np.array_split(np.arange(len(ranked)), count)
    figure = Figure(figsize=(7.5, 4.2 if count == 1 else 2.7 * count))
    figure.set_layout_engine("tight", pad=0.4, h_pad=0.8)  # Half the time of "constrained".
    panels = figure.subplots(count, sharex=True, squeeze=False)[:, 0]
    _set_across(list(panels), across, ranked)
    for axes, group in zip(panels, groups, strict=True):
        own = sorted(
            (ranked[i] for i in group.tolist()), key=lambda curve: order.index(curve.label)
        )
        limits = _scale(axes, own, typical, up)
        _draw_in_grey(axes, [each for each in ranked if each not in own and each.joined], limits)
        lines = [_draw(axes, curve, i, limits) for i, curve in enumerate(own)]
        legend(axes, lines, [_caption(curve, *limits) for curve in own])
        tidy(axes)
        axes.set_ylabel(up + (" (log scale)" if axes.get_yscale() == "log" else ""))
        axes.tick_params(labelbottom=True)
        if count > 1:
            title = f"Places {group[0] + 1} to {group[-1] + 1}, with the others in grey"
            axes.set_title(title, loc="left", fontsize=10, y=1)  # A given y saves measuring.
    panels[-1].set_xlabel(short(across.label), **LITERAL)
    return figure


def _set_across(panels: Sequence[Axes], across: Across, curves: Sequence[Curve]) -> None:
    first = panels[0]
    if across.log:
        first.set_xscale("log")
        plain_log_ticks(first.xaxis, math.inf)
    if across.ticks:
        names = list(map(short, across.ticks.values()))
        slant = {"rotation": 30, "ha": "right"} if len(names) * max(map(len, names)) > 50 else {}
        for axes in panels:
            axes.set_xticks(list(across.ticks), names, **LITERAL, **slant)
            axes.update_datalim([(place, 1) for place in across.ticks], updatey=False)
    elif across.log:
        places = [x for curve in curves for x in (*curve.x, *curve.failures)]
        places = [*places, *(x for curve in curves for x, _ in curve.dots)] or [1]
        first.set_xlim(min(places) / 2, max(places) * 2)
    elif across.label != "seconds":
        first.xaxis.set_major_locator(
            MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
        )


def _scale(
    axes: Axes, curves: Sequence[Curve], typical: Sequence[float], up: str
) -> tuple[float, float]:
    """Fit the vertical axis to the curves, less any blow-up, and return its limits."""
    curves = [curve for curve in curves if curve.y]
    if not curves:
        return axes.set_ylim(*sorted([0, 2 * median_low(typical or [0]) or 1]))
    is_accuracy = up.endswith("accuracy")
    if is_accuracy:
        axes.yaxis.set_major_formatter(PercentFormatter(1))

    def cost(values: Iterable[float]) -> list[float]:
        """Lower is better. This is its own inverse."""
        return [1 - value if is_accuracy else value for value in values]

    def costs(curves: Iterable[Curve]) -> list[list[float]]:
        return [cost(each) for curve in curves for each in curve.heights]

    worst = ceiling(costs(curves), cost(typical))
    # A curve that ends up off the scale should not stretch it on its way there.
    staying = [curve for curve in curves if cost([curve.outcome])[0] <= worst]
    shown = [value for each in costs(staying or curves) for value in each if value <= worst]
    low, high = sorted(cost([min(shown), max(shown)]))
    if not is_accuracy and low == 0:  # A loss that falls all the way leaves a log scale below.
        least = min((value for value in shown if value > 0), default=0)
        low = least if TO_ZERO * least < high else low
    if not is_accuracy and 0 < LOG_RATIO * low < high:
        low, high = np.clip([low, high], *LOG_LIMITS).tolist()
        axes.set_yscale("log")
        plain_log_ticks(axes.yaxis, high / low)
        margin = min(max(high / low, LOG_RATIO) ** 0.06, 10)
        axes.set_ylim(low / margin, high * margin)
    else:
        margin = 0.06 * (high - low if high - low > ROUNDING * abs(high) else abs(high) or 1)
        axes.set_ylim(low - margin, high + margin)
    return axes.get_ylim()


def _bounded(values: Sequence[float], limits: tuple[float, float]) -> np.ndarray:
    """Far enough to leave the picture, but not so far that drawing overflows."""
    far = 1e3 * max(map(abs, limits))
    return np.clip(values, -far, far)


def _draw_in_grey(axes: Axes, curves: Sequence[Curve], limits: tuple[float, float]) -> None:
    """As one line that breaks between them, which is far quicker than one for each."""
    if curves:
        x = [np.append(each.broken(each.x), np.nan) for each in curves]
        y = [np.append(each.broken(_bounded(each.y, limits)), np.nan) for each in curves]
        axes.plot(np.concatenate(x), np.concatenate(y), color=GREY, linewidth=0.8, zorder=1)


def _draw(axes: Axes, curve: Curve, index: int, limits: tuple[float, float]) -> Line2D:
    look = style(index)
    if not curve.joined:
        look["linestyle"] = "none"
    colour, stride = look["color"], max(1, len(curve.x) // MARKERS_PER_CURVE)
    # Staggered, so that curves that coincide can both be seen.
    every = None if curve.rings or curve.gaps else (index % stride, stride)
    places = curve.broken(curve.x)
    (line,) = axes.plot(places, curve.broken(_bounded(curve.y, limits)), markevery=every, **look)
    if curve.band:
        lows, highs = (curve.broken(_bounded(edge, limits)) for edge in curve.band)
        axes.fill_between(places, lows, highs, color=colour, alpha=0.15, linewidth=0)
    if curve.rings:
        axes.plot(*np.transpose(curve.rings), "o", color=colour, markersize=9, fillstyle="none")
    if curve.dots:
        x, y = np.transpose(curve.dots)
        axes.plot(x, _bounded(y, limits), ".", color=colour, markersize=4, alpha=0.6)
    if curve.failures:
        top = [0.97 - 0.035 * index] * len(curve.failures)
        place = {"transform": axes.get_xaxis_transform(), "color": colour}
        axes.plot(curve.failures, top, "x", markersize=11, **place)
        axes.plot(curve.failures, top, look["marker"], markersize=4, **place)
    return line


def _caption(curve: Curve, low: float, high: float) -> str:
    note = curve.note
    if not note and curve.y and not low <= curve.outcome <= high:
        note = "off the scale" if curve.outcome else "reaches 0"
    return short(curve.label) + (f"\n({note})" if note else "")
