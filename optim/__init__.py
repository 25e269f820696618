"""Optimizers, schedules, and the tools to write your own."""

from . import schedules
from .base import VOptimizer
from .bridges import as_optax, as_torch, from_optax, from_torch
from .compiler import CannotFuse, fused, summed, thread_count, thread_limit
from .core import Count, Epsilon, Fraction, NonNegative, Parameter, Positive, State
from .minimize import minimize, scipy_method
from .registry import builtin_optimizers, builtin_wrappers, name_of
from .rules.adabelief import TAdaBelief
from .rules.adadelta import TAdadelta
from .rules.adafactor import TAdafactor
from .rules.adagrad import TAdagrad
from .rules.adam import TAdam
from .rules.adamax import TAdamax
from .rules.adamw import TAdamW
from .rules.adan import TAdan
from .rules.ademamix import TAdEMAMix
from .rules.adopt import TADOPT
from .rules.klsoap import TKLSOAP
from .rules.lamb import TLamb
from .rules.lars import TLars
from .rules.lbfgs import TLBFGS
from .rules.lion import TLion
from .rules.mars import TMARS
from .rules.momentum import TMomentum
from .rules.muon import TMuon
from .rules.nadam import TNAdam
from .rules.normuon import TNorMuon
from .rules.polyak import TPolyak
from .rules.prodigy import TProdigy
from .rules.radam import TRAdam
from .rules.rmsprop import TRMSProp
from .rules.rprop import TRprop
from .rules.schedule_free import TScheduleFreeAdamW
from .rules.scion import TScion
from .rules.sgd import TSGD
from .rules.shampoo import TShampoo
from .rules.soap import TSOAP
from .rules.sophia import TSophia
from .wrappers import SAM, Accumulated, Averaged, ByName, Cautious, Lookahead, Wrapper

__all__ = [
    "SAM",
    "TADOPT",
    "TKLSOAP",
    "TLBFGS",
    "TMARS",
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
    "TAdaBelief",
    "TAdadelta",
    "TAdafactor",
    "TAdagrad",
    "TAdam",
    "TAdamW",
    "TAdamax",
    "TAdan",
    "TLamb",
    "TLars",
    "TLion",
    "TMomentum",
    "TMuon",
    "TNAdam",
    "TNorMuon",
    "TPolyak",
    "TProdigy",
    "TRAdam",
    "TRMSProp",
    "TRprop",
    "TScheduleFreeAdamW",
    "TScion",
    "TShampoo",
    "TSophia",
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
