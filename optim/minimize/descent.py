"""Minimize a function with any optimizer."""

import contextlib
import inspect
import math
from annotationlib import Format
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..base import VOptimizer
from ..core import NonNegative, Whole, checked, matching, tell, to_plain
from ..rules import TAdam
from .objective import Arrays, Objective, WithinBounds

CONVERGED, EXHAUSTED, DIVERGED, STOPPED = 0, 1, 3, 99  # As SciPy's BFGS numbers them.
_MESSAGES = {
    CONVERGED: "the gradient is within tol",
    EXHAUSTED: "maxiter was reached before the gradient was within tol",
    DIVERGED: "fun or its gradient is not finite, or too large: try a lower learning_rate",
    STOPPED: "the callback raised StopIteration",
}


class Result(dict[str, Any]):
    """x, fun, jac, nit, nfev, njev, success, status and message, as keys and as attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def minimize(
    fun: Callable[..., Any],
    x0: Any,
    optimizer: type[VOptimizer] = TAdam,
    *,
    jac: Any = None,
    args: Any = (),
    bounds: Any = None,
    tol: float = 1e-5,
    maxiter: int = 10_000,
    callback: Callable[..., Any] | None = None,
    check_gradient: bool = False,
    **options: Any,
) -> Result:
    """Minimize `fun(x, *args)` from `x0`, an array or a dict of them. `options` go to `optimizer`.

    `jac` gives the gradient in the form of x, or is True if `fun` returns (value, gradient).
    `bounds` is one (min, max) pair, a pair per element, SciPy's `Bounds`, or a dict of those.
    It stops when no element of the gradient that is free to act exceeds `tol`. As in SciPy,
    `callback(x)` or `callback(intermediate_result)` follows each step and may raise StopIteration.

    >>> result = minimize(lambda x: (x - 3) ** 2, 0, jac=lambda x: 2 * (x - 3), learning_rate=0.1)
    >>> result.success, round(float(result.x), 4)
    (True, 3.0)
    """
    tol, maxiter = checked("tol", NonNegative, tol), checked("maxiter", Whole, maxiter)
    if not (isinstance(optimizer, type) and issubclass(optimizer, VOptimizer)):
        raise TypeError(f"optimizer must be a class such as TAdam, not {optimizer!r}")
    objective = Objective(fun, x0, jac, args, bounds)
    descent = _Descent(objective, optimizer(objective.x, **options), tol)
    if not math.isfinite(value := objective.value(objective.x)):
        raise ValueError(f"fun is {value} at x0")
    if check_gradient:
        objective.check_gradient()

    status = descent.run(maxiter, callback)
    with descent.at_answer():
        result = descent.progress()
        result["jac"] = objective.copied(objective.gradients(objective.x))
    if not math.isfinite(result.fun):
        status = DIVERGED
    result.update(nfev=objective.nfev, njev=objective.njev)
    return Result(result, success=status == CONVERGED, status=status, message=_MESSAGES[status])


class _Descent:
    def __init__(self, objective: Objective, optimizer: VOptimizer, tol: float) -> None:
        self.objective, self.optimizer, self.tol = objective, optimizer, tol
        frozen = matching(optimizer.frozen, objective.x)
        # The steepest element of each array when last sought. While it is steep, no other matters.
        self.steepest = {n: 0 for n, array in objective.x.items() if n not in frozen and array.size}
        # Evaluation weights come from state that knows nothing of bounds.
        has_own = type(optimizer).evaluation_weights is not VOptimizer.evaluation_weights
        self.averages = has_own and not objective.bounds
        self.uses_loss = optimizer.uses_loss

    def run(self, maxiter: int, callback: Callable[..., Any] | None) -> int:
        objective, optimizer = self.objective, self.optimizer
        wants_result = callback is not None and takes_result(callback)
        # Only a schedule that keeps some progress of its own, as on a plateau, needs the loss.
        watches_loss = to_plain(optimizer.schedule) != to_plain(optimizer.schedule, progress=False)
        while True:
            gradients = objective.gradients(objective.x)
            known = objective.value_with_gradients
            if self.is_flat(gradients):
                if not self.averages:
                    return CONVERGED
                # Copies, as jac may write to the same arrays again.
                gradients = {name: array.copy() for name, array in gradients.items()}
                with self.at_answer():
                    if self.is_flat(objective.gradients(objective.x)):
                        return CONVERGED
            if optimizer.global_step == maxiter:
                return EXHAUSTED
            try:
                self.step(gradients, known)
            except FloatingPointError:
                return DIVERGED
            objective.project()
            if watches_loss:
                tell(optimizer.schedule, optimizer.global_step, objective.value(objective.x))
            if callback is not None and self.is_stopped_by(callback, wants_result):
                return STOPPED

    def is_stopped_by(self, callback: Callable[..., Any], wants_result: bool) -> bool:
        with self.at_answer():
            try:
                if wants_result:
                    callback(intermediate_result=self.progress())
                else:
                    callback(self.objective.copied(self.objective.x))
            except StopIteration:
                return True
        return False

    def step(self, gradients: Arrays, known: Any) -> None:
        """`fun` is called only for a rule that reads the loss, or evaluates again."""
        objective, optimizer = self.objective, self.optimizer
        loss = objective.value(objective.x, known) if self.uses_loss else None
        closure = self.evaluate
        if objective.bounds and optimizer.uses_closure:
            closure = WithinBounds(objective, gradients)
            gradients = closure.free_part(gradients)
        optimizer.Step(gradients, loss=loss, closure=closure)
        if isinstance(closure, WithinBounds):
            closure.project()

    def evaluate(self) -> tuple[float, Arrays]:
        return self.objective.value_and_gradients(self.objective.x)

    def is_flat(self, gradients: Arrays) -> bool:
        """Whether the gradient, cut short where a step along it meets a bound, is within `tol`."""
        for name, index in self.steepest.items():
            x, slopes = self.objective.x[name], gradients[name]
            bounds = self.objective.bounds.get(name)
            # First try the one element. The comparisons are written so that NaN is never flat.
            slope = slopes.item(index)
            if bounds:
                lower, upper = (side.item(index if side.size > 1 else 0) for side in bounds)
                slope = min(max(slope, x.item(index) - upper), x.item(index) - lower)
            if not abs(slope) <= self.tol:
                return False
            sizes = np.abs(np.clip(slopes, x - bounds[1], x - bounds[0]) if bounds else slopes)
            self.steepest[name] = int(sizes.argmax())
            if not sizes.item(self.steepest[name]) <= self.tol:
                return False
        return True

    @contextlib.contextmanager
    def at_answer(self) -> Iterator[None]:
        """Within this, x holds the values to report: the evaluation weights, if there are any."""
        if self.averages:
            self.optimizer.use_evaluation_weights()
        yield
        self.optimizer.use_training_weights()

    def progress(self) -> Result:
        objective, steps = self.objective, self.optimizer.global_step
        return Result(x=objective.copied(objective.x), fun=objective.value(objective.x), nit=steps)


def takes_result(callback: Callable[..., Any]) -> bool:
    with contextlib.suppress(ValueError):  # Some built-in functions have no signature.
        signature = inspect.signature(callback, annotation_format=Format.FORWARDREF)
        return set(signature.parameters) == {"intermediate_result"}
    return False
