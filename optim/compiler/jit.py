"""numba with our flags, and a disk cache that is never stale and never fatal."""

import contextlib
import hashlib
from pathlib import Path
from typing import Any

import numba
from numba import extending
from numba.core import cgutils, types
from numba.core.caching import FunctionCache, NullCache

# Untyped, since compiled code calls an intrinsic without its first argument.
intrinsic: Any = extending.intrinsic

# Fused multiply-adds are the only liberty: full fastmath would delete the tests for NaN.
_FLAGS: Any = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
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


class _DiskCache(NullCache):
    """One file per signature, as processes that add to one file can swap each other's code.

    A damaged file, a full disk or a read-only one costs a compilation, not the run.
    """

    def __init__(self, function: Any) -> None:
        self.function = function

    def _file(self, signature: Any) -> FunctionCache:
        return FunctionCache(renamed(self.function, (self.function.__qualname__, signature)))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with contextlib.suppress(Exception):
            return self._file(sig).load_overload(sig, target_context)

    def save_overload(self, sig: Any, cres: Any) -> None:
        with contextlib.suppress(Exception):
            self._file(sig).save_overload(sig, cres)


def inner(function: Any, **flags: Any) -> Any:
    """Compile a function that only other compiled code calls."""
    return numba.njit(**_FLAGS | flags | {"no_cpython_wrapper": True})(function)


def compiled(function: Any, key: str | None = "") -> Any:
    """Compile a function that Python calls.

    numba watches only the function's own file, and we add this folder. `key` describes whatever
    else goes into the code, and None turns the disk cache off.
    """
    result: Any = numba.njit(**_FLAGS)(renamed(function, key))
    if key is not None:
        result._cache = _DiskCache(result.py_func)
    return result


def dispatcher(function: Any) -> Any:
    """An empty dispatcher: `add_signature` fills it, and other arguments raise TypeError."""
    empty: Any = numba.njit(function)
    empty._can_compile = False
    return empty


def add_signature(target: Any, source: Any, signature: tuple[Any, ...]) -> None:
    """Let `target` run the `compiled` function `source` on all that converts to `signature`."""
    source.compile(signature)
    target.add_overload(source.overloads[signature])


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
