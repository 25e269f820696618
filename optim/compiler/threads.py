"""Share one compiled loop among the cores, at about a microsecond a call.

numba's own pools abort after a fork or under two Python threads. Here the caller posts a part of
the loop for each helper thread, does its own part, and then takes back any part that no helper
has started. So it never depends on a helper, and a busy machine or a fork costs only speed.
Helpers never touch Python, and exit after about a millisecond without work.
"""

import ctypes
import functools
import os
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types

from .cores import MAX_THREADS, on_thread_limit
from .jit import compiled, inner, intrinsic, pointer
from .system import address, current_core, leave_core, start_thread, yield_core

# The board is rows of 64-bit words: the pool's own, then one for each helper.
_ROW = 16
_LIMIT, _SHARE, _IN_USE = range(3)
_STATE, _ALIVE, _TASK, _ARGUMENTS, _PART, _PARTS, _CALLERS_CORE = range(7)
_EMPTY, _POSTED, _RUNNING = range(3)
_SPINS_PER_YIELD, _YIELDS_BEFORE_EXIT = 256, 2000

_WORD = ir.IntType(64)
_TASK_TYPE = ir.FunctionType(ir.VoidType(), [_WORD] * 3)

_board = np.zeros(MAX_THREADS * _ROW, np.int64)
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_board))  # A helper may outlive the interpreter.
binding.add_symbol("voptim_board", _board.ctypes.data)
on_thread_limit(lambda limit: _board.put(_LIMIT, limit))
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _board[_IN_USE:].fill(0))


@intrinsic
def _get_board(_: Any) -> Any:
    def codegen(_: Any, builder: Any, *__: Any) -> Any:
        known = builder.module.globals.get("voptim_board")
        return known or ir.GlobalVariable(builder.module, _WORD, "voptim_board")

    return types.CPointer(types.int64)(), codegen


@intrinsic
def _load(_: Any, row: Any, field: Any) -> Any:
    def codegen(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.load_atomic(builder.gep(args[0], [args[1]]), "acquire", 8)

    return types.int64(row, types.int64), codegen


@intrinsic
def _swap(_: Any, row: Any, field: Any, old: Any, new: Any) -> Any:
    """Atomically change a field from `old` to `new`, and say whether it held `old`."""

    def codegen(_: Any, builder: Any, __: Any, args: Any) -> Any:
        outcome = builder.cmpxchg(builder.gep(args[0], [args[1]]), args[2], args[3], "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(row, types.int64, types.int64, types.int64), codegen


@intrinsic
def _call(_: Any, task: Any, arguments: Any, part: Any, parts: Any) -> Any:
    def codegen(_: Any, builder: Any, __: Any, args: Any) -> None:
        builder.call(builder.inttoptr(args[0], _TASK_TYPE.as_pointer()), args[1:])

    return types.void(*[types.int64] * 4), codegen


@intrinsic
def _stored(_: Any, values: Any) -> Any:
    """The address of a copy of `values` in the caller's frame."""

    def codegen(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once_value(builder, args[0]), _WORD)

    return types.int64(values), codegen


def _as_task(function: Any) -> Any:
    """Make an intrinsic that gives the addresses of `function` and of a tuple of its arguments."""

    @intrinsic
    def as_task(typing: Any, arguments: Any) -> Any:
        called = types.Dispatcher(function).get_call_type(
            typing, (types.int64, types.int64, *arguments), {}
        )

        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            result = function.overloads[called.args]
            context.add_linking_libs([result.library])
            stored = cgutils.alloca_once_value(builder, args[0])
            task = ir.Function(builder.module, _TASK_TYPE, builder.module.get_unique_name("task"))
            task.linkage = "internal"
            body = ir.IRBuilder(task.append_basic_block())
            values = cgutils.unpack_tuple(body, body.load(body.inttoptr(task.args[0], stored.type)))
            context.call_internal_no_propagate(
                body, result.fndesc, called, [*task.args[1:], *values]
            )
            body.ret_void()
            addresses = [builder.ptrtoint(value, _WORD) for value in (task, stored)]
            return context.make_tuple(builder, signature.return_type, addresses)

        return types.UniTuple(types.int64, 2)(arguments), codegen

    return as_task


@inner
def _wait_for(row: Any, state: int) -> bool:
    for _ in range(_YIELDS_BEFORE_EXIT):
        for _ in range(_SPINS_PER_YIELD):
            if _load(row, _STATE) == state:
                return True
        if state == _POSTED:
            leave_core(_load(row, _CALLERS_CORE))
        yield_core()
    return False


@inner
def _run_if_posted(row: Any) -> None:
    if _swap(row, _STATE, _POSTED, _RUNNING):
        _call(row[_TASK], row[_ARGUMENTS], row[_PART], row[_PARTS])
        _swap(row, _STATE, _RUNNING, _EMPTY)


@inner
def _serve(_part: int, _parts: int, row: Any) -> None:
    leave_core(_load(row, _CALLERS_CORE))
    while _wait_for(row, _POSTED):
        _run_if_posted(row)
    _swap(row, _ALIVE, 1, 0)


_serve_task = _as_task(_serve)


@inner
def _share(_part: int, _parts: int, task: int, arguments: int, most_parts: int) -> None:
    board = _get_board()
    parts = min(most_parts, _load(board, _LIMIT))
    if parts < 2 or not _swap(board, _IN_USE, 0, 1):
        _call(task, arguments, 0, 1)
        return
    for part in range(1, parts):
        row = pointer(board, part * _ROW)
        row[_TASK], row[_ARGUMENTS], row[_PART], row[_PARTS] = task, arguments, part, parts
        row[_CALLERS_CORE] = current_core()
        _swap(row, _STATE, _EMPTY, _POSTED)
        if not _load(row, _ALIVE) and _swap(row, _ALIVE, 0, 1):
            # The thread's argument must outlive this call, so the row's last word holds it.
            row[_ROW - 1] = address(row)
            start_thread(_serve_task((row,))[0], address(pointer(row, _ROW - 1)))
            yield_core()  # If it began on this core, let it leave.
    _call(task, arguments, 0, parts)
    for part in range(1, parts):
        row = pointer(board, part * _ROW)
        _run_if_posted(row)
        while not _wait_for(row, _EMPTY):
            pass
    _swap(board, _IN_USE, 1, 0)


_share_task = _as_task(_share)


def _find_share() -> int:
    return _share_task((0, 0, 0))[0]


@functools.cache
def install() -> None:
    """Call this before any loop runs. Loops reach `_share` by address, so it compiles only once."""
    _board[_SHARE] = compiled(_find_share, ())()


def parallel(function: Any) -> Any:
    """Turn `function(part, parts, *arguments)` into `run(most_parts, arguments)`.

    `run` is for compiled code. The result must not depend on `parts`, and the function must not
    raise.
    """
    as_task = _as_task(inner(function))

    def run(most_parts: int, arguments: Any) -> None:
        task, stored = as_task(arguments)
        if most_parts < 2:
            _call(task, stored, 0, 1)
        else:
            _call(_get_board()[_SHARE], _stored((task, stored, most_parts)), 0, 1)

    return inner(run, inline="always")


@inner
def span(part: int, parts: int, size: int, grain: int) -> tuple[int, int]:
    """The start and stop of one part of `range(size)`, cut at multiples of `grain`."""
    grains = (size + grain - 1) // grain
    return grains * part // parts * grain, min(size, grains * (part + 1) // parts * grain)
