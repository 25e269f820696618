"""A QR factorisation that shares its work among the compiled loops' threads.

LAPACK must be held to one thread, or its pool would fight ours and its sums would change order
with the thread count. So it only reflects a narrow panel at a time, and our products do the rest.
"""

import numpy as np

from .. import compiler
from .matrices import product

PANEL = 64


def qr(square: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An orthogonal Q, and R = Qᵀ·square, which is upper triangular but for rounding."""
    from scipy.linalg import get_lapack_funcs

    geqrt = get_lapack_funcs("geqrt", dtype=square.dtype)
    q, r = np.eye(len(square), dtype=square.dtype), square.copy()
    reflections = []
    with compiler.one_pool():
        for start in range(0, len(square), PANEL):
            rest = r[start:, start:]
            packed, t, _ = geqrt(min(PANEL, len(rest)), rest[:, :PANEL])
            v = np.tril(packed, -1)
            np.fill_diagonal(v, 1)
            vt = product(v, t)  # The panel's reflections together are I − v·t·vᵀ.
            rest -= product(v, product(vt.T, rest))
            reflections.append((q[start:, start:], v, vt))
    for rest, v, vt in reversed(reflections):
        rest -= product(vt, product(v.T, rest))
    return q, r
