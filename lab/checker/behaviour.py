"""Problems that any sound optimizer solves, at some rate and with cosine decay."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from ...data import linear_problem
from ...optim.schedules import Cosine, WarmUp
from .failures import Failure
from .layouts import USUAL, Arrays, Layout
from .trials import Trial

# A loss and its gradient at a point, on one step's batch.
Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]

# Multiples of the optimizer's own rate, the likeliest first.
DECADES = (1, 10, 100, 0.1, 1000, 0.01)
HALF_DECADES = (*DECADES, 3, 30, 0.3, 300, 0.03, 1e4, 1e-3, 1e5, 1e-4)
PATIENCE = 4  # A slow rule is not an unsound one, so its best rate gets this many times the steps.
EPOCHS, BATCH_SIZE = 200, 32
_NET = Layout(
    {
        f"dense{layer}.{kind}": shape
        for layer, width in enumerate((32, 32, 1), start=1)
        for kind, shape in {"weights": (32, width), "biases": (width,)}.items()
    }
)


def converges(trial: Trial) -> str:
    what = "the training and test losses of a linear net fall to {:.2g} of their start"
    return _search(trial, lambda *run: _learn_linear_map(trial, *run)[0], 1e-3, what, DECADES)


def recovers_k(trial: Trial) -> str:
    what = "trained on Y = XK, net(I) is {:.2g} from K on average"
    return _search(trial, lambda *run: _learn_linear_map(trial, *run)[1], 0.1, what, DECADES)


def solves_quadratic(trial: Trial) -> str:
    what = "with condition number 1,000, the loss falls to {:.2g} of its start"
    return _search(trial, functools.partial(_quadratic, trial, 1000, 0.0), 0.01, what)


def tolerates_noise(trial: Trial) -> str:
    what = "with noisy gradients, a quadratic falls to {:.2g} of its start"
    return _search(trial, functools.partial(_quadratic, trial, 10, 0.2), 0.1, what)


def follows_rosenbrock(trial: Trial) -> str:
    shift = 2  # Rules whose steps shrink with the weights would stall at the origin.

    def valley(point: np.ndarray) -> tuple[float, np.ndarray]:
        x, y = point[0] - shift, point[1] - shift
        gradient = np.array([2 * (x - 1) - 400 * x * (y - x * x), 200 * (y - x * x)])
        return (1 - x) ** 2 + 100 * (y - x * x) ** 2, gradient

    def loss(rate: float, length: int) -> float:
        start, layout = np.array([-1.2, 1.0]) + shift, Layout({"point": (2,)})
        ends = _descend(trial.but(layout=layout), rate, start, lambda: valley, 3000 * length)
        return min(valley(end)[0] for end in ends)

    # The floor of the valley is at 4.1 near the start, and at 1 in the bend.
    return _search(trial, loss, 1, "from 24.2, it rounds the valley's bend down to {:.2g}")


def _search(
    trial: Trial,
    error_at: Callable[[float, int], float],
    limit: float,
    what: str,
    multiples: Sequence[float] = HALF_DECADES,
) -> str:
    """`error_at(rate, length)` runs the problem for `length` times its usual steps."""

    def error(rate: float, length: int) -> float:
        try:
            return float(np.nan_to_num(error_at(rate, length), nan=math.inf, posinf=math.inf))
        except FloatingPointError, OverflowError, np.linalg.LinAlgError:
            return math.inf

    errors = {}
    for rate in (multiple * trial.settings["learning_rate"] for multiple in multiples):
        errors[rate] = error(rate, 1)
        if errors[rate] <= limit:
            return f"{what.format(errors[rate])} (limit {limit:g}, rate {rate:g})"
    best = min(errors, key=errors.__getitem__)
    tried = f"rates from {min(errors):g} to {max(errors):g}"
    if errors[best] == math.inf:
        raise Failure(f"it diverges at all {tried}")
    longer, patiently = error(best, PATIENCE), f"in {PATIENCE} times the steps"
    if longer <= limit:
        return f"{what.format(longer)} (limit {limit:g}, rate {best:g}), but only {patiently}"
    raise Failure(
        f"the error stays above {limit:g} at all {tried}. "
        f"The best reaches {errors[best]:.2g}, and {longer:.2g} {patiently}"
    )


@functools.lru_cache(len(DECADES) + 1)  # Two checks read each run.
def _learn_linear_map(trial: Trial, rate: float, length: int) -> tuple[float, float]:
    """The set-up of TMVA's tests. Returns the share of the loss left, and the error in K."""
    problem, rng = linear_problem(), np.random.default_rng(0)
    x, y, rows = problem.x_train, problem.y_train, len(problem.x_train)
    sets, start = [(x, y), (problem.x_test, problem.y_test)], np.zeros(_NET.size)
    for weights in _layers(start)[0]:
        weights[...] = rng.normal(0, math.sqrt(2 / len(weights)), weights.shape)
    orders = (rng.permutation(rows).reshape(-1, BATCH_SIZE) for _ in itertools.count())
    batches = itertools.chain.from_iterable(orders)

    def batch() -> Loss:
        chosen = next(batches)
        return functools.partial(_squared_error, x=x[chosen], y=y[chosen])

    def scores(end: np.ndarray) -> tuple[float, float]:
        left = [_squared_error(end, *each)[0] / _squared_error(start, *each)[0] for each in sets]
        return max(left), float(np.abs(_forward(end, np.eye(x.shape[1]))[-1] - problem.k).mean())

    on_net = trial.but(layout=_NET, output_axis=-1)
    moves = length * EPOCHS * rows // BATCH_SIZE
    return min(map(scores, _descend(on_net, rate, start, batch, moves)))


def _layers(point: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The weights and the biases, as views."""
    arrays = list(_NET.named(point).values())
    return arrays[::2], arrays[1::2]


def _forward(point: np.ndarray, x: np.ndarray) -> list[np.ndarray]:
    """Each layer's inputs, then the outputs. In NumPy, as a `DeepNet` takes seconds to compile."""
    values = [x]
    for weights, biases in zip(*_layers(point), strict=True):
        values.append(values[-1] @ weights + biases)
    return values


def _squared_error(point: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    *inputs, outputs = _forward(point, x)
    error, parts = outputs - y, []
    slope = 2 * error / len(x)
    for weights, given in zip(_layers(point)[0][::-1], inputs[::-1], strict=True):
        parts = [(given.T @ slope).ravel(), slope.sum(axis=0), *parts]
        slope = slope @ weights.T
    return float((error**2).sum() / error.size), np.concatenate(parts)


def _quadratic(trial: Trial, condition: float, noise: float, rate: float, length: int) -> float:
    """The share of the loss that is left, in a bowl whose axes mix all weights and biases."""
    rng, basis = np.random.default_rng(0), _centred_basis()
    size = basis.shape[1]
    axes = basis @ np.linalg.qr(rng.standard_normal((size, size))).Q
    curvatures, target = np.geomspace(1 / condition, 1, size), rng.standard_normal(size)

    def bowl(point: np.ndarray, centre: np.ndarray) -> tuple[float, np.ndarray]:
        error = point @ axes - centre
        return float(curvatures @ error**2) / 2, axes @ (curvatures * error)

    def batch() -> Loss:
        centre = target + noise * rng.standard_normal(size) / curvatures
        return functools.partial(bowl, centre=centre)

    ends = _descend(trial, rate, USUAL.start, batch, 500 * length)
    return min(bowl(end, target)[0] for end in ends) / bowl(USUAL.start, target)[0]


@functools.cache
def _centred_basis() -> np.ndarray:
    """The directions that keep the mean of each row and column of the weight matrices.

    Gradient centralisation can move along no others, so the loss must depend on no others.
    """
    projection = np.eye(USUAL.size)
    for row in projection:
        for matrix in (array for array in USUAL.named(row).values() if array.ndim == 2):
            matrix -= matrix.mean(axis=0)
            matrix -= matrix.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(projection)
    return vectors[:, values > 0.5]


def _descend(
    trial: Trial, rate: float, start: np.ndarray, batch: Callable[[], Loss], moves: int
) -> list[np.ndarray]:
    """The training and the evaluation weights at the end. A slow average may lag far behind."""
    point, steps, named = start.copy(), moves * trial.stride, trial.layout.named
    schedule = WarmUp(steps // 10, Cosine(steps - steps // 10))
    optimizer = trial.make(named(point), learning_rate=rate, schedule=schedule)

    def evaluate(loss: Loss) -> tuple[float, Arrays]:
        value, gradient = loss(point)
        return value, named(gradient)

    for _ in range(steps):
        optimizer.Step(closure=functools.partial(evaluate, batch()))
    trained = point.copy()
    optimizer.use_evaluation_weights()
    return [trained, point]
