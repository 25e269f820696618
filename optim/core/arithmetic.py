"""Whole-array operations that rules, the base class and the losses share."""

import math

import numpy as np

from ..compiler import fused, summed

_LARGE = 24_000
_SMALLEST_PLAIN_NORM = 1e-15  # Below this, float32 squares start to vanish.


@fused
def scale(a: float, _: float, factor: float) -> float:
    return factor * a


@fused
def add_scaled(a: float, b: float, a_share: float, b_share: float) -> float:
    return a_share * a + b_share * b


@fused
def _copy(_: float, source: float) -> float:
    return source


def assign(target: np.ndarray, source: np.ndarray) -> np.ndarray:
    """target[...] = source. A large array is split as in a step, so each core keeps its part."""
    is_alike = source.dtype == target.dtype and source.flags.contiguous and target.flags.contiguous
    if source.size >= _LARGE and is_alike and source.dtype.char in "fd":
        _copy(target, source)
    else:
        target[...] = source
    return target


def copy_of(array: np.ndarray) -> np.ndarray:
    return assign(np.empty(array.shape, array.dtype), array)


@summed
def dot(a: float, b: float) -> float:
    return a * b


@summed
def _squares(x: float) -> float:
    return x * x


@summed
def _squares_in_units(x: float, unit: float) -> float:
    return (x / unit) ** 2


def peak(array: np.ndarray) -> float:
    """The largest magnitude, or NaN if there is one."""
    return float(np.maximum(array.max(initial=0), -array.min(initial=0)))


def norm(array: np.ndarray) -> float:
    """The Euclidean norm of a finite array, safe from overflow and underflow."""
    plain = math.sqrt(_squares(array))
    if _SMALLEST_PLAIN_NORM < plain < math.inf:
        return plain
    unit = peak(array)
    return unit and unit * math.sqrt(_squares_in_units(array, unit))
