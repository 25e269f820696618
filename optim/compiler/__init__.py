"""All that knows numba. Writing an optimizer needs none of it but `fused`.

Names load when first used, since importing numba takes longer than the rest of voptim.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .cores import one_pool as one_pool
    from .cores import thread_count as thread_count
    from .cores import thread_limit as thread_limit
    from .fusion import Fused as Fused
    from .fusion import fused as fused
    from .fusion import summed as summed
    from .guards import Guards as Guards
    from .jit import working_clock as working_clock
    from .memory import aligned_zeros as aligned_zeros
    from .step import CompiledStep as CompiledStep
    from .tracing import CannotFuse as CannotFuse

_HOMES = {
    "cores": ("one_pool", "thread_count", "thread_limit"),
    "fusion": ("Fused", "fused", "summed"),
    "guards": ("Guards",),
    "step": ("CompiledStep",),
    "tracing": ("CannotFuse",),
    "jit": ("working_clock",),
    "memory": ("aligned_zeros",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(importlib.import_module(f".{module}", __name__), name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
