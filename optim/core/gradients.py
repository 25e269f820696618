"""Check gradients, clip them and add `l2`, changing nothing else.

`Plan` runs the same three passes in one compiled call. It comes here for a gradient that must be
converted or refused, or is so large that it needs care.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ..compiler import aligned_zeros, fused, summed
from .arithmetic import assign, norm, peak
from .options import unknown
from .parameters import Parameter, refuse_read_only

# Rules square gradients and add the squares up. By bytes per value, this leaves room for both.
LARGEST = {4: 1e15, 8: 1e150}
SURELY_FINE = min(LARGEST.values())


def _clipped(g: float, limit: float) -> float:
    return min(max(g, -limit), limit)


@summed
def magnitude(_: float, g: float) -> float:
    return abs(g)


@summed
def copied_magnitude(_: None, copy: np.ndarray, g: np.ndarray) -> np.ndarray:
    """`magnitude`, with a copy made on the way. Only a method can do both, so None is its self."""
    copy[...] = g
    return abs(g)


@summed
def clipped_squares(_: float, g: float, limit: float) -> float:
    return _clipped(g, limit) ** 2


@fused
def condition(_: float, g: float, w: float, factor: float, limit: float, l2: float) -> Any:
    g = factor * _clipped(g, limit)
    return g + l2 * w if l2 else g, w


def by_parameter(parameters: Sequence[Parameter], given: Any, names: Collection[str]) -> list[Any]:
    """Each parameter's gradient. `names` has those of frozen parameters too."""
    if not isinstance(given, Mapping):
        raise TypeError('Step() needs the gradients by name, as in Step({"w": grad_w})')
    for each in parameters:
        if given.get(each.name) is None:
            raise ValueError(f"there is no gradient for {each.name!r}, only for {list(given)[:20]}")
    for name in given:
        if name not in names:
            raise ValueError(unknown("parameter", name, names))
    return [given[each.name] for each in parameters]


def converted(parameter: Parameter, given: Any) -> np.ndarray:
    """A contiguous copy of a gradient, in its parameter's dtype."""
    name, array, gradient = parameter.name, parameter.array, np.asarray(given)
    refuse_read_only(name, array)
    if gradient.shape != array.shape:
        raise ValueError(f"the gradient of {name!r} has shape {gradient.shape}, not {array.shape}")
    if gradient.dtype.kind not in "fiub":
        raise TypeError(f"the gradient of {name!r} is {gradient.dtype}, not real")
    with np.errstate(over="ignore"):
        return assign(np.empty(array.shape, array.dtype), gradient)


def conditioned(
    parameters: Sequence[Parameter],
    gradients: Sequence[np.ndarray],
    clip_value: float | None,
    clip_norm: float | None,
) -> Sequence[np.ndarray]:
    """Clip each value, then the norm of all gradients together, then add `l2` times the weights."""

    def rewritten(factor: float, limit: float = math.inf, with_l2: bool = False) -> Any:
        results = [aligned_zeros(each.shape, each.dtype) for each in gradients]
        for each, result, gradient in zip(parameters, results, gradients, strict=True):
            condition(result, gradient, each.array, factor, limit, each.l2 * with_l2)
        return results

    if not (clip_value or clip_norm or any(each.l2 for each in parameters)):
        return refuse_above(parameters, gradients, LARGEST)
    refuse_above(parameters, gradients, dict.fromkeys(LARGEST, math.inf))
    if clip_value:
        gradients = rewritten(1.0, clip_value)
    factor = 1.0
    if clip_norm:
        while (size := total_norm(gradients)) > SURELY_FINE * max(1, clip_norm):
            gradients = rewritten(1 / SURELY_FINE)  # In stages, or the factor might round to zero.
        factor = clip_norm / max(clip_norm, size)
    gradients = rewritten(factor, with_l2=True)
    return refuse_above(parameters, gradients, LARGEST)


def refuse_above(
    parameters: Sequence[Parameter], gradients: Sequence[np.ndarray], limits: Mapping[int, float]
) -> Sequence[np.ndarray]:
    """Return the gradients, unless one is not finite or has a value above its dtype's limit."""
    for each, gradient in zip(parameters, gradients, strict=True):
        if magnitude(gradient, gradient) <= SURELY_FINE:
            continue
        if not math.isfinite(largest := peak(gradient)):
            raise FloatingPointError(f"the gradient of {each.name!r} is not finite")
        if largest > limits[gradient.itemsize]:
            raise FloatingPointError(
                f"the gradient of {each.name!r} reaches {largest:.3g}, which is too large to "
                f"square safely in {gradient.dtype}"
            )
    return gradients


def l2_penalty(parameters: Sequence[Parameter]) -> float:
    """The part of the loss whose gradient `l2` adds."""
    sizes = [(each.l2, norm(each.array)) for each in parameters if each.l2]
    return math.fsum(l2 / 2 * (size * size) for l2, size in sizes)  # `**` raises on overflow.


def checked_loss(loss: Any) -> float:
    value = np.asarray(loss)
    if value.size != 1 or value.dtype.kind not in "fiu":
        raise TypeError(f"the loss must be one real number, not {loss!r}")
    if not math.isfinite(value := float(value.item())):
        raise FloatingPointError(f"the loss is {value}")
    return value


def read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.setflags(write=False)
    return view


def total_norm(arrays: Collection[np.ndarray]) -> float:
    """The Euclidean norm of finite arrays taken together, safe from overflow and underflow."""
    return math.hypot(*sorted(map(norm, arrays)))
