"""Paired t-intervals that hold together across a whole ranking."""

import math
from collections.abc import Sequence
from statistics import mean, stdev

CONFIDENCE = 0.95


def pair_count(optimizers: int) -> int:
    """The data pick the leader, so any pair might be shown, not only `optimizers - 1` of them."""
    return math.comb(optimizers, 2)


def paired_interval(differences: Sequence[float], comparisons: int) -> tuple[float, float]:
    """Bounds on the mean, widened (Bonferroni) so that `comparisons` of them hold at once."""
    from scipy.special import stdtrit

    count = len(differences)
    quantile = float(stdtrit(count - 1, 1 - (1 - CONFIDENCE) / (2 * comparisons)))
    centre, margin = mean(differences), quantile * stdev(differences) / math.sqrt(count)
    return centre - margin, centre + margin
