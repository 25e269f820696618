"""Write a trace out as a loop over one slice of its arrays, and compile that."""

import functools
import math
from typing import Any

import numpy as np
from numba import types

from ..jit import address_of, intrinsic, pointer_to
from ..tracing import TOTAL, WHERE, Graph, Trace

LOOP = types.float64(
    types.CPointer(types.int64), types.CPointer(types.float64), types.int64, types.int64
)
"""loop(the arrays' addresses, numbers, start, stop) -> the sum, if it is one."""
COMMIT = -1
"""Given as `start` once all slices are done, it stores the slots that are single numbers."""

_UPDATE = """
def loop(arrays, numbers, start, stop):
    {before}
    if start == COMMIT:
        {commits}
    for i in range(start, stop):
        {each}
    return 0.0
"""
# Short runs add up in the arrays' dtype, which fills the vector lanes, and their totals in float64.
_SUM = """
def loop(arrays, numbers, start, stop):
    {before}
    if start == COMMIT:
        {commits}
    total = 0.0
    for first in range(start, stop, 2048):
        run = dtype(0)
        for i in range(first, min(first + 2048, stop)):
            {each}
        total += run
    return total
"""


@intrinsic
def _add_in_any_order(_: Any, total: Any, value: Any) -> Any:
    def codegen(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.fadd(*args, flags=["reassoc"])

    return total(total, value), codegen


_SCOPE = {
    "__name__": __name__,
    "np": np,
    "math": math,
    "COMMIT": COMMIT,
    "add_in_any_order": _add_in_any_order,
    **{f"{t.name}_at": pointer_to(t) for t in (types.float32, types.float64, types.int64)},
}


def loop_of(trace: Trace) -> int:
    """The address of the trace's compiled loop."""
    return _compile(source_of(trace), trace.dtype)


@functools.cache
def _compile(source: str, dtype: np.dtype) -> int:
    scope = _SCOPE | {"dtype": dtype.type, "tiny": np.finfo(dtype).tiny}
    exec(compile(source, __file__, "exec"), scope)  # This file's name gives numba a cache.
    # Without fused multiply-adds, each operation rounds as NumPy's does.
    return address_of(scope["loop"], LOOP, source, fastmath=False)


def source_of(trace: Trace) -> str:
    graph, results = trace.graph, trace.results or {}
    names = {node: f"v{n}" for n, node in enumerate(graph.needed_for(list(results.values())))}
    before, each, commits = [], [], ["pass"]
    for n, own_dtype in enumerate(trace.arrays.values()):
        before.append(f"a{n} = {own_dtype or trace.dtype}_at(arrays[{n}])")
    for node, name in names.items():
        (each if graph.varies(node) else before).append(f"{name} = {_formula(graph, node, names)}")
    for n, (path, own_dtype) in enumerate(trace.arrays.items()):
        if path in results and own_dtype:
            commits.append(f"a{n}[0] = {names[results[path]]}")
        elif path in results and not graph.nodes[results[path]].operands:
            each.append(f"a{n}[i] = {names[results[path]]}")  # A copy is exact.
        elif path in results:
            # Subnormal numbers are slow on many CPUs, and decaying state would stay among them.
            each.append(f"new = dtype({names[results[path]]})")
            each.append(f"a{n}[i] = dtype(0) if abs(new) < tiny else new")
    if TOTAL in results:
        each.append(f"run = add_in_any_order(run, dtype({names[results[TOTAL]]}))")
        return _SUM.format(
            before=_block(before, 1), commits=_block(commits, 2), each=_block(each, 3)
        )
    return _UPDATE.format(
        before=_block(before, 1), commits=_block(commits, 2), each=_block(each or ["pass"], 2)
    )


def _formula(graph: Graph, node: int, names: dict[int, str]) -> str:
    formula, operands, varies = graph.nodes[node]
    if not varies:
        return f"np.float64({formula.format(*[names[each] for each in operands])})"
    # As in NumPy, a plain number takes the dtype of the array that it meets.
    words = [names[each] if graph.varies(each) else f"dtype({names[each]})" for each in operands]
    return formula.format(*words) if formula == WHERE else f"dtype({formula.format(*words)})"


def _block(lines: list[str], depth: int) -> str:
    return ("\n" + "    " * depth).join(lines)
