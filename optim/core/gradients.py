"""Take in one step's gradients: check them, clip them and add `l2`, changing nothing else."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ..compiler.fusion import fused, summed
from ..compiler.memory import aligned_zeros
from . import arithmetic
from .options import unknown
from .parameters import Parameter

# Rules square gradients and add the squares up. By bytes per value, this leaves room for both.
LARGEST = {4: 1e15, 8: 1e150}
_SURELY_FINE = min(LARGEST.values())


@summed
def _magnitude(g: float) -> float:
    return abs(g)


@fused
def _clip(_: float, g: float, limit: float, factor: float) -> float:
    return factor * min(max(g, -limit), limit)


def owner(array: np.ndarray) -> int:
    """The identity of the memory behind an array."""
    return id(array if array.base is None else array.base)


def receive(parameters: list[Parameter], gradients: Any, names: Collection[str]) -> list[Parameter]:
    """Give each parameter its gradient, all finite. Return those that may be too large."""
    if not isinstance(gradients, (dict, Mapping)):
        raise TypeError('Step() needs the gradients by name, as in Step({"w": grad_w})')
    suspects, owners = [], None
    for parameter in parameters:
        given = gradients.get(parameter.name)
        if given is None:
            raise ValueError(
                f"there is no gradient for {parameter.name!r}, only for {list(gradients)[:20]}"
            )
        if given is not parameter.given:
            owners = owners or {owner(each.array) for each in parameters}
            _adopt(parameter, given, owners)
        parameter.gradient = gradient = parameter.view
        if not _magnitude(gradient) <= _SURELY_FINE:
            if not math.isfinite(arithmetic.peak(gradient)):
                raise FloatingPointError(f"the gradient of {parameter.name!r} is not finite")
            suspects.append(parameter)
        if not parameter.array.flags.writeable:
            raise ValueError(f"{parameter.name!r} is read-only, so it cannot be updated")
    if len(gradients) != len(parameters):
        for name in gradients:
            if name not in names:
                raise ValueError(unknown("parameter", name, names))
    return suspects


def _adopt(parameter: Parameter, given: Any, owners: set[int]) -> None:
    array, gradient = parameter.array, np.asarray(given)
    if gradient.shape != array.shape:
        raise ValueError(
            f"the gradient of {parameter.name!r} has shape {gradient.shape}, not {array.shape}"
        )
    # A gradient that is itself a parameter, as for w²/2, would change during the step.
    if gradient.dtype != array.dtype or owner(gradient) in owners:
        if gradient.dtype.kind not in "fiub":
            raise TypeError(f"the gradient of {parameter.name!r} is {gradient.dtype}, not real")
        with np.errstate(over="ignore"):
            gradient = gradient.astype(array.dtype)
    parameter.given = given if gradient is given else None
    parameter.view = _read_only(gradient)


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.setflags(write=False)
    return view


def total_norm(arrays: Collection[np.ndarray]) -> float:
    """The Euclidean norm of finite arrays taken together, safe from overflow and underflow."""
    return math.hypot(*sorted(map(arithmetic.norm, arrays)))


def condition(
    parameters: list[Parameter], clip_value: float | None, clip_norm: float | None
) -> None:
    """Clip each value, then the norm of all gradients together, then add `l2` times the weights."""
    if clip_value:
        for parameter in parameters:
            _rewrite(parameter, clip_value, 1.0)
    factor = _clipping_factor(parameters, clip_norm) if clip_norm else 1.0
    for parameter in parameters:
        if factor < 1 or parameter.l2:
            _rewrite(parameter, math.inf, factor)
        if parameter.l2:
            arithmetic.add_scaled(parameter.scratch, parameter.array, 1.0, parameter.l2)


def _clipping_factor(parameters: list[Parameter], clip_norm: float) -> float:
    size = total_norm([each.gradient for each in parameters])
    while size > _SURELY_FINE and clip_norm / size < 1 / _SURELY_FINE:
        for parameter in parameters:  # In stages, as so small a factor might round to zero.
            _rewrite(parameter, math.inf, 1 / _SURELY_FINE)
        size = total_norm([each.gradient for each in parameters])
    return clip_norm / max(clip_norm, size)


def _rewrite(parameter: Parameter, limit: float, factor: float) -> None:
    if parameter.scratch is None:
        parameter.scratch = aligned_zeros(parameter.array.shape, parameter.array.dtype)
    _clip(parameter.scratch, parameter.gradient, limit, factor)
    parameter.gradient = _read_only(parameter.scratch)


def refuse_huge(parameters: list[Parameter]) -> None:
    for parameter in parameters:
        gradient = parameter.gradient
        largest = LARGEST[gradient.itemsize]
        if _magnitude(gradient) <= largest:
            continue
        if not (peak := arithmetic.peak(gradient)) <= largest:
            raise FloatingPointError(
                f"the gradient of {parameter.name!r} reaches {peak:.3g}, which is too large to "
                f"square safely in {gradient.dtype}"
            )
