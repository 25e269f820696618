"""exp and its relatives on vectors, to within a few units in the last place."""

import math
from typing import Any

from ..jit import inlined
from .vectors import by_dtype, magnitude, power_of_two, rounded, where

_LOG2_E = 1 / math.log(2)
_LN2_HEAD, _LN2_TAIL = 355 / 512, -2.1219444005469058e-4  # Whole multiples of the head are exact.
# Series, highest power first, for float32 and for float64.
_EXPM1_32, _EXPM1_64 = (tuple(1 / math.factorial(k) for k in range(n, 0, -1)) for n in (7, 13))
_ATANH_32, _ATANH_64 = (tuple(1 / k for k in range(n, 0, -2)) for n in (15, 33))


@inlined
def _series(x: Any, coefficients: Any) -> Any:
    total = coefficients[0] * x + coefficients[1]
    for coefficient in coefficients[2:]:
        total = total * x + coefficient
    return total


@inlined
def _split(x: Any) -> Any:
    """(2ⁿ, eʳ − 1), where x = n·ln 2 + r. The first is 0 where eˣ would be subnormal."""
    vanishes = x < by_dtype(x, -87.0, -708.0)
    x = where(vanishes, 0, x)
    n = rounded(x * _LOG2_E)
    r = x - n * _LN2_HEAD - n * _LN2_TAIL
    return where(vanishes, 0, power_of_two(n)), r * _series(r, by_dtype(r, _EXPM1_32, _EXPM1_64))


@inlined
def exp(x: Any) -> Any:
    """For x ≤ 0."""
    scale, rest = _split(x)
    return scale * rest + scale


@inlined
def log1p(x: Any) -> Any:
    """For x from 0 to 1, as 2·atanh(x / (2 + x))."""
    s = x / (2 + x)
    return 2 * s * _series(s * s, by_dtype(s, _ATANH_32, _ATANH_64))


@inlined
def sigmoid(x: Any) -> Any:
    e = exp(0 - magnitude(x))
    return where(x < 0, e, 1) / (1 + e)


@inlined
def tanh(x: Any) -> Any:
    scale, rest = _split(-2 * magnitude(x))
    expm1 = scale * rest + (scale - 1)
    return where(x < 0, expm1, 0 - expm1) / (2 + expm1)
