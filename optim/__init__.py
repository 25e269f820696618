"""Optimizers, schedules, and the tools to write your own."""

from . import schedules
from .base import VOptimizer
from .bridges import as_optax, as_torch, from_optax, from_torch
from .compiler import CannotFuse, fused, summed, thread_count, thread_limit
from .core import Count, Epsilon, Fraction, NonNegative, Parameter, Positive, State
from .minimize import minimize, scipy_method
from .registry import builtin_optimizers, builtin_wrappers, name_of
from .rules.adadelta import TAdadelta
from .rules.adafactor import TAdafactor
from .rules.adagrad import TAdagrad
from .rules.adam import TAdam
from .rules.adamax import TAdamax
from .rules.adamw import TAdamW
from .rules.ademamix import TAdEMAMix
from .rules.klsoap import TKLSOAP
from .rules.lamb import TLamb
from .rules.lion import TLion
from .rules.momentum import TMomentum
from .rules.muon import TMuon
from .rules.nadam import TNAdam
from .rules.normuon import TNorMuon
from .rules.prodigy import TProdigy
from .rules.radam import TRAdam
from .rules.rmsprop import TRMSProp
from .rules.rprop import TRprop
from .rules.schedule_free import TScheduleFreeAdamW
from .rules.scion import TScion
from .rules.sgd import TSGD
from .rules.shampoo import TShampoo
from .rules.soap import TSOAP
from .wrappers import SAM, Accumulated, Averaged, ByName, Cautious, Lookahead, Wrapper

__all__ = [
    "SAM",
    "TKLSOAP",
    "TSGD",
    "TSOAP",
    "Accumulated",
    "Averaged",
    "ByName",
    "CannotFuse",
    "Cautious",
    "Count",
    "Epsilon",
    "Fraction",
    "Lookahead",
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
    "TNorMuon",
    "TProdigy",
    "TRAdam",
    "TRMSProp",
    "TRprop",
    "TScheduleFreeAdamW",
    "TScion",
    "TShampoo",
    "VOptimizer",
    "Wrapper",
    "as_optax",
    "as_torch",
    "builtin_optimizers",
    "builtin_wrappers",
    "from_optax",
    "from_torch",
    "fused",
    "minimize",
    "name_of",
    "schedules",
    "scipy_method",
    "summed",
    "thread_count",
    "thread_limit",
]
