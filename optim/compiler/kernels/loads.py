"""Move vectors to and from `memory`, which is an array or a pointer.

A `count` below the number of lanes leaves the other lanes' memory untouched.
"""

from typing import Any

from llvmlite import ir
from numba import types

from ..jit import cgutils, intrinsic
from .vectors import INT32, VECTOR_BYTES, call_llvm, llvm_suffix, shuffle, spread, vector_for

_WORD = ir.IntType(64)
_index: Any = types.intp


@intrinsic
def lanes(_: Any, memory: Any) -> Any:
    return _index(memory), lambda *_: _WORD(vector_for(memory).lanes)


@intrinsic
def lane_numbers(_: Any, memory: Any) -> Any:
    """The vector (0, 1, 2, …)."""
    kind = vector_for(memory)
    return kind(memory), lambda context, *_: context.get_value_type(kind)([*range(kind.lanes)])


def _at(context: Any, builder: Any, kind: Any, memory: Any, index: Any, count: int) -> Any:
    if isinstance(kind, types.Array):
        memory = context.make_array(kind)(context, builder, memory).data
    run = ir.VectorType(context.get_value_type(kind.dtype), count)
    return builder.bitcast(builder.gep(memory, [index]), run.as_pointer())


def _first_lanes(builder: Any, count: Any, lanes: int) -> Any:
    numbers = ir.VectorType(INT32, lanes)([*range(lanes)])
    return builder.icmp_signed("<", numbers, spread(builder, builder.trunc(count, INT32), lanes))


def _load(context: Any, builder: Any, kind: Any, memory: Any, index: Any, count: Any) -> Any:
    vector = vector_for(kind)
    source = _at(context, builder, kind, memory, index, vector.lanes)
    form = context.get_value_type(vector)
    result = cgutils.alloca_once(builder, form)
    with builder.if_else(builder.icmp_signed(">=", count, _WORD(vector.lanes))) as (whole, part):
        with whole:
            builder.store(builder.load(source, align=4), result)
        with part:
            # A masked load takes an alignment, the mask, and zeros for the other lanes.
            given = source, INT32(4), _first_lanes(builder, count, vector.lanes), form(None)
            builder.store(
                call_llvm(builder, f"masked.load.{llvm_suffix(vector)}.p0", form, *given), result
            )
    return builder.load(result)


@intrinsic
def load(_: Any, memory: Any, index: Any, count: Any) -> Any:
    """memory[index : index + count], padded with zeros."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _load(context, builder, memory, *args)

    return vector_for(memory)(memory, _index, _index), codegen


@intrinsic
def load_each(_: Any, sources: Any, index: Any, count: Any) -> Any:
    """`load` from each array of a tuple. Its numbers stay as they are."""
    kinds = [vector_for(each) if isinstance(each, types.Array) else each for each in sources]

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = [
            _load(context, builder, kind, each, *args[1:])
            if isinstance(kind, types.Array)
            else each
            for kind, each in zip(sources, cgutils.unpack_tuple(builder, args[0]), strict=True)
        ]
        return context.make_tuple(builder, signature.return_type, values)

    return types.Tuple(kinds)(sources, _index, _index), codegen


@intrinsic
def store(_: Any, memory: Any, index: Any, count: Any, vector: Any) -> Any:
    """memory[index : index + count] = vector. A part is far slower than a whole."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> None:
        target = _at(context, builder, memory, args[0], args[1], vector.lanes)
        is_whole = builder.icmp_signed(">=", args[2], _WORD(vector.lanes))
        with builder.if_else(is_whole, likely=True) as (whole, part):
            with whole:
                builder.store(args[3], target, align=4)
            with part:  # Faster than a masked store, on AMD's CPUs.
                copy = cgutils.alloca_once_value(builder, args[3])
                cgutils.raw_memcpy(builder, target, copy, args[2], VECTOR_BYTES // vector.lanes)

    return types.void(memory, _index, _index, vector), codegen


@intrinsic
def prefetch(_: Any, memory: Any, index: Any) -> Any:
    """Start to bring memory[index] into the cache. The address need not be valid."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> None:
        place = builder.bitcast(
            _at(context, builder, memory, args[0], args[1], 1), cgutils.voidptr_t
        )
        to_read, into_every_level, as_data = INT32(0), INT32(3), INT32(1)
        call_llvm(builder, "prefetch.p0", ir.VoidType(), place, to_read, into_every_level, as_data)

    return types.void(memory, _index), codegen


@intrinsic
def load_columns(_: Any, memory: Any, starts: Any) -> Any:
    """Four vectors, of which the kth has memory[starts[lane] + k] in each lane.

    It reads four values from each start, and transposes each 4×4 square of them by shuffles.
    """
    vector = vector_for(memory)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def side_by_side(numbers: range) -> Any:
            if len(numbers) == 1:
                start = builder.load(builder.gep(args[1], [_WORD(numbers[0])]))
                return builder.load(_at(context, builder, memory, args[0], start, 4), align=4)
            half = len(numbers) // 2
            halves = side_by_side(numbers[:half]), side_by_side(numbers[half:])
            return shuffle(builder, *halves, range(8 * half))

        def interleaved(a: Any, b: Any, pattern: tuple[int, ...]) -> Any:
            """Within each four lanes, where 0 to 3 stand for those of a, and 4 to 7 of b."""
            groups = range(0, vector.lanes, 4)
            picks = [g + p % 4 + p // 4 * vector.lanes for g in groups for p in pattern]
            return shuffle(builder, a, b, picks)

        a, b, c, d = (side_by_side(range(first, vector.lanes, 4)) for first in range(4))
        columns = [
            interleaved(interleaved(a, b, pair), interleaved(c, d, pair), half)
            for pair in ((0, 4, 1, 5), (2, 6, 3, 7))
            for half in ((0, 1, 4, 5), (2, 3, 6, 7))
        ]
        return context.make_tuple(builder, signature.return_type, columns)

    return types.UniTuple(vector, 4)(memory, starts), codegen
