"""The Q of a QR factorisation. NumPy's own always works in float64, at twice the cost."""

import numpy as np

from .arithmetic import product

PANEL = 64


def orthonormal(square: np.ndarray) -> np.ndarray:
    """An orthogonal matrix whose first k columns span the first k of `square`, for every k.

    LAPACK reflects a narrow panel at a time, and matrix products apply that to all the rest.
    """
    rest, reflections = square.copy(), []
    for start in range(0, len(square), PANEL):
        packed, scales = np.linalg.qr(rest[start:, start : start + PANEL], mode="raw")
        width = len(scales)
        v = np.triu(packed, 1).T + np.eye(len(square) - start, width, dtype=square.dtype)
        # The panel's reflections together are I − v·t·vᵀ.
        overlaps = np.eye(width) + scales[:, None] * np.triu(product(v.T, v), 1)
        vt = product(v, np.linalg.solve(overlaps, np.diag(scales)).astype(square.dtype))
        reflections.append((start, v, vt))
        trailing = rest[start:, start + PANEL :]
        trailing -= product(v, product(vt.T, trailing))
    q = np.eye(len(square), dtype=square.dtype)
    for start, v, vt in reversed(reflections):
        q[start:, start:] -= product(vt, product(v.T, q[start:, start:]))
    return q
