"""A line search for the strong Wolfe conditions, by cubic interpolation.

Nocedal and Wright, "Numerical Optimization", algorithms 3.5 and 3.6, with torch's safeguards.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

FLAT_ENOUGH = 0.9


class Trial(NamedTuple):
    """A point on the line, with the loss there, its slope along the line, and its gradient."""

    length: float
    loss: float
    slope: float
    gradient: Any = None


def strong_wolfe(
    try_at: Callable[[float], Trial], start: Trial, most_trials: int, longest: float, gain: float
) -> Trial:
    """The first trial that meets the conditions, or else the best, which may be `start`.

    Lengths begin at 1, and go no further than `longest`. The loss must fall by `gain` times what
    the first slope promises. Where `try_at` raises FloatingPointError, the length was too great.
    The error is passed on if every trial gave one.
    """
    best, other_end, length, was_at_edge = start, None, 1.0, False
    errors, trials = [], 0
    while start.slope < 0 and trials < most_trials:
        last, trials = best, trials + 1
        try:
            trial = try_at(length)
        except FloatingPointError as error:
            errors.append(error)
            trial = Trial(length, math.inf, math.nan)
        if trial.loss > min(best.loss, start.loss + gain * length * start.slope):
            other_end = trial
        elif abs(trial.slope) <= -FLAT_ENOUGH * start.slope:
            return trial
        else:
            is_past = trial.slope * (other_end.length - best.length if other_end else 1) >= 0
            best, other_end = trial, best if is_past else other_end
        if other_end is None and length < longest:
            nearest = length + 0.01 * (length - last.length)
            length = min(_cubic_minimum(last, best, nearest, 10 * length), longest)
        elif other_end and _could_gain(best, other_end, start.slope):
            length, was_at_edge = _between(best, other_end, was_at_edge)
        else:
            break
    if errors and len(errors) == trials:
        raise errors[-1]
    return best


def _could_gain(best: Trial, other_end: Trial, slope: float) -> bool:
    return abs((other_end.length - best.length) * slope) > math.ulp(best.loss)


def _between(best: Trial, other_end: Trial, was_at_edge: bool) -> tuple[float, bool]:
    """The next length, and whether it is at an edge. Twice running, that would gain too little."""
    low, high = sorted((best.length, other_end.length))
    margin = 0.1 * (high - low)
    is_usable = math.isfinite(other_end.loss)
    length = _cubic_minimum(best, other_end, low, high) if is_usable else best.length
    inside = min(max(length, low + margin), high - margin)
    return (inside, False) if was_at_edge or length in (low, high) else (length, length != inside)


def _cubic_minimum(a: Trial, b: Trial, low: float, high: float) -> float:
    """Where the cubic through two trials has its minimum, within bounds, or else their middle."""
    width = b.length - a.length
    try:
        bend = a.slope + b.slope - 3 * (b.loss - a.loss) / width
        root = math.copysign(math.sqrt(bend**2 - a.slope * b.slope), width)
        length = b.length - width * (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
    except ArithmeticError, ValueError:  # It has none.
        length = math.nan
    return (low + high) / 2 if math.isnan(length) else min(max(length, low), high)
