"""Compile a kernel, so that a call to it can be made at once, or written down and made later."""

from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types

from ..jit import (
    address,
    caller,
    compiled,
    inlined,
    inner,
    intrinsic,
    pointer,
    renamed,
    task_of,
    type_checked,
)
from ..memory import CALL_WORDS, Form
from ..threads import install, run_task, span
from .loads import lanes, load_each, store
from .vectors import by_dtype, magnitude, where

_TASK, _MOST_PARTS, _ARGUMENTS = range(3)  # Where each begins, among a call's words.
_word: Any = types.int64

call_step = caller(_word(_word, types.float64, types.float64))
"""Calls the `function` of an optimizer's `compiled_step`."""


@intrinsic
def _put(_: Any, memory: Any, values: Any) -> Any:
    def codegen(context: Any, builder: Any, _: Any, args: Any) -> None:
        assert context.get_abi_sizeof(args[1].type) <= 8 * (CALL_WORDS - _ARGUMENTS)
        builder.store(args[1], builder.bitcast(args[0], args[1].type.as_pointer()))

    return types.void(memory, values), codegen


@inner
def run_calls(calls: Any) -> None:
    for i in range(len(calls)):
        arguments = address(pointer(calls, i * CALL_WORDS + _ARGUMENTS))
        run_task(calls[i, _TASK], arguments, calls[i, _MOST_PARTS])


def compile_runner() -> Any:
    """`run_calls`, for Python to call."""
    return compiled(run_calls.py_func, (_word[:, ::1],))


def compile_kernel(function: Any, forms: list[Any], dtype: np.dtype, key: str = "") -> Any:
    """Give `run_or_write(call, most_parts, arguments)`, which runs if `call` is empty."""
    key += _identity(function)
    as_task = task_of(inner(renamed(function, key), fastmath=False))  # Scalar maths as in Python.

    def run_or_write(call: Any, most_parts: int, arguments: Any) -> None:
        task, stored = as_task(arguments)
        if len(call):
            call[_TASK], call[_MOST_PARTS] = task, most_parts
            _put(pointer(call, _ARGUMENTS), arguments)
        else:
            run_task(task, stored, most_parts)

    install()
    return type_checked(run_or_write, (_word[::1], _word, _numba_type(forms, dtype)), key)


def compile_formula(formula: Any, forms: list[Any], dtype: np.dtype) -> Any:
    """Subnormal results are stored as zero, since they are slow on many CPUs."""
    compute = inlined(renamed(formula, _identity(formula)))

    def loop(part: int, parts: int, out: Any, sources: Any) -> None:
        start, stop = span(part, parts, out.size, lanes(out))
        for i in range(start, stop, lanes(out)):
            y = compute(*load_each(sources, i, stop - i))
            is_subnormal = magnitude(y) < by_dtype(y, 1.2e-38, 2.3e-308)
            store(out, i, stop - i, where(is_subnormal, 0, y))

    return compile_kernel(loop, forms, dtype, _identity(formula))


def _identity(function: Any) -> str:
    """Its file's text and its place there, which tells apart two lambdas on one line."""
    code = function.__code__
    return repr(([*code.co_positions()], Path(code.co_filename).read_bytes()))


def _numba_type(form: Any, floats: np.dtype) -> Any:
    if isinstance(form, list):
        return types.Tuple([_numba_type(each, floats) for each in form])
    if not isinstance(form, Form):
        return {int: types.int64, float: types.float64}[form]
    element = numba.from_dtype(np.dtype(form.dtype or floats))
    return types.Array(element, form.ndim, "A" if form.strided else "C", readonly=not form.written)
