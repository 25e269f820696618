"""What `Step` is made of: options, parameters, gradients and the `state_dict`."""

from .gradients import LARGEST, total_norm
from .options import (
    Allowed,
    Count,
    Epsilon,
    Fraction,
    NonNegative,
    Positive,
    Share,
    Whole,
    checked,
    declared,
    unknown,
)
from .parameters import Parameter, State, arrays_of, matching
from .plain import to_plain
from .schedule import AnySchedule, Product, Schedule, tell
from .state_dict import copy_into, require_same

__all__ = [
    "LARGEST",
    "Allowed",
    "AnySchedule",
    "Count",
    "Epsilon",
    "Fraction",
    "NonNegative",
    "Parameter",
    "Positive",
    "Product",
    "Schedule",
    "Share",
    "State",
    "Whole",
    "arrays_of",
    "checked",
    "copy_into",
    "declared",
    "matching",
    "require_same",
    "tell",
    "to_plain",
    "total_norm",
    "unknown",
]
