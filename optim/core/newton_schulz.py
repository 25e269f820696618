"""Make a matrix nearly orthogonal with products alone: for X = UΣVᵀ, approach UVᵀ."""

from typing import Literal

import numpy as np

from ..compiler import fused
from .arithmetic import add_scaled, norm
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


@fused
def _normalise(_: float, x: float, length: float, negligible: float) -> float:
    x = x / length
    return x * (abs(x) > negligible)  # Or the rows of idle units breed slow subnormal products.


def orthogonalise(
    matrix: np.ndarray, iterations: int, coefficients: Coefficients, epsilon: float
) -> np.ndarray:
    """Divide by the norm plus `epsilon`, so that every σ ≤ 1, and take each σ towards 1."""
    if matrix.flags.f_contiguous and not matrix.flags.c_contiguous:
        return orthogonalise(matrix.T, iterations, coefficients, epsilon).T
    x = np.empty(matrix.shape, matrix.dtype)
    _normalise(x, matrix, norm(matrix) + epsilon, float(np.finfo(x.dtype).eps) ** 2)
    table = QUINTICS[coefficients]
    quintics = (table + table[-1:] * iterations)[:iterations]
    # Rounding errors in XᵀX grow with the square of the gain, so it is formed afresh after two
    # iterations, whose gain is largest, and after every three from there.
    for group in [quintics[:2], *(quintics[i : i + 3] for i in range(2, iterations, 3))]:
        if x.shape[0] >= x.shape[1]:
            x = product(x, _factor(product(x.T, x, symmetric=True), group))
        else:
            x = product(_factor(product(x, x.T, symmetric=True), group), x)
    return x


def _factor(gram: np.ndarray, quintics: list[tuple[float, float, float]]) -> np.ndarray:
    """The F for which XF is X after these iterations, from G = XᵀX alone.

    One iteration has F = a + bG + cG², and leads to the Gram matrix FGF. All of these are
    polynomials in G, so they commute and their products are symmetric.
    """
    (a, b, c), *later = quintics
    factor = product(gram, gram, symmetric=True)
    add_scaled(factor, gram, c, b)
    factor.ravel()[:: len(factor) + 1] += a
    if not later:
        return factor
    gram = product(product(factor, gram, symmetric=True), factor, symmetric=True)
    return product(factor, _factor(gram, later), symmetric=True)
