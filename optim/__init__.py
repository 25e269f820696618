"""Optimizers, schedules, and the tools to write your own."""

from . import schedules
from .adadelta import TAdadelta
from .adafactor import TAdafactor
from .adagrad import TAdagrad
from .adam import TAdam
from .adamax import TAdamax
from .adamw import TAdamW
from .ademamix import TAdEMAMix
from .base import VOptimizer
from .cores import thread_count, thread_limit
from .fusion import fused, summed
from .lamb import TLamb
from .lion import TLion
from .minimize import minimize, scipy_method
from .momentum import TMomentum
from .muon import TMuon
from .nadam import TNAdam
from .options import Count, Epsilon, Fraction, NonNegative, Positive
from .parameters import Parameter, State
from .prodigy import TProdigy
from .radam import TRAdam
from .registry import builtin_optimizers, name_of
from .rmsprop import TRMSProp
from .rprop import TRprop
from .schedule_free import TScheduleFreeAdamW
from .sgd import TSGD
from .soap import TSOAP

__all__ = [
    "TSGD",
    "TSOAP",
    "Count",
    "Epsilon",
    "Fraction",
    "NonNegative",
    "Parameter",
    "Positive",
    "State",
    "TAdEMAMix",
    "TAdadelta",
    "TAdafactor",
    "TAdagrad",
    "TAdam",
    "TAdamW",
    "TAdamax",
    "TLamb",
    "TLion",
    "TMomentum",
    "TMuon",
    "TNAdam",
    "TProdigy",
    "TRAdam",
    "TRMSProp",
    "TRprop",
    "TScheduleFreeAdamW",
    "VOptimizer",
    "builtin_optimizers",
    "fused",
    "minimize",
    "name_of",
    "schedules",
    "scipy_method",
    "summed",
    "thread_count",
    "thread_limit",
]
