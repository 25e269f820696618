"""numba with our flags, and a disk cache that is never stale and never fatal."""

import contextlib
import hashlib
import pickle
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba import extending
from numba.core import cgutils as cgutils
from numba.core import config, types
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.codegen import get_host_cpu_features
from numba.core.serialize import dumps

# Untyped, since compiled code calls an intrinsic without its first argument.
intrinsic: Any = extending.intrinsic

if config.DISABLE_JIT:  # pyright: ignore[reportAttributeAccessIssue]
    raise RuntimeError("voptim's loops run only when compiled: unset NUMBA_DISABLE_JIT")

HAS_AVX512 = "+avx512f" in get_host_cpu_features()

# Fused multiply-adds are the only liberty: full fastmath would delete the tests for NaN.
_FLAGS: Any = {"error_model": "numpy", "fastmath": {"contract"}}
_FLAGS |= {"_nrt": False, "no_cfunc_wrapper": True}  # Nothing here allocates or counts references.
_compilers: list[Any] = []  # They own the machine code, in which a helper may still be spinning.
_compile_seconds = 0.0
_SEAL_BYTES = 32
_MACHINERY = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))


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
    """One checksummed file a function. Damage or a full disk costs a compilation, not the run."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with contextlib.suppress(OSError):
            content = self._file().read_bytes()
            seal, code = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
            if seal == self._seal(code, target_context.codegen()):
                return self._impl.rebuild(target_context, pickle.loads(code))
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        if self._impl.check_cachable(data):
            code = dumps(self._impl.reduce(data))
            with contextlib.suppress(OSError):  # A torn write fails its seal, like any damage.
                self._file().write_bytes(self._seal(code, data.codegen) + code)

    def _file(self) -> Path:
        return Path(self.cache_path, f"{self._impl.filename_base}.nbc")

    def _seal(self, code: bytes, codegen: Any) -> bytes:
        """Also differs for another numba, another CPU or an edit to the function's file."""
        # With NUMBA_CPU_NAME set, numba takes all CPUs for one. Our vectors still differ in width.
        origin = numba.__version__, HAS_AVX512, self._impl.locator.get_source_stamp()
        return hashlib.sha256(repr((origin, codegen.magic_tuple())).encode() + code).digest()


def inner(function: Any, **flags: Any) -> Any:
    """Compile a function that only other compiled code calls."""
    options = _FLAGS | {"no_cpython_wrapper": True, "forceinline": False} | flags
    return numba.njit(**options)(function)


def inlined(function: Any) -> Any:
    """As `inner`, for a short function whose vectors must stay in registers."""
    return inner(function, forceinline=True)


def compiled(function: Any, signature: tuple[Any, ...], key: str = "") -> Any:
    """Compile a function for Python to call. It runs without the GIL.

    The cache notices edits to the function's own file and to this folder. `key` describes whatever
    else goes into the code. The arguments' types are not checked, which saves time on each call.
    """
    return type_checked(function, signature, key).get_overload(signature)


def type_checked(function: Any, signature: tuple[Any, ...], key: str = "") -> Any:
    """As `compiled`, but a call with other types raises TypeError."""
    function = renamed(function, (key, signature))
    compiler: Any = numba.njit(**_FLAGS, nogil=True)(function)
    with _compiling(compiler, function):
        compiler.compile(signature)
    compiler.disable_compile()
    return compiler


def address_of(function: Any, signature: Any, key: str = "", **flags: Any) -> int:
    """Compile a function for compiled code to call by its address, as a C function."""
    function = renamed(function, (key, signature, flags))
    options = _FLAGS | flags | {"no_cfunc_wrapper": False}
    compiler: Any = CFunc(function, (signature.args, signature.return_type), {}, options)
    with _compiling(compiler, function):
        compiler.compile()
    return compiler.address


@contextlib.contextmanager
def _compiling(compiler: Any, function: Any) -> Iterator[None]:
    global _compile_seconds
    started = time.perf_counter()
    with contextlib.suppress(RuntimeError):  # No folder is writable.
        compiler._cache = _DiskCache(function)
    yield
    _compilers.append(compiler)
    _compile_seconds += time.perf_counter() - started


def working_clock() -> float:
    """A clock that stops for compiling, so that the first optimizer in a race loses nothing."""
    return time.perf_counter() - _compile_seconds


@intrinsic
def pointer(_: Any, array: Any, offset: Any) -> Any:
    """`array + offset` as in C. Pointers cost no reference counts and no index checks."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        start = args[0]
        if isinstance(array, types.Array):
            start = context.make_array(array)(context, builder, start).data
        return builder.gep(start, [args[1]])

    return types.CPointer(array.dtype)(array, types.intp), codegen


@intrinsic
def address(_: Any, memory: Any) -> Any:
    def codegen(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.ptrtoint(args[0], ir.IntType(64))

    return types.int64(memory), codegen


@intrinsic
def as_written(_: Any) -> Any:
    """Neither unroll nor vectorise the calling function's loops, nor inline it unasked.

    For loops over vectors, that would only cost registers, and seconds of compiling.
    """

    def codegen(_: Any, builder: Any, *__: Any) -> None:
        attributes = builder.function.attributes
        attributes.add("optsize")
        if "alwaysinline" not in attributes:
            attributes.add("noinline")

    return types.void(), codegen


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


def pointer_to(element: Any) -> Any:
    """Make an intrinsic that reads a whole number as the address of elements of this type."""
    kind = types.CPointer(element)

    @intrinsic
    def convert(_: Any, address: Any) -> Any:
        def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return builder.inttoptr(args[0], context.get_value_type(kind))

        return kind(types.int64), codegen

    return convert


def record_at(dtype: Any) -> Any:
    """Make an intrinsic `(address, index)` that gives a row of a NumPy array of this dtype."""
    kind = numba.from_dtype(dtype)

    @intrinsic
    def row(_: Any, address: Any, index: Any) -> Any:
        def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return builder.gep(builder.inttoptr(args[0], context.get_value_type(kind)), [args[1]])

        return kind(types.int64, types.int64), codegen

    return row


def caller(signature: Any) -> Any:
    """Make an intrinsic `(address, arguments)` that calls what `address_of` has compiled."""

    @intrinsic
    def call(_: Any, address: Any, arguments: Any) -> Any:
        def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
            result, *given = map(context.get_value_type, (signature.return_type, *signature.args))
            function = builder.inttoptr(args[0], ir.FunctionType(result, given).as_pointer())
            return builder.call(function, cgutils.unpack_tuple(builder, args[1]))

        return signature.return_type(types.int64, types.Tuple(signature.args)), codegen

    return call


def task_of(function: Any) -> Any:
    """Make an intrinsic `(arguments)` that gives two addresses: a task's, and a copy of theirs.

    The task is a C function of (where the arguments lie, part, parts). It calls the `inner`
    `function(part, parts, *arguments)`, which must not raise. The copy is in the caller's frame.
    """
    word = ir.IntType(64)

    @intrinsic
    def as_task(typing: Any, arguments: Any) -> Any:
        given = types.int64, types.int64, *arguments
        called = types.Dispatcher(function).get_call_type(typing, given, {})

        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            result = function.overloads[called.args]
            context.add_linking_libs([result.library])
            stored = cgutils.alloca_once_value(builder, args[0])
            kind = ir.FunctionType(ir.VoidType(), [word] * 3)
            task = ir.Function(builder.module, kind, builder.module.get_unique_name("task"))
            task.linkage = "internal"
            body = ir.IRBuilder(task.append_basic_block())
            values = cgutils.unpack_tuple(body, body.load(body.inttoptr(task.args[0], stored.type)))
            context.call_internal_no_propagate(
                body, result.fndesc, called, [*task.args[1:], *values]
            )
            body.ret_void()
            addresses = [builder.ptrtoint(value, word) for value in (task, stored)]
            return context.make_tuple(builder, signature.return_type, addresses)

        return types.UniTuple(types.int64, 2)(arguments), codegen

    return as_task
