"""Whether two paths differ by more than rounding can explain."""

import numpy as np

from .layouts import Layout
from .trials import Trial

TOLERANCE = 1e-6  # Of a step, in float64. Rounding gives about 1e-12.
_EPS = np.finfo(float).eps


def gaps(path: np.ndarray, other: np.ndarray, layout: Layout) -> np.ndarray:
    """How far each step of each array differs, as a share of the larger step."""
    largest = layout.largest
    steps, other_steps = np.diff(path, axis=0), np.diff(other, axis=0)
    excess = largest(steps - other_steps) - 64 * _EPS * largest(other[1:])
    size = np.maximum(largest(steps), largest(other_steps))
    # Most of our gradients lead to no minimum, so a rule that finds its own rate can run away.
    runaway = np.logical_or.accumulate(largest(other[:-1]).max(axis=1, keepdims=True) > 1e30)
    return np.nan_to_num(np.where((excess <= 0) | runaway, 0, excess / size), nan=np.inf)


def blur(trial: Trial, path: np.ndarray, rounding: float = _EPS) -> np.ndarray:
    """The gaps that rounding alone may cause in a trial's own path.

    Some rules magnify it without limit: the eigenvectors of a singular matrix are arbitrary.
    """
    jitter = 1 + 16 * rounding * trial.layout.draw(trial.steps, seed=3)
    noise = gaps(trial.scaled(jitter).path(), path, trial.layout)
    return 100 * np.maximum.accumulate(np.where(np.isfinite(noise), noise, 0))


def differences(path: np.ndarray, trial: Trial, expected: np.ndarray) -> np.ndarray:
    """For each step and array, whether `path` departs from `expected`, the trial's own path."""
    gap = gaps(path, expected, trial.layout)
    if gap.max() <= TOLERANCE:
        return gap > TOLERANCE
    return gap > np.maximum(TOLERANCE, blur(trial, expected))


def agree(trial: Trial, other: Trial) -> bool:
    return not differences(trial.path(), other, other.path()).any()


def agree_in_any_order(trial: Trial, other: Trial) -> bool:
    """`agree`, where sums are taken in another order. Other libraries take many in float32."""
    if not trial.is_foreign:
        return agree(trial, other)
    expected, rounding = other.path(), float(np.finfo(np.float32).eps)
    gap = gaps(trial.path(), expected, trial.layout)
    return bool((gap <= np.maximum(TOLERANCE, blur(other, expected, rounding))).all())
