"""Optimizers, schedules, and the tools to write your own."""

from . import schedules
from .adam import TAdam
from .base import VOptimizer
from .cores import thread_count, thread_limit
from .fusion import fused, summed
from .momentum import TMomentum
from .options import Count, Epsilon, Fraction, NonNegative, Positive
from .parameters import Parameter, State
from .registry import builtin_optimizers, name_of
from .rmsprop import TRMSProp
from .sgd import TSGD

__all__ = [
    "TSGD",
    "Count",
    "Epsilon",
    "Fraction",
    "NonNegative",
    "Parameter",
    "Positive",
    "State",
    "TAdam",
    "TMomentum",
    "TRMSProp",
    "VOptimizer",
    "builtin_optimizers",
    "fused",
    "name_of",
    "schedules",
    "summed",
    "thread_count",
    "thread_limit",
]
