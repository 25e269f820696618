"""Wrap a scalar rule in a vectorised loop over arrays."""

import threading
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import types
from numba.core.errors import NumbaError

from .jit import add_signature, compiled, dispatcher, intrinsic, pointer, renamed
from .rules import compile_rule, fingerprint
from .threads import parallel, span

# Threads split the arrays between blocks, so every element gets the same instructions, and every
# sum the same order, whatever their number.
BLOCK = 2048
VALUES_PER_THREAD = 8192

_UPDATE = """
def body(part, parts, size, totals, {parameters}):
    start, stop = span(part, parts, size, BLOCK)
    for i in range(start, stop):
        {results} = rule({elements})
        {stores}

def entry({parameters}):
    if {shapes_differ}:
        return None
    run(a0.size // VALUES_PER_THREAD, (a0.size, None, {pointers}))
    return 0.0
"""
_SUM = """
def body(part, parts, size, totals, {parameters}):
    start, stop = span(part, parts, size, BLOCK)
    for first in range(start, stop, BLOCK):
        total = dtype(0)
        for i in range(first, min(first + BLOCK, stop)):
            total = add_in_any_order(total, dtype(rule({elements})))
        totals[first // BLOCK] = total

def entry({parameters}):
    if {shapes_differ}:
        return None
    totals = np.empty((a0.size + BLOCK - 1) // BLOCK)
    run(a0.size // (4 * VALUES_PER_THREAD), (a0.size, pointer(totals, 0), {pointers}))
    total = 0.0
    for value in totals:
        total += value
    return total
"""
_compiling = threading.Lock()


@intrinsic
def _add_in_any_order(_: Any, total: Any, value: Any) -> Any:
    return total(total, value), lambda _, build, __, args: build.fadd(*args, flags=["reassoc"])


class Loop:
    """The compiled forms of one rule. An argument is an array, None (reads as 0) or a scalar."""

    def __init__(self, rule: Callable[..., Any], updates: bool) -> None:
        self.name, self.updates = rule.__name__, updates
        self.rule, self.key = compile_rule(rule), fingerprint(rule)
        # Gives None where the shapes differ, and raises TypeError where nothing is compiled yet.
        self.direct = dispatcher(rule)
        self._entries: dict[tuple[Any, ...], Any] = {}

    def run(self, arguments: tuple[Any, ...]) -> float:
        """Check the arguments, compile if need be, and run on arrays of any layout."""
        count = sum(1 for _ in _leading_arrays(arguments))
        arrays = {i: a for i, a in enumerate(arguments[:count]) if a is not None}
        written = [i for i in arrays if self.updates and i != 1]
        scalars = self._check(arrays, written, arguments[count:])
        dtype = arrays[0].dtype

        def call(pieces: dict[int, Any]) -> float:
            self._compile(dtype, pieces[0].ndim, count, tuple(pieces), len(scalars))
            return self.direct(*map(pieces.get, range(count)), *scalars)

        plain = (a.flags.c_contiguous and a.flags.aligned and a.ndim for a in arrays.values())
        if all(plain) and all(array.dtype == dtype for array in arrays.values()):
            return call({i: np.asarray(array) for i, array in arrays.items()})
        flags: Any = [["readwrite" if i in written else "readonly", "contig"] for i in arrays]
        with np.nditer(
            list(arrays.values()),
            ["external_loop", "buffered", "grow_inner", "zerosize_ok"],
            [[*own, "aligned"] for own in flags],
            op_dtypes=[dtype] * len(arrays),
            casting="same_kind",
            buffersize=16 * BLOCK,
        ) as chunks:
            rows = (chunk if len(arrays) > 1 else [chunk] for chunk in chunks)
            return sum((call(dict(zip(arrays, row, strict=True))) for row in rows), 0.0)

    def _check(self, arrays: dict[int, Any], written: list[int], scalars: Any) -> list[float]:
        if 0 not in arrays or arrays[0].dtype not in (np.float32, np.float64):
            raise TypeError(f"{self.name}: the first argument must be a float32 or float64 array")
        if len({array.shape for array in arrays.values()}) > 1:
            shapes = ", ".join(str(array.shape) for array in arrays.values())
            raise ValueError(f"{self.name}: the arrays must have one shape, not {shapes}")
        for i in written:
            if not arrays[i].flags.writeable:
                raise ValueError(f"{self.name}: argument {i + 1} is updated, but is read-only")
        if any(np.ndim(scalar) or scalar is None for scalar in scalars):
            raise TypeError(f"{self.name}: pass the arrays first, then only numbers")
        return [float(scalar) for scalar in scalars]

    def _compile(self, dtype: Any, ndim: int, count: int, given: Any, scalars: int) -> None:
        element = numba.from_dtype(dtype)
        arrays = [
            types.Array(element, ndim, "C", readonly=i == 1 or not self.updates)
            if i in given
            else types.none
            for i in range(count)
        ]
        signature = (*arrays, *[types.float64] * scalars)
        with _compiling:
            if signature in self.direct.overloads:
                return
            form = (dtype, count, given, scalars)
            if form not in self._entries:
                self._entries[form] = self._generate(*form)
            try:
                add_signature(self.direct, self._entries[form], signature)
            except NumbaError as error:
                raise TypeError(self._explain(element, count, scalars)) from error

    def _generate(self, dtype: Any, count: int, given: tuple[int, ...], scalars: int) -> Any:
        names = [f"a{i}" for i in range(count + scalars)]
        outputs = [i for i in range(count) if i != 1]
        absent = set(range(count)) - set(given)
        source = (_UPDATE if self.updates else _SUM).format(
            parameters=", ".join(names),
            pointers=", ".join(
                f"pointer({a}, 0)" if i in given else a for i, a in enumerate(names)
            ),
            elements=", ".join(
                f"{a}[i]" if i in given else "dtype(0)" if i in absent else a
                for i, a in enumerate(names)
            ),
            results=", ".join(f"r{i}" for i in outputs),
            # Subnormal numbers are slow on many CPUs, and decaying state would stay among them.
            stores="; ".join(
                f"r{i} = dtype(r{i}); a{i}[i] = dtype(0) if abs(r{i}) < tiny else r{i}"
                for i in outputs
                if i in given
            ),
            shapes_differ=" or ".join(f"a{i}.shape != a0.shape" for i in given),
        )
        scope: dict[str, Any] = {
            **{"np": np, "span": span, "pointer": pointer, "add_in_any_order": _add_in_any_order},
            **{"BLOCK": BLOCK, "VALUES_PER_THREAD": VALUES_PER_THREAD, "__name__": __name__},
            **{"rule": self.rule, "dtype": dtype.type, "tiny": np.finfo(dtype).tiny},
        }
        exec(compile(source, __file__, "exec"), scope)  # This file's name gives numba a cache.
        key = self.key and self.key + source
        scope["run"] = parallel(renamed(scope["body"], key))
        return compiled(scope["entry"], key)

    def _explain(self, element: Any, count: int, scalars: int) -> str:
        wanted = max(1, count - 1) if self.updates else 1
        try:
            self.rule.compile((element,) * count + (types.float64,) * scalars)
        except (NumbaError, TypeError) as error:
            return f"{self.name} must be plain maths on single numbers, using math or np: {error}"
        return (
            f"{self.name} was given {count} arrays, so it must return {wanted} number(s)"
            + ": the new first array, then each array after the second" * self.updates
        )


def _leading_arrays(arguments: tuple[Any, ...]) -> Any:
    """The arguments up to the first scalar. A 0-d array beside larger ones is a scalar."""
    for argument in arguments:
        is_array = isinstance(argument, np.ndarray) and (argument.ndim or not np.ndim(arguments[0]))
        if not (is_array or argument is None):
            return
        yield argument
