"""Problems that any sound optimizer solves, at some rate and with cosine decay."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ...data import linear_problem
from ...nets import DeepNet, train
from ...optim.schedules import Cosine, WarmUp
from .report import Failure
from .trials import START, Trial, named

# Multiples of the optimizer's own rate, the likeliest first.
DECADES = (1, 10, 100, 0.1, 1000, 0.01)
HALF_DECADES = (*DECADES, 3, 30, 0.3, 300, 0.03, 1e4, 1e-3, 1e-4)
EPOCHS, BATCH_SIZE = 200, 32

Arrays = Mapping[str, np.ndarray]


def converges(trial: Trial) -> str:
    what = "the training and test losses of a linear net fall to {:.2g} of their start"
    return _search(trial, lambda rate: _learn_linear_map(trial, rate)[0], 1e-3, what, DECADES)


def recovers_k(trial: Trial) -> str:
    what = "trained on Y = XK, net(I) is {:.2g} from K on average"
    return _search(trial, lambda rate: _learn_linear_map(trial, rate)[1], 0.1, what, DECADES)


def solves_quadratic(trial: Trial) -> str:
    what = "with condition number 1,000, the loss falls to {:.2g} of its start"
    return _search(trial, lambda rate: _quadratic(trial, rate, 1000, noise=0), 0.01, what)


def tolerates_noise(trial: Trial) -> str:
    what = "with noisy gradients, a quadratic falls to {:.2g} of its start"
    return _search(trial, lambda rate: _quadratic(trial, rate, 10, noise=0.2), 0.1, what)


def follows_rosenbrock(trial: Trial) -> str:
    shift = 2  # Rules whose steps shrink with the weights would stall at the origin.

    def gradients(arrays: Arrays) -> Arrays:
        x, y = arrays["point"] - shift
        return {"point": np.array([2 * (x - 1) - 400 * x * (y - x * x), 200 * (y - x * x)])}

    def loss(rate: float) -> float:
        point = np.array([-1.2, 1.0]) + shift
        _descend(trial, rate, {"point": point}, gradients, 3000)
        x, y = point - shift
        return (1 - x) ** 2 + 100 * (y - x * x) ** 2

    # The floor of the valley is at 4.1 near the start, and at 1 in the bend.
    return _search(trial, loss, 1, "from 24.2, it rounds the valley's bend down to {:.2g}")


def _search(
    trial: Trial,
    error_at: Callable[[float], float],
    limit: float,
    what: str,
    multiples: Sequence[float] = HALF_DECADES,
) -> str:
    rates = [multiple * trial.settings["learning_rate"] for multiple in multiples]
    best = math.inf
    for rate in rates:
        try:
            error = error_at(rate)
        except (FloatingPointError, OverflowError, np.linalg.LinAlgError):
            continue
        if error <= limit:
            return f"{what.format(error)} (limit {limit:g}, rate {rate:g})"
        best = min(best, error)
    tried = f"rates from {min(rates):g} to {max(rates):g}"
    if best == math.inf:
        raise Failure(f"it diverges at all {tried}")
    raise Failure(f"the best of the {tried} gives {best:.2g}, and the limit is {limit:g}")


@functools.lru_cache(len(DECADES))  # Two checks read each run.
def _learn_linear_map(trial: Trial, rate: float) -> tuple[float, float]:
    """The set-up of TMVA's tests. Returns the share of the loss left, and the error in K."""
    problem = linear_problem()
    rows, features = problem.x_train.shape
    sets = (problem.x_train, problem.y_train), (problem.x_test, problem.y_test)
    net = DeepNet([features, 32, 32, 1], activation="identity", loss="mse")
    before = np.array([net.evaluate(*each)["loss"] for each in sets])
    optimizer = trial.make(net, learning_rate=rate, schedule=Cosine(EPOCHS * rows // BATCH_SIZE))
    train(net, optimizer, *sets[0], epochs=EPOCHS, batch_size=BATCH_SIZE)
    after = np.array([net.evaluate(*each)["loss"] for each in sets])
    return max(after / before), float(np.abs(net.forward(np.eye(features)) - problem.k).mean())


def _quadratic(trial: Trial, rate: float, condition: float, noise: float) -> float:
    """The share of the loss that is left, in a bowl whose axes mix all weights and biases."""
    rng, size = np.random.default_rng(0), len(START)
    axes = np.linalg.qr(rng.standard_normal((size, size))).Q
    hessian = axes * np.geomspace(1 / condition, 1, size) @ axes.T
    point, target = START.copy(), rng.standard_normal(size)

    def gradients(_: Arrays) -> Arrays:
        return named(hessian @ (point - target) + noise * rng.standard_normal(size))

    _descend(trial, rate, named(point), gradients, 500)
    before, after = (error @ hessian @ error for error in (START - target, point - target))
    return after / before


def _descend(
    trial: Trial, rate: float, arrays: Arrays, gradients: Callable[[Arrays], Arrays], steps: int
) -> None:
    schedule = WarmUp(steps // 10, Cosine(steps - steps // 10))
    optimizer = trial.make(arrays, learning_rate=rate, schedule=schedule)
    for _ in range(steps):
        optimizer.Step(gradients(arrays))
    optimizer.use_evaluation_weights()
