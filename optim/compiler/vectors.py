"""A vector of floats for compiled code: two of the CPU's registers, with NumPy's operators.

A number beside a vector is spread over its lanes, and takes its dtype. `memory` is an array or a
pointer, and a `count` below the number of lanes leaves the other lanes' memory untouched.
"""

import operator
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from .jit import HAS_AVX512, cgutils, intrinsic

VECTOR_BYTES = 128 if HAS_AVX512 else 64
MOST_LANES = VECTOR_BYTES // 4
_INT, _WORD = ir.IntType(32), ir.IntType(64)
_index: Any = types.intp


class _Vector(types.Type):
    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(f"vector({element}, {lanes})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


def _vector_for(memory: Any) -> _Vector:
    return _Vector(memory.dtype, VECTOR_BYTES * 8 // memory.dtype.bitwidth)


def _llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), args)


def _suffix(kind: _Vector) -> str:
    return f"v{kind.lanes}f{kind.element.bitwidth}"


def _shuffle(builder: Any, first: Any, second: Any, picks: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, len(picks))(list(picks)))


def _spread(builder: Any, value: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _INT(0))
    return _shuffle(builder, first, first, [0] * lanes)


def _operands(context: Any, builder: Any, kinds: Any, args: Any, like: _Vector) -> list[Any]:
    return [
        arg
        if isinstance(kind, _Vector)
        else _spread(builder, context.cast(builder, arg, kind, like.element), like.lanes)
        for kind, arg in zip(kinds, args, strict=True)
    ]


# Arithmetic.


def _define(function: Any, emit: Any, compares: bool = False) -> None:
    @type_callable(function)
    def _(_: Any) -> Any:
        def typer(a: Any, b: Any) -> Any:
            like = a if isinstance(a, _Vector) else b
            if isinstance(like, _Vector):
                return _Vector(types.boolean, like.lanes) if compares else like
            return None

        return typer

    @lower_builtin(function, _Vector, _Vector)
    @lower_builtin(function, _Vector, types.Number)
    @lower_builtin(function, types.Number, _Vector)
    def _(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        like = next(kind for kind in signature.args if isinstance(kind, _Vector))
        return emit(builder, *_operands(context, builder, signature.args, args, like))


_define(operator.add, lambda build, a, b: build.fadd(a, b, flags=["contract"]))
_define(operator.iadd, lambda build, a, b: build.fadd(a, b, flags=["contract"]))
_define(operator.sub, lambda build, a, b: build.fsub(a, b, flags=["contract"]))
_define(operator.mul, lambda build, a, b: build.fmul(a, b, flags=["contract"]))
_define(operator.truediv, lambda build, a, b: build.fdiv(a, b))
_define(operator.lt, lambda build, a, b: build.fcmp_ordered("<", a, b), compares=True)
_define(operator.gt, lambda build, a, b: build.fcmp_ordered(">", a, b), compares=True)
_define(operator.eq, lambda build, a, b: build.fcmp_ordered("==", a, b), compares=True)


def _lane_by_lane(name: str) -> Any:
    @intrinsic
    def apply(_: Any, x: Any) -> Any:
        def codegen(_: Any, builder: Any, __: Any, args: Any) -> Any:
            return _llvm(builder, f"{name}.{_suffix(x)}", args[0].type, *args)

        return x(x), codegen

    return apply


magnitude, rounded = _lane_by_lane("fabs"), _lane_by_lane("rint")


@intrinsic
def where(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    like = chosen if isinstance(chosen, _Vector) else other

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(*_operands(context, builder, signature.args, args, like))

    return like(condition, chosen, other), codegen


@intrinsic
def by_dtype(_: Any, like: Any, single: Any, double: Any) -> Any:
    """`single` if the vector `like` is float32, and otherwise `double`."""
    place = 1 if like.element == types.float32 else 2
    return (single, double)[place - 1](like, single, double), lambda *given: given[3][place]


@intrinsic
def power_of_two(_: Any, n: Any) -> Any:
    """2ⁿ, for whole n within the dtype's normal exponents."""
    fraction, bias = (23, 127) if n.element == types.float32 else (52, 1023)

    def codegen(_: Any, builder: Any, __: Any, args: Any) -> Any:
        floats, whole = args[0].type, ir.VectorType(ir.IntType(n.element.bitwidth), n.lanes)
        low_bits = builder.fadd(args[0], floats([2.0**fraction + bias] * n.lanes))
        shifted = builder.shl(builder.bitcast(low_bits, whole), whole([fraction] * n.lanes))
        return builder.bitcast(shifted, floats)

    return n(n), codegen


def _across_lanes(combine: Any) -> Any:
    @intrinsic
    def reduce(_: Any, x: Any) -> Any:
        def codegen(_: Any, builder: Any, __: Any, args: Any) -> Any:
            value = args[0]
            while half := value.type.count // 2:
                halves = range(half), range(half, 2 * half)
                value = combine(builder, *(_shuffle(builder, value, value, h) for h in halves))
            return builder.extract_element(value, _INT(0))

        return x.element(x), codegen

    return reduce


lane_sum = _across_lanes(lambda build, a, b: build.fadd(a, b))
lane_max = _across_lanes(lambda build, a, b: build.select(build.fcmp_ordered(">", a, b), a, b))


# Memory.


@intrinsic
def lanes(_: Any, memory: Any) -> Any:
    return _index(memory), lambda *_: _WORD(_vector_for(memory).lanes)


@intrinsic
def lane_numbers(_: Any, memory: Any) -> Any:
    """The vector (0, 1, 2, …)."""
    kind = _vector_for(memory)
    return kind(memory), lambda context, *_: context.get_value_type(kind)([*range(kind.lanes)])


def _at(context: Any, builder: Any, kind: Any, memory: Any, index: Any, count: int) -> Any:
    if isinstance(kind, types.Array):
        memory = context.make_array(kind)(context, builder, memory).data
    run = ir.VectorType(context.get_value_type(kind.dtype), count)
    return builder.bitcast(builder.gep(memory, [index]), run.as_pointer())


def _first_lanes(builder: Any, count: Any, lanes: int) -> Any:
    numbers = ir.VectorType(_INT, lanes)([*range(lanes)])
    return builder.icmp_signed("<", numbers, _spread(builder, builder.trunc(count, _INT), lanes))


def _load(context: Any, builder: Any, kind: Any, memory: Any, index: Any, count: Any) -> Any:
    vector = _vector_for(kind)
    source = _at(context, builder, kind, memory, index, vector.lanes)
    form = context.get_value_type(vector)
    result = cgutils.alloca_once(builder, form)
    with builder.if_else(builder.icmp_signed(">=", count, _WORD(vector.lanes))) as (whole, part):
        with whole:
            builder.store(builder.load(source, align=4), result)
        with part:
            given = source, _INT(4), _first_lanes(builder, count, vector.lanes), form(None)
            builder.store(_llvm(builder, f"masked.load.{_suffix(vector)}.p0", form, *given), result)
    return builder.load(result)


@intrinsic
def load(_: Any, memory: Any, index: Any, count: Any) -> Any:
    """memory[index : index + count], padded with zeros."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _load(context, builder, memory, *args)

    return _vector_for(memory)(memory, _index, _index), codegen


@intrinsic
def load_each(_: Any, sources: Any, index: Any, count: Any) -> Any:
    """`load` from each array of a tuple. Its numbers stay as they are."""
    kinds = [_vector_for(each) if isinstance(each, types.Array) else each for each in sources]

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
        place = builder.bitcast(_at(context, builder, memory, *args, 1), cgutils.voidptr_t)
        _llvm(builder, "prefetch.p0", ir.VoidType(), place, _INT(0), _INT(3), _INT(1))

    return types.void(memory, _index), codegen


@intrinsic
def load_columns(_: Any, memory: Any, starts: Any) -> Any:
    """Four vectors, of which the kth has memory[starts[lane] + k] in each lane."""
    vector = _vector_for(memory)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def side_by_side(numbers: range) -> Any:
            if len(numbers) == 1:
                start = builder.load(builder.gep(args[1], [_WORD(numbers[0])]))
                return builder.load(_at(context, builder, memory, args[0], start, 4), align=4)
            half = len(numbers) // 2
            halves = side_by_side(numbers[:half]), side_by_side(numbers[half:])
            return _shuffle(builder, *halves, range(8 * half))

        def interleaved(a: Any, b: Any, pattern: tuple[int, ...]) -> Any:
            """Within each four lanes, where 0 to 3 stand for those of a, and 4 to 7 of b."""
            groups = range(0, vector.lanes, 4)
            picks = [g + p % 4 + p // 4 * vector.lanes for g in groups for p in pattern]
            return _shuffle(builder, a, b, picks)

        a, b, c, d = (side_by_side(range(first, vector.lanes, 4)) for first in range(4))
        columns = [
            interleaved(interleaved(a, b, pair), interleaved(c, d, pair), half)
            for pair in ((0, 4, 1, 5), (2, 6, 3, 7))
            for half in ((0, 1, 4, 5), (2, 3, 6, 7))
        ]
        return context.make_tuple(builder, signature.return_type, columns)

    return types.UniTuple(vector, 4)(memory, starts), codegen
