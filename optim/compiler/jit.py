"""numba with our flags, and a disk cache that is never stale and never fatal."""

import contextlib
import hashlib
import time
from pathlib import Path
from typing import Any

import numba
from numba import extending
from numba.core import cgutils, types
from numba.core.caching import FunctionCache

# Untyped, since compiled code calls an intrinsic without its first argument.
intrinsic: Any = extending.intrinsic

# Fused multiply-adds are the only liberty: full fastmath would delete the tests for NaN.
_FLAGS: Any = {"error_model": "numpy", "fastmath": {"contract"}}
_FLAGS |= {"_nrt": False, "no_cfunc_wrapper": True}  # Nothing here allocates or counts references.
_compile_seconds = {}  # Its keys own the machine code, in which a helper may still be spinning.
_MACHINERY = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def renamed(function: Any, key: Any) -> Any:
    """A copy of `function` with a digest of `key` in its name.

    numba names cache files and linker symbols after functions, so different code needs a
    different name. Otherwise two rules, cached by two processes, could end up sharing one loop.
    """
    parts = function.__code__, function.__globals__, function.__name__, function.__defaults__
    copy = type(function)(*parts, function.__closure__)
    digest = hashlib.sha256(_MACHINERY + repr(key).encode()).hexdigest()[:24]
    copy.__qualname__ = f"{function.__name__.strip('<>')}_{digest}"
    return copy


class _DiskCache(FunctionCache):
    """A damaged file or a full disk costs a compilation, not the run."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # The base class first loads numba's whole library, which finished code has no use for.
        with contextlib.suppress(Exception):
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(sig, data)


def inner(function: Any, **flags: Any) -> Any:
    """Compile a function that only other compiled code calls."""
    return numba.njit(**_FLAGS | flags | {"no_cpython_wrapper": True})(function)


def compiled(function: Any, signature: tuple[Any, ...], key: str | None = "") -> Any:
    """Compile a function for Python to call, with `Borrowed` arrays and numbers.

    numba watches only the function's own file, and we add this folder. `key` describes whatever
    else goes into the code, and None turns the disk cache off. Each signature gets its own file,
    since processes that add to one file at once can swap each other's code.
    """
    started = time.perf_counter()
    function = renamed(function, (key, signature))
    compiler: Any = numba.njit(**_FLAGS)(function)
    if key is not None:
        with contextlib.suppress(RuntimeError):  # No folder is writable.
            compiler._cache = _DiskCache(function)
    entry = compiler.compile(signature)
    _compile_seconds[compiler] = time.perf_counter() - started
    return entry


def working_clock() -> float:
    """A clock that stops for compiling, so that the first optimizer in a race loses nothing."""
    return time.perf_counter() - sum(_compile_seconds.copy().values())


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
    """Make an intrinsic that gives `size` aligned, unset elements, like a number or a pointer's."""

    @intrinsic
    def allocate(_: Any, like: Any) -> Any:
        element = getattr(like, "dtype", like)

        def codegen(context: Any, builder: Any, *_: Any) -> Any:
            memory = cgutils.alloca_once(builder, context.get_data_type(element), size=size)
            memory.align = 64
            return memory

        return types.CPointer(element)(like), codegen

    return allocate
