"""Make a matrix nearly orthogonal with products alone: for X = UΣVᵀ, approach UVᵀ."""

import functools
import threading
from typing import Any, Literal

import numpy as np

from .. import compiler
from ..compiler import AT_ONCE, Calls, Elementwise, Kernel, Program, fused
from .arithmetic import norm
from .matrices import product

Coefficients = Literal["original", "polar_express"]

# Each iteration takes every singular value σ to aσ + bσ³ + cσ⁵. The last (a, b, c) repeats.
QUINTICS = {
    "original": [(3.4445, -4.7750, 2.0315)],
    # Amsel et al., arXiv:2505.16932, with their safety factor of 1.01.
    "polar_express": [
        (8.237312490495555, -23.157747414558198, 16.680568411445915),
        (4.082441999064835, -2.893047735332586, 0.5252849256975648),
        (3.9263479922546582, -2.8547468034765298, 0.5318022422894988),
        (3.2982187133085143, -2.424541981026706, 0.48632008358844075),
        (2.2970369434552573, -1.63662558125903, 0.4002628455953627),
        (1.8763805351440397, -1.2347896577722228, 0.35891887501668385),
        (1.8564423485617974, -1.2132449880935525, 0.3568003487825883),
        (1.8749994008682747, -1.2499988017229169, 0.3749994008546422),
    ],
}
MOST_RECORDED_PRODUCTS = 2**20  # Below this many in XᵀX, Python's calls cost as much as the work.


@fused
def _normalise(_: float, x: float, length: float, negligible: float) -> float:
    x = x / length
    return x * (abs(x) > negligible)  # Or the rows of idle units breed slow subnormal products.


def orthogonalise(
    matrix: np.ndarray, iterations: int, coefficients: Coefficients, epsilon: float
) -> np.ndarray:
    """Divide by the norm plus `epsilon`, so that every σ ≤ 1, and take each σ towards 1."""
    if not matrix.size:
        return matrix.copy()
    if matrix.flags.f_contiguous and not matrix.flags.c_contiguous:
        return orthogonalise(matrix.T, iterations, coefficients, epsilon).T
    divisors = norm(matrix) + epsilon, float(np.finfo(matrix.dtype).eps) ** 2
    if matrix.size * min(matrix.shape) > MOST_RECORDED_PRODUCTS:
        _normalise(x := np.empty(matrix.shape, matrix.dtype), matrix, *divisors)
        return _iterate(AT_ONCE, x, iterations, coefficients)
    form = matrix.shape, matrix.dtype, threading.get_ident()
    x, program, result = _recorded(form, iterations, coefficients)
    _normalise(x, matrix, *divisors)
    AT_ONCE.call(_run, 1, program.calls)
    return result.copy()


@functools.lru_cache(32)
def _recorded(
    form: tuple[tuple[int, ...], np.dtype, int], iterations: int, coefficients: Coefficients
) -> tuple[np.ndarray, Program, np.ndarray]:
    """A program with its input and output. Each thread has its own, as it holds its arrays."""
    x, program = np.empty(*form[:2]), Program()
    return x, program, _iterate(program, x, iterations, coefficients)


@Kernel
def _run(_part: int, _parts: int, calls: Calls) -> None:
    compiler.run_calls(calls)


def _iterate(
    program: Program, x: np.ndarray, iterations: int, coefficients: Coefficients
) -> np.ndarray:
    table = QUINTICS[coefficients]
    quintics = (table + table[-1:] * iterations)[:iterations]
    identity = np.eye(min(x.shape), dtype=x.dtype)
    times = functools.partial(product, symmetric=True, program=program)

    def factor(gram: np.ndarray, group: list[tuple[float, float, float]]) -> np.ndarray:
        """The F for which XF is X after a group of iterations, from G = XᵀX alone.

        One iteration has F = a + bG + cG², and leads to the Gram matrix FGF. All of these are
        polynomials in G, so they commute and their products are symmetric.
        """
        square = times(gram, gram)
        first = _quadratic(program, square, identity, gram, square, *group[0])
        if len(group) == 1:
            return first
        return times(first, factor(times(times(first, gram), first), group[1:]))

    # Rounding errors in XᵀX grow with the square of the gain, so it is formed afresh after two
    # iterations, whose gain is largest, and after every three from there.
    for group in [quintics[:2], *(quintics[i : i + 3] for i in range(2, iterations, 3))]:
        if x.shape[0] >= x.shape[1]:
            x = product(x, factor(times(x.T, x), group), program=program)
        else:
            x = product(factor(times(x, x.T), group), x, program=program)
    return x


@Elementwise
def _quadratic(one: Any, x: Any, square: Any, a: float, b: float, c: float) -> Any:
    return a * one + b * x + c * square
