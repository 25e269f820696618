"""Move a helper off its caller's core. In a virtual machine, Linux can leave both on one."""

import sys
from typing import Any

from numba import types

from .jit import address, inner, stack_buffer

if sys.platform == "linux":
    _MASK_WORDS = 16
    _mask_buffer = stack_buffer(_MASK_WORDS)
    _AFFINITY = types.int32(types.int32, types.int64, types.int64)
    _get_affinity = types.ExternalFunction("sched_getaffinity", _AFFINITY)
    _set_affinity = types.ExternalFunction("sched_setaffinity", _AFFINITY)
    current_core: Any = types.ExternalFunction("sched_getcpu", types.int32())

    @inner
    def leave_core(core: int) -> None:
        """Move this thread to another of its cores, if it is on `core`. It is not pinned there."""
        if current_core() != core or not 0 <= core < 64 * _MASK_WORDS:
            return
        mask = _mask_buffer(0)
        if _get_affinity(0, 8 * _MASK_WORDS, address(mask)) == 0:
            allowed = mask[core // 64]
            for word in (allowed & ~(1 << core % 64), allowed):
                mask[core // 64] = word
                _set_affinity(0, 8 * _MASK_WORDS, address(mask))

else:
    current_core = inner(lambda: -1)
    leave_core = inner(lambda core: None)
