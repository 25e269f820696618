"""What `minimize` is given, as named arrays: the start, the function, its gradient and bounds."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..core import unknown

Arrays = dict[str, np.ndarray]


class Objective:
    """`x` is a copy of the start, to be changed in place. A lone array is named "x"."""

    def __init__(self, fun: Callable[..., Any], x0: Any, jac: Any, args: Any, bounds: Any) -> None:
        if jac is not True and not callable(jac):
            raise TypeError(
                "jac must be a function that gives the gradient, such as autograd.grad(fun), "
                "or True if fun returns (value, gradient)"
            )
        self.fun, self.jac = fun, jac
        self.args = args if isinstance(args, tuple) else (args,)  # As in SciPy.
        self.is_named = isinstance(x0, Mapping)
        self.x = {name: _start(name, value) for name, value in self._by_name(x0).items()}
        self.nfev = self.njev = 0
        self.value_with_gradients: Any = None
        """What `fun` gave with the latest gradients, if it gives both."""
        if not isinstance(bounds, Mapping):
            bounds = {} if bounds is None else dict.fromkeys(self.x, bounds)
        for name in bounds:
            if name not in self.x:
                raise ValueError(f"bounds: {unknown('array', name, self.x)}")
        self.bounds = {name: _limits(name, each, self.x[name]) for name, each in bounds.items()}
        self.project()

    def _by_name(self, values: Any) -> Any:
        return values if self.is_named else {"x": values}

    def as_given(self, arrays: Arrays) -> Any:
        """Named arrays in the form that x0 had."""
        return dict(arrays) if self.is_named else arrays["x"]

    def copied(self, arrays: Arrays) -> Any:
        return self.as_given({name: np.array(array) for name, array in arrays.items()})

    def value(self, x: Arrays, known: Any = None) -> float:
        if known is not None:
            return _number(known)
        self.nfev += 1
        return _number(self._both(x)[0] if self.jac is True else self._call(self.fun, x))

    def value_and_gradients(self, x: Arrays) -> tuple[float, Arrays]:
        gradients = self.gradients(x)
        return self.value(x, self.value_with_gradients), gradients

    def gradients(self, x: Arrays) -> Arrays:
        self.njev += 1
        if self.jac is True:
            self.nfev += 1
            self.value_with_gradients, given = self._both(x)
        else:
            given = self._call(self.jac, x)
        given = self._by_name(given)
        if self.is_named and not (isinstance(given, Mapping) and given.keys() == x.keys()):
            raise ValueError(f"the gradient must be a dict with the names of x0: {list(x)}")
        gradients = {}
        for name, array in x.items():
            gradients[name] = gradient = np.asarray(given[name])
            if gradient.shape != array.shape:
                raise ValueError(
                    f"the gradient of {name!r} has shape {gradient.shape}, not {array.shape}"
                )
        return gradients

    def _call(self, function: Any, x: Arrays) -> Any:
        return function(self.as_given(x), *self.args)

    def _both(self, x: Arrays) -> Any:
        both = self._call(self.fun, x)
        if not isinstance(both, tuple | list) or len(both) != 2:
            raise ValueError("with jac=True, fun must return (value, gradient)")
        return both

    def project(self) -> None:
        """Bring `x` back within the bounds."""
        for name, (lower, upper) in self.bounds.items():
            self.x[name].clip(lower, upper, out=self.x[name])

    def check_gradient(self) -> None:
        """Compare `jac` with central differences of `fun`, along three directions in each array."""
        rng = np.random.default_rng(0)
        for _ in range(3):
            for name in self.x:
                self._check_one_direction(name, rng)

    def _check_one_direction(self, name: str, rng: np.random.Generator) -> None:
        array = self.x[name]
        eps = float(np.finfo(array.dtype).eps)
        lower, upper = self.bounds.get(name, (-np.inf, np.inf))
        reach = np.minimum(eps ** (1 / 3) * np.maximum(1, abs(array)), (upper - lower) / 4)
        step = reach * rng.choice([-1, 1], array.shape) * rng.uniform(0.5, 1, array.shape)
        centre = np.clip(array, lower + 2 * reach, upper - 2 * reach)  # fun may end at a bound.

        def moved(steps: int) -> Arrays:
            return self.x | {name: np.asarray(centre + steps * step, array.dtype)}

        values = {steps: self.value(moved(steps)) for steps in (-2, -1, 0, 1, 2)}
        terms = self.gradients(moved(0))[name] * step
        measured = (values[1] - values[-1]) / 2
        coarse = (values[2] - values[-2]) / 4  # Its gap to `measured` shows the error in that.
        doubt = abs(measured - coarse) + 10 * eps * abs(values[0])
        if not abs(terms.sum() - measured) <= doubt + eps**0.25 * np.linalg.norm(terms):
            raise ValueError(
                f"the gradient of {name!r} does not match fun: a small step from x0 changes "
                f"fun by {measured:.6g}, and the gradient predicts {terms.sum():.6g}"
            )


class WithinBounds:
    """One step's closure, for a rule that may try points outside the bounds, where `fun` may end.

    It evaluates at the nearest point inside. Elements that the gradient presses against a bound
    stay there, with a gradient of 0, so that a line search sees only the way that is open.
    """

    def __init__(self, objective: Objective, gradients: Arrays) -> None:
        self.objective, self.held, self.limits = objective, {}, {}
        for name, (lower, upper) in objective.bounds.items():
            x, slopes = objective.x[name], gradients[name]
            held = ((x <= lower) & (slopes > 0)) | ((x >= upper) & (slopes < 0))
            self.held[name] = held
            self.limits[name] = np.where(held, x, lower), np.where(held, x, upper)

    def __call__(self) -> tuple[float, Arrays]:
        x = self.objective.x
        inside = {name: np.asarray(x[name].clip(*sides)) for name, sides in self.limits.items()}
        value, gradients = self.objective.value_and_gradients(x | inside)
        return value, self.free_part(gradients)

    def project(self) -> None:
        """After the step, put `x` where this closure would have evaluated it."""
        for name, sides in self.limits.items():
            self.objective.x[name].clip(*sides, out=self.objective.x[name])

    def free_part(self, gradients: Arrays) -> Arrays:
        return gradients | {n: np.where(held, 0, gradients[n]) for n, held in self.held.items()}


def _number(given: Any) -> float:
    value = np.asarray(given)
    if value.size != 1 or value.dtype.kind not in "fiu":
        raise ValueError(f"fun must return one real number, not {value.dtype}{[*value.shape]}")
    return float(value.item())


def _start(name: str, value: Any) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind not in "fiub" or not np.isfinite(array).all():
        raise ValueError(f"the start of {name!r} must hold finite real numbers")
    return np.array(array, np.float32 if array.dtype == np.float32 else np.float64, order="C")


def _limits(name: str, given: Any, array: np.ndarray) -> tuple[Any, Any]:
    """The lower and upper limits, from (min, max) pairs or from SciPy's `Bounds`."""
    try:
        pairs = np.stack([given.lb, given.ub], axis=-1) if hasattr(given, "lb") else given
        pairs = np.array(pairs, array.dtype)  # None becomes NaN.
        shape = () if pairs.size == 2 else array.shape
        lower, upper = (
            np.broadcast_to(side.reshape(()) if side.size == 1 else side, shape)
            for side in np.moveaxis(pairs, -1, 0)
        )
    except TypeError, ValueError:
        raise ValueError(
            f"the bounds of {name!r} must be one (min, max) pair, "
            f"or one for each element of its shape {array.shape}"
        ) from None
    lower, upper = np.fmax(lower, -np.inf), np.fmin(upper, np.inf)  # These turn NaN into ∓inf.
    if np.any(lower > upper):
        raise ValueError(f"a lower bound of {name!r} is above its upper bound")
    return lower, upper
