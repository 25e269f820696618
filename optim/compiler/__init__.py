"""All that knows numba. Writing an optimizer needs none of it but `fused`.

Names load when first used, since importing numba takes longer than the rest of voptim.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .calls import call_step as call_step
    from .calls import run_calls as run_calls
    from .cores import one_pool as one_pool
    from .cores import thread_count as thread_count
    from .cores import thread_limit as thread_limit
    from .exponentials import exp as exp
    from .exponentials import log1p as log1p
    from .exponentials import sigmoid as sigmoid
    from .exponentials import tanh as tanh
    from .fusion import Fused as Fused
    from .fusion import fused as fused
    from .fusion import summed as summed
    from .jit import working_clock as working_clock
    from .kernels import AT_ONCE as AT_ONCE
    from .kernels import Calls as Calls
    from .kernels import Doubles as Doubles
    from .kernels import Elementwise as Elementwise
    from .kernels import Indices as Indices
    from .kernels import Kernel as Kernel
    from .kernels import Matrix as Matrix
    from .kernels import OutDoubles as OutDoubles
    from .kernels import OutIndices as OutIndices
    from .kernels import OutMatrix as OutMatrix
    from .kernels import OutRow as OutRow
    from .kernels import Program as Program
    from .kernels import Row as Row
    from .loads import lane_numbers as lane_numbers
    from .loads import lanes as lanes
    from .loads import load as load
    from .loads import prefetch as prefetch
    from .loads import store as store
    from .memory import aligned_zeros as aligned_zeros
    from .noise import fill_uniform as fill_uniform
    from .products import Picked as Picked
    from .products import matmul as matmul
    from .step import CompiledStep as CompiledStep
    from .threads import span as span
    from .tracing import CannotFuse as CannotFuse
    from .tracing import Guards as Guards
    from .vectors import lane_max as lane_max
    from .vectors import lane_sum as lane_sum
    from .vectors import magnitude as magnitude
    from .vectors import where as where

_HOMES = {
    "calls": ("call_step", "run_calls"),
    "exponentials": ("exp", "log1p", "sigmoid", "tanh"),
    "noise": ("fill_uniform",),
    "products": ("Picked", "matmul"),
    "kernels": (
        "AT_ONCE",
        "Calls",
        "Doubles",
        "Elementwise",
        "Indices",
        "Kernel",
        "Matrix",
        "OutDoubles",
        "OutIndices",
        "OutMatrix",
        "OutRow",
        "Program",
        "Row",
    ),
    "threads": ("span",),
    "loads": ("lane_numbers", "lanes", "load", "prefetch", "store"),
    "vectors": ("lane_max", "lane_sum", "magnitude", "where"),
    "cores": ("one_pool", "thread_count", "thread_limit"),
    "fusion": ("Fused", "fused", "summed"),
    "step": ("CompiledStep",),
    "tracing": ("CannotFuse", "Guards"),
    "jit": ("working_clock",),
    "memory": ("aligned_zeros",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(importlib.import_module(f".{module}", __name__), name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
