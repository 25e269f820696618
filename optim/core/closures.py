"""What a rule needs to evaluate its batch again: second gradients, and a way back if they fail."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..compiler import fused
from .arithmetic import add_scaled, assign, copy_of
from .gradients import LARGEST, by_parameter, checked_loss, converted, refuse_above, total_norm
from .options import unknown
from .parameters import Parameter

Closure = Callable[[], tuple[Any, Mapping[str, Any]]]
"""Gives the loss and the gradients by name, at the live weights, always on the same batch."""


class MissingLoss:
    """Answers `self.loss` while `Step` has not set it."""

    def __get__(self, optimizer: Any, _owner: Any = None) -> Any:
        if optimizer is None:
            return self
        raise NotGiven(
            f"{type(optimizer).__name__} needs the batch's loss: call Step(gradients, loss=loss), "
            "or Step(closure=f) with f() -> (loss, gradients)"
        )


class NotGiven(ValueError, AttributeError):
    """`Step` was not given what the rule needs. As an AttributeError, it lets `hasattr` work."""


def call(closure: Closure) -> tuple[Any, Any]:
    both = closure()
    if not isinstance(both, tuple | list) or len(both) != 2:
        raise TypeError(f"the closure must return (loss, gradients), not {type(both).__name__}")
    return both[0], both[1]


def evaluated(
    closure: Closure, parameters: Sequence[Parameter], names: Any
) -> tuple[Any, list[np.ndarray]]:
    """The loss as it comes, and a copy of each parameter's gradient."""
    loss, given = call(closure)
    return loss, _copies(parameters, given, names)


def _copies(parameters: Sequence[Parameter], given: Any, names: Any) -> list[np.ndarray]:
    return list(map(converted, parameters, by_parameter(parameters, given, names), strict=True))


def hessian_times(
    closure: Closure, parameters: Sequence[Parameter], names: Any, vectors: Mapping[str, Any]
) -> dict[str, np.ndarray]:
    """A central difference of two gradients, unless the closure has an exact `hessian_times`."""
    if strange := vectors.keys() - (known := {each.name for each in parameters}):
        raise ValueError(unknown("unfrozen parameter", min(strange), sorted(known)))
    along = [
        converted(p, vectors[p.name] if p.name in vectors else np.zeros_like(p.array))
        for p in parameters
    ]
    refuse_above(parameters, along, LARGEST)
    if exact := getattr(closure, "hessian_times", None):
        given = exact({each.name: v for each, v in zip(parameters, along, strict=True)})
        products = _copies(parameters, given, names)
    else:
        products = _difference(closure, parameters, names, along)
    refuse_above(parameters, products, LARGEST)
    for each, product, vector in zip(parameters, products, along, strict=True):
        if each.l2:
            product += each.l2 * vector
    return {each.name: product for each, product in zip(parameters, products, strict=True)}


@fused
def _slope(ahead: float, behind: float, distance: float) -> float:
    return (ahead - behind) / distance


def _difference(
    closure: Closure, parameters: Sequence[Parameter], names: Any, along: list[np.ndarray]
) -> list[np.ndarray]:
    centres = [copy_of(each.array) for each in parameters]
    # This reach balances the error of the difference against rounding.
    rounding = max(float(np.finfo(each.dtype).eps) for each in centres)
    reach = math.cbrt(rounding) * (1 + total_norm(centres)) / (total_norm(along) or 1)
    sides = []
    try:
        for offset in (reach, -reach):
            for each, centre, vector in zip(parameters, centres, along, strict=True):
                add_scaled(assign(each.array, centre), vector, 1.0, offset)
            loss, gradients = evaluated(closure, parameters, names)
            sides.append(refuse_above(parameters, gradients, LARGEST))
            checked_loss(loss)
    finally:
        for each, centre in zip(parameters, centres, strict=True):
            assign(each.array, centre)
    for ahead, behind in zip(*sides, strict=True):
        _slope(ahead, behind, 2 * reach)
    return list(sides[0])


def backup(arrays: Sequence[np.ndarray], holders: Sequence[Any]) -> Callable[[], None]:
    """A function that puts back the arrays' values, and the attributes of the holders."""
    copies = list(map(copy_of, arrays))
    attributes = [dict(vars(each)) for each in holders]

    def restore() -> None:
        for array, values in zip(arrays, copies, strict=True):
            array[...] = values
        for holder, own in zip(holders, attributes, strict=True):
            vars(holder).update(own)

    return restore
