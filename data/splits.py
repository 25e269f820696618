"""Seeded, stratified splits."""

import numpy as np
from numpy.typing import ArrayLike

from .errors import DataError


def split_indices(
    y: ArrayLike, fraction: float, *, seed: int, stratify: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows kept and the rows held out, each in ascending order.

    With `stratify`, every value of `y` gives up its own share and keeps at least one row.
    """
    check_fraction("fraction", fraction)
    y = np.asarray(y)
    if fraction == 0:
        return np.arange(len(y)), np.arange(0)
    if stratify and y.size != len(y):
        raise DataError(f"A stratified split needs one label per row, not shape {y.shape}.")
    groups = y.ravel() if stratify else np.zeros(len(y), np.int8)
    values, sizes = np.unique(groups, return_counts=True)
    rng = np.random.default_rng(seed)
    shares = _shares(sizes, fraction, rng)
    if not shares.any():
        raise DataError(f"Too few rows ({len(y)}) to hold any out and still train on every class.")

    # The narrow type lets NumPy sort by radix.
    codes = np.searchsorted(values, groups).astype(np.min_scalar_type(len(values)))
    by_group = np.split(np.argsort(codes, kind="stable"), np.cumsum(sizes)[:-1])
    held_out = np.zeros(len(y), bool)
    for rows, share in zip(by_group, shares, strict=True):
        held_out[rng.choice(rows, share, replace=False)] = True
    return np.flatnonzero(~held_out), np.flatnonzero(held_out)


def check_fraction(name: str, fraction: float) -> None:
    if not 0 <= fraction < 1:
        raise DataError(f"`{name}` must be at least 0 and less than 1, not {fraction}.")


def _shares(sizes: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """Round each group's share down, then give the spare rows to the largest remainders."""
    ideal = sizes * fraction
    shares = ideal.astype(np.int64)
    spare = max(1, round(sizes.sum() * fraction)) - shares.sum()
    order = np.lexsort((rng.random(len(sizes)), shares - ideal))
    can_give = order[(shares + 1 < sizes)[order]]
    shares[can_give[:spare]] += 1
    return shares
