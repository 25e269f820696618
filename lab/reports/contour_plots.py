"""Optimizers' trails over the contours of a function of two variables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Height = Callable[[float, float], float]
GRID = 120
FAR = 3  # The picture follows paths to this many times the start's distance from the goal.


@dataclass(frozen=True)
class Trail:
    label: str
    rate: float
    points: np.ndarray
    diverged: bool

    def late_height(self, height: Height) -> float:
        """The worst of the last tenth of the path, so that a lucky final step does not win."""
        late = self.points[-1 - len(self.points) // 10 :]
        worst = np.max([height(*point) for point in late])
        return np.inf if self.diverged or np.isnan(worst) else worst


def draw_trails(
    trails: Sequence[Trail], height: Height, minimum: Sequence[float] | None, title: str
) -> Figure:
    from matplotlib.figure import Figure

    from .plots import legend, short, style

    figure = Figure(figsize=(9, max(5, 1.4 + 0.42 * len(trails))), layout="constrained")
    axes = figure.subplots()
    low, high = _view(trails, height, minimum)
    _contours(axes, height, low, high)
    handles, labels = [], []
    for i, trail in enumerate(trails):
        look, steps = style(i) | {"linewidth": 1.2, "markersize": 3}, len(trail.points)
        handles += axes.plot(*trail.points.T, markevery=max(1, steps // 50), **look)
        if trail.diverged:
            outcome = f"diverged at step {steps}"
        else:
            outcome = f"ends at f = {height(*trail.points[-1]):.2g}"
            end = look | {"markersize": 9, "markeredgecolor": "white", "zorder": 4}
            axes.plot(*trail.points[-1], **end)
        labels.append(f"{short(trail.label)}, rate {trail.rate:g}\n{outcome}")
    for name, point, marker in [
        ("start", trails[0].points[0], "o"),
        ("minimum", minimum, "*"),
    ]:
        if point is not None:
            handles += axes.plot(*point, marker, color="black", markersize=13, fillstyle="none")
            labels.append(name)
    legend(axes, handles, labels)
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), xlabel="x", ylabel="y", title=title)
    return figure


def _view(
    trails: Sequence[Trail], height: Height, minimum: Sequence[float] | None
) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a box round the start, the goal and the paths, unless those run away."""
    start, goal = trails[0].points[0], minimum
    if goal is None:
        best = min(trails, key=lambda trail: trail.late_height(height))
        goal = start if best.diverged else best.points[-1]
    reach = FAR * (np.abs(start - goal).max() or 1)
    points = np.vstack([start, goal, *(trail.points for trail in trails if not trail.diverged)])
    points = points[np.abs(points - start).max(axis=1) <= reach]
    span = np.ptp(points, axis=0)
    margin = np.where(span > reach / 100, 0.15 * span, reach / 6)
    return points.min(axis=0) - margin, points.max(axis=0) + margin


def _contours(axes: Axes, height: Height, low: np.ndarray, high: np.ndarray) -> None:
    xs, ys = np.linspace(low, high, GRID).T
    heights = np.ma.masked_invalid([[float(height(x, y)) for x in xs] for y in ys])
    if heights.count():
        # Levels by share of the area show a valley's floor as well as its walls.
        levels = np.unique(np.quantile(heights.compressed(), np.linspace(0.04, 0.98, 14) ** 2))
        axes.contour(xs, ys, heights, levels, colors="#BBBBBB", linewidths=0.6, linestyles="solid")
