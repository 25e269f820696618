"""What all figures share: line styles, scales, and text that stays text."""

from collections.abc import Sequence
from statistics import median_low
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, ScalarFormatter

from ..words import printable

# From Okabe and Ito's palette for colour-blind readers.
BLUE, VERMILION, GREY = "#0072B2", "#D55E00", "#D5D5D5"
COLOURS = (BLUE, VERMILION, "#009E73", "#000000", "#CC79A7", "#E69F00")
MARKERS = ("o", "s", "^", "D", "v", "P", "*")
DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
LONGEST_NAME = 28
LOG_LIMITS = (1e-250, 1e250)  # Past these, the ticks of a log scale overflow.
BLOWN_UP = 5  # A value this many times the typical one may be left off the scale.


class Plot(NamedTuple):
    name: str
    caption: str
    figure: Figure


def spaced(
    width: float, height: float, left: float, right: float, top: float, bottom: float
) -> Figure:
    """A figure with fixed margins, in inches. It draws in half the time of one that finds them."""
    figure = Figure(figsize=(width, height))
    figure.set_layout_engine("none")  # Whatever the user's rcParams say.
    figure.subplots_adjust(left / width, bottom / height, 1 - right / width, 1 - top / height)
    return figure


def style(index: int) -> dict[str, Any]:
    """Colour, marker and dashes all change, and their cycles differ, so no two lines match."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": DASHES[index % len(DASHES)],
        "markersize": 5,
        "linewidth": 1.5,
    }


def short(name: str) -> str:
    name, half = printable(name), LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


def legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """To the right of the axes, where it hides nothing."""
    plain_legend(axes, handles, labels, loc="upper left", bbox_to_anchor=(1, 1), handlelength=3)


def plain_legend(
    owner: Axes | Figure, handles: Sequence[Any], labels: Sequence[str], **placing: Any
) -> None:
    box = owner.legend(handles, labels, frameon=False, fontsize=9, **placing)
    for text in box.get_texts():
        text.set(**LITERAL)


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#EEEEEE")
    axes.set_axisbelow(True)
    for axis in (axes.xaxis, axes.yaxis):
        if isinstance(formatter := axis.get_major_formatter(), ScalarFormatter):
            formatter.set_useOffset(False)  # Or -4.9998 is written as -0.0008, less 4.999.


def ceiling(
    series: Sequence[Sequence[float]], typical: Sequence[float], room: float = BLOWN_UP
) -> float:
    """The highest value worth showing. Values that fall further earn more room above."""
    values = [value for each in series for value in each]
    middle, lowest = median_low(typical), min(values)
    if middle > 0 and lowest >= 0:
        limit = middle * max(room, middle / lowest if lowest else 1)
    else:  # Ratios mean nothing across zero.
        limit = middle + room * max(middle - lowest, abs(middle))
    return max((value for value in values if value <= limit), default=max(values))


def plain_log_ticks(axis: Axis, ratio: float) -> None:
    """Write 0.2, not 2×10⁻¹, which also saves starting the maths typesetter."""
    steps = (1, 1.5, 2, 3, 5, 7) if ratio < 12 else (1, 2, 5) if ratio < 300 else (1,)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())
