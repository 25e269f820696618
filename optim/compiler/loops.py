"""Wrap a scalar rule in a vectorised loop over arrays."""

import contextlib
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import types
from numba.core.errors import NumbaError

from .borrowed import Borrowed, Form, is_given, same_shape
from .jit import compiled, intrinsic, pointer, renamed, stack_buffer
from .rules import compile_rule, fingerprint
from .threads import install, parallel, span

# Threads split the arrays between blocks, so every element gets the same instructions, and every
# sum the same order, whatever their number.
BLOCK = 512
SLICES = 64
VALUES_PER_THREAD = 12_000

_UPDATE = """
def body(part, parts, size, {parameters}):
    start, stop = span(part, parts, size, BLOCK)
    for i in range(start, stop):
        {results} = rule({elements})
        {stores}

def entry({parameters}):
    if {misfit}:
        return None
    run(a0.size // VALUES_PER_THREAD, (a0.size, {pointers}))
    return 0.0
"""
_SUM = """
def body(part, parts, size, totals, slices, {parameters}):
    low, high = span(part, parts, slices, 1)
    for piece in range(high - 1, low - 1, -1):  # Backwards: the next pass starts in the cache.
        start, stop = span(piece, slices, size, BLOCK)
        totals[piece] = 0
        for first in range(start, stop, 4 * BLOCK):
            total = dtype(0)
            for i in range(first, min(first + 4 * BLOCK, stop)):
                total = add_in_any_order(total, dtype(rule({elements})))
            totals[piece] += total

def entry({parameters}):
    if {misfit}:
        return None
    totals, slices = totals_buffer(0.0), min(SLICES, 1 + a0.size // (4 * BLOCK))
    run(a0.size // (2 * VALUES_PER_THREAD), (a0.size, totals, slices, {pointers}))
    total = 0.0
    for piece in range(slices):
        total += totals[piece]
    return total
"""


@intrinsic
def _add_in_any_order(_: Any, total: Any, value: Any) -> Any:
    return total(total, value), lambda _, build, __, args: build.fadd(*args, flags=["reassoc"])


_SCOPE: dict[str, Any] = {
    **{"span": span, "pointer": pointer, "same_shape": same_shape, "is_given": is_given},
    **{"add_in_any_order": _add_in_any_order, "totals_buffer": stack_buffer(SLICES)},
    **{"BLOCK": BLOCK, "SLICES": SLICES, "VALUES_PER_THREAD": VALUES_PER_THREAD},
    "__name__": __name__,
}


class Loop:
    """The compiled forms of one rule. An argument is an array, None (reads as 0) or a scalar."""

    def __init__(self, rule: Callable[..., Any], updates: bool) -> None:
        self.name, self.updates = rule.__name__, updates
        self.rule, self.key = compile_rule(rule), fingerprint(rule)
        # Each gives None or raises TypeError where the arguments are not of its form.
        self.entries: dict[tuple[Any, ...], Any] = {}
        self.latest: Callable[..., Any] = lambda *_: None

    def run(self, arguments: tuple[Any, ...]) -> float:
        """Check the arguments, compile if need be, and run on arrays of any layout."""
        for entry in list(self.entries.values()):
            with contextlib.suppress(TypeError):
                if (result := entry(*arguments)) is not None:
                    self.latest = entry
                    return result
        count = sum(1 for _ in _leading_arrays(arguments))
        arrays = {i: a for i, a in enumerate(arguments[:count]) if a is not None}
        written = [i for i in arrays if self.updates and i != 1]
        scalars = self._check(arrays, written, arguments[count:])
        dtype = arrays[0].dtype

        form = dtype, count, tuple(arrays), len(scalars)
        entry = self.latest = self.entries.get(form) or self._compile(*form)
        self.entries[form] = entry

        def call(pieces: Any) -> float:
            by_place = dict(zip(arrays, pieces if len(arrays) > 1 else [pieces], strict=True))
            return entry(*map(by_place.get, range(count)), *scalars)

        flags: Any = [["readwrite" if i in written else "readonly", "contig"] for i in arrays]
        with np.nditer(
            [np.asarray(array) for array in arrays.values()],
            ["external_loop", "buffered", "grow_inner", "zerosize_ok"],
            [[*own, "aligned"] for own in flags],
            op_dtypes=[dtype] * len(arrays),
            casting="same_kind",
            buffersize=64 * BLOCK,
        ) as chunks:
            return sum(map(call, chunks), 0.0)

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

    def _compile(self, dtype: Any, count: int, given: tuple[int, ...], scalars: int) -> Any:
        names = [f"a{i}" for i in range(count + scalars)]
        outputs = [i for i in range(count) if i != 1]
        absent = set(range(count)) - set(given)
        source = (_UPDATE if self.updates else _SUM).format(
            parameters=", ".join(names),
            pointers=", ".join(f"pointer({a}, 0)" if i < count else a for i, a in enumerate(names)),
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
            misfit=" or ".join(
                f"not same_shape(a{i}, a0)" if i in given else f"is_given(a{i})"
                for i in range(count)
            ),
        )
        scope = _SCOPE | {"rule": self.rule, "dtype": dtype.type, "tiny": np.finfo(dtype).tiny}
        exec(compile(source, __file__, "exec"), scope)  # This file's name gives numba a cache.
        key = (self.key or str(id(self))) + source
        scope["run"] = parallel(renamed(scope["body"], key))
        forms = [Form(written=self.updates and i != 1, optional=i in absent) for i in range(count)]
        signature = (*[Borrowed(form, dtype) for form in forms], *[types.float64] * scalars)
        install()
        try:
            return compiled(scope["entry"], signature, key)
        except NumbaError as error:
            raise TypeError(self._explain(numba.from_dtype(dtype), count, scalars)) from error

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
