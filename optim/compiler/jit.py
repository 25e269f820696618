"""numba with our flags, and a disk cache that is never stale and never fatal."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba import extending
from numba.core import cgutils, types
from numba.core.caching import FunctionCache

# Untyped, since compiled code calls an intrinsic without its first argument.
intrinsic: Any = extending.intrinsic

# Fused multiply-adds are the only liberty: full fastmath would delete the tests for NaN.
_FLAGS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}
_MACHINERY = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


class _OptionalCache(FunctionCache):
    """A damaged cache or a full disk costs a compilation, not the run."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with contextlib.suppress(Exception):
            return super().load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(sig, data)


def inner(function: Callable[..., Any], **flags: Any) -> Any:
    """Compile a function that only other compiled code calls."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_FLAGS | flags)(function)


def compile_entry(function: Any, signature: tuple[Any, ...], key: str | None = "") -> Any:
    """Compile `function` for one signature, and return numba's result.

    numba watches only the function's own file, so `key` describes whatever else went into the
    code; None turns the disk cache off. Each signature gets its own file, because processes that
    add different signatures to one file can overwrite each other's code.
    """
    digest = hashlib.sha256(_MACHINERY + repr((key, signature)).encode()).hexdigest()[:24]
    function.__qualname__ = f"{function.__name__}_{digest}"
    compiler: Any = numba.njit(no_cfunc_wrapper=True, **_FLAGS)(function)
    if key is not None:
        with contextlib.suppress(RuntimeError):  # No folder is writable.
            compiler._cache = _OptionalCache(function)
    compiler.compile(signature)
    return compiler.overloads[signature]


def dispatcher(function: Any) -> Any:
    """An empty dispatcher: `add_overload` fills it, and other arguments raise TypeError."""
    empty: Any = numba.njit(function)
    empty._can_compile = False
    return empty


@intrinsic
def pointer(_: Any, array: Any, offset: Any) -> Any:
    """`array + offset` as in C. Pointers cost no reference counts and no index checks."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        start = args[0]
        if isinstance(array, types.Array):
            start = context.make_array(array)(context, builder, start).data
        return builder.gep(start, [args[1]])

    return types.CPointer(array.dtype)(array, types.intp), codegen


def stack_buffer(size: int) -> Any:
    """Make an intrinsic that gives `size` aligned, unset elements like those of a pointer."""

    @intrinsic
    def allocate(_: Any, like: Any) -> Any:
        def codegen(context: Any, builder: Any, *_: Any) -> Any:
            memory = cgutils.alloca_once(builder, context.get_data_type(like.dtype), size=size)
            memory.align = 64
            return memory

        return like(like), codegen

    return allocate
