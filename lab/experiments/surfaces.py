"""`plot_paths`: how optimizers cross a surface in two dimensions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ...optim import name_of
from ...optim.core import Count, checked, unknown
from ..reports import Trail, draw_trails
from ..user_code import LAB_OPTIMIZERS, OptimizerSpec, resolve_optimizers

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RATES = [digit * 10.0**power for power in range(-5, 1) for digit in (1, 3)]
ESCAPED = 1e6  # A path this many times further out than its start has diverged.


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


def plot_paths(
    optimizers: Any = LAB_OPTIMIZERS,
    surface: str | tuple[Callable[..., Any], Callable[..., Any]] = "ravine",
    *,
    start: Sequence[float] | None = None,
    steps: int | None = None,
    learning_rate: float | None = None,
) -> Figure:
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
            trails.append(min(tried, key=lambda trail: trail.late_height(ground.height)))
        title = f"{surface.title()}: " if isinstance(surface, str) else ""
        return draw_trails(trails, ground.height, ground.minimum, f"{title}{count:,} steps")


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

    def here() -> tuple[float, dict[str, np.ndarray]]:
        slope = np.array(surface.gradient(*position[0]), float)
        if slope.shape != (2,):
            raise ValueError(f"gradient(x, y) must return two numbers, not shape {slope.shape}")
        return surface.height(*position[0]), {"position": slope.reshape(1, 2)}

    for _ in range(steps):
        try:
            optimizer.Step(closure=here)
        except FloatingPointError:
            break
        optimizer.use_evaluation_weights()
        point = position[0].copy()
        optimizer.use_training_weights()
        if not np.abs(point).max() < limit:
            break
        points.append(point)
    return Trail(spec.label, rate, np.array(points), diverged=len(points) <= steps)
