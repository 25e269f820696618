"""`plot_paths`: how optimizers cross a surface in two dimensions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ...optim import name_of
from ...optim.core import Count, checked, unknown
from ..user_code import LAB_OPTIMIZERS, OptimizerSpec, resolve_optimizers

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

RATES = [digit * 10.0**power for power in range(-5, 1) for digit in (1, 3)]
GRID = 120
ESCAPED = 1e6  # A path this many times further out than its start has diverged.
FAR = 3  # The picture follows paths to this many times the start's distance from the goal.


@dataclass(frozen=True)
class Surface:
    """`rates` are for built-ins whose habits show best at a rate other than their fastest."""

    height: Callable[[float, float], float]
    gradient: Callable[[float, float], Sequence[float]]
    start: Sequence[float] | None = None
    minimum: Sequence[float] | None = None
    steps: int = 100
    rates: Mapping[str, float] = field(default_factory=dict)


SURFACES = {
    "ravine": Surface(
        height=lambda x, y: (x**2 + 50 * y**2) / 2,
        gradient=lambda x, y: (x, 50 * y),
        start=(-9, 2),
        minimum=(0, 0),
        steps=50,
        # SGD is just below its limit of 2/50, and so zigzags.
        rates={"sgd": 0.037, "momentum": 0.004, "rmsprop": 0.2, "adam": 0.3},
    ),
    "rosenbrock": Surface(
        height=lambda x, y: (1 - x) ** 2 + 100 * (y - x**2) ** 2,
        gradient=lambda x, y: (2 * (x - 1) - 400 * x * (y - x**2), 200 * (y - x**2)),
        start=(-1.5, 1.5),
        minimum=(1, 1),
        steps=500,
        rates={"sgd": 0.001, "momentum": 0.0005, "rmsprop": 0.01, "adam": 0.2},
    ),
}


@dataclass(frozen=True)
class Trail:
    label: str
    rate: float
    points: np.ndarray
    diverged: bool


def plot_paths(
    optimizers: Any = LAB_OPTIMIZERS,
    surface: str | tuple[Callable[..., Any], Callable[..., Any]] = "ravine",
    *,
    start: Sequence[float] | None = None,
    steps: int | None = None,
    learning_rate: float | None = None,
) -> "Figure":
    """Draw each optimizer's path over "ravine", "rosenbrock" or your own (f, gradient).

    `f(x, y)` returns a number and `gradient(x, y)` a pair. `optimizers` are as for `compare`. One
    that is given no rate gets one that suits the surface, and the legend says which.
    """
    ground = _surface(surface)
    if start is None and ground.start is None:
        raise ValueError("a surface of your own needs start=(x, y)")
    origin = np.array(ground.start if start is None else start, float)
    if origin.shape != (2,) or not np.isfinite(origin).all():
        raise ValueError(f"start must be two finite numbers, (x, y), not {start!r}")
    count: int = checked("steps", Count | None, steps) or ground.steps
    trails = []
    with np.errstate(all="ignore"):  # Overflow ends in a path that is labelled as diverged.
        for each in resolve_optimizers(optimizers):
            rates = _rates(each, learning_rate, ground)
            tried = [_walk(each, rate, ground, origin, count) for rate in rates]
            trails.append(min(tried, key=lambda trail: _late_height(trail, ground)))
        title = f"{surface.title()}: " if isinstance(surface, str) else ""
        return _draw(trails, ground, f"{title}{count:,} steps")


def _surface(given: Any) -> Surface:
    if isinstance(given, str):
        if given not in SURFACES:
            raise ValueError(unknown("surface", given, SURFACES))
        return SURFACES[given]
    if not (isinstance(given, Sequence) and len(given) == 2 and all(map(callable, given))):
        raise ValueError(f"a surface is a name or a pair (f, gradient), not {given!r}")
    return Surface(*given)


def _rates(spec: OptimizerSpec, shared: float | None, surface: Surface) -> Sequence[float]:
    rate = spec.options.get("learning_rate", shared)
    if rate is None and not spec.options:
        rate = surface.rates.get(name_of(spec.cls))
    return RATES if rate is None else [rate]


def _walk(
    spec: OptimizerSpec, rate: float, surface: Surface, start: np.ndarray, steps: int
) -> Trail:
    position = start.reshape(1, 2).copy()  # Two axes, so that the rule takes it for weights.
    optimizer = spec.cls({"position": position}, **{**spec.options, "learning_rate": rate})
    points, limit = [start], ESCAPED * (1 + np.abs(start).max())
    for _ in range(steps):
        slope = np.array(surface.gradient(*position[0]), float)
        if slope.shape != (2,):
            raise ValueError(f"gradient(x, y) must return two numbers, not shape {slope.shape}")
        try:
            optimizer.Step({"position": slope.reshape(1, 2)})
        except FloatingPointError:
            break
        optimizer.use_evaluation_weights()
        point = position[0].copy()
        optimizer.use_training_weights()
        if not np.abs(point).max() < limit:
            break
        points.append(point)
    return Trail(spec.label, rate, np.array(points), diverged=len(points) <= steps)


def _late_height(trail: Trail, surface: Surface) -> float:
    """The worst of the last tenth of the path, so that a lucky final step does not win."""
    late = trail.points[-1 - len(trail.points) // 10 :]
    worst = np.max([surface.height(*point) for point in late])
    return np.inf if trail.diverged or np.isnan(worst) else worst


def _draw(trails: Sequence[Trail], surface: Surface, title: str) -> "Figure":
    from matplotlib.figure import Figure

    from .drawing import legend, short, style

    figure = Figure(figsize=(9, max(5, 1.4 + 0.42 * len(trails))), layout="constrained")
    axes = figure.subplots()
    low, high = _view(trails, surface)
    _contours(axes, surface, low, high)
    handles, labels = [], []
    for i, trail in enumerate(trails):
        look, steps = style(i) | {"linewidth": 1.2, "markersize": 3}, len(trail.points)
        handles += axes.plot(*trail.points.T, markevery=max(1, steps // 50), **look)
        if trail.diverged:
            outcome = f"diverged at step {steps}"
        else:
            outcome = f"ends at f = {surface.height(*trail.points[-1]):.2g}"
            end = look | {"markersize": 9, "markeredgecolor": "white", "zorder": 4}
            axes.plot(*trail.points[-1], **end)
        labels.append(f"{short(trail.label)}, rate {trail.rate:g}\n{outcome}")
    for name, point, marker in [
        ("start", trails[0].points[0], "o"),
        ("minimum", surface.minimum, "*"),
    ]:
        if point is not None:
            handles += axes.plot(*point, marker, color="black", markersize=13, fillstyle="none")
            labels.append(name)
    legend(axes, handles, labels)
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), xlabel="x", ylabel="y", title=title)
    return figure


def _view(trails: Sequence[Trail], surface: Surface) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a box round the start, the goal and the paths, unless those run away."""
    start, goal = trails[0].points[0], surface.minimum
    if goal is None:
        best = min(trails, key=lambda trail: _late_height(trail, surface))
        goal = start if best.diverged else best.points[-1]
    reach = FAR * (np.abs(start - goal).max() or 1)
    points = np.vstack([start, goal, *(trail.points for trail in trails if not trail.diverged)])
    points = points[np.abs(points - start).max(axis=1) <= reach]
    span = np.ptp(points, axis=0)
    margin = np.where(span > reach / 100, 0.15 * span, reach / 6)
    return points.min(axis=0) - margin, points.max(axis=0) + margin


def _contours(axes: "Axes", surface: Surface, low: np.ndarray, high: np.ndarray) -> None:
    xs, ys = np.linspace(low, high, GRID).T
    heights = np.ma.masked_invalid([[float(surface.height(x, y)) for x in xs] for y in ys])
    if heights.count():
        # Levels by share of the area show a valley's floor as well as its walls.
        levels = np.unique(np.quantile(heights.compressed(), np.linspace(0.04, 0.98, 14) ** 2))
        axes.contour(xs, ys, heights, levels, colors="#BBBBBB", linewidths=0.6, linestyles="solid")
