"""A vector of floats for compiled code: two of the CPU's registers, with NumPy's operators.

A number beside a vector is spread over its lanes, and takes its dtype.
"""

import operator
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from ..jit import HAS_AVX512, cgutils, intrinsic

VECTOR_BYTES = 128 if HAS_AVX512 else 64
MOST_LANES = VECTOR_BYTES // 4
INT32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(f"vector({element}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


def vector_for(memory: Any) -> Vector:
    return Vector(memory.dtype, VECTOR_BYTES * 8 // memory.dtype.bitwidth)


def call_llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), args)


def llvm_suffix(kind: Vector) -> str:
    return f"v{kind.lanes}f{kind.element.bitwidth}"


def shuffle(builder: Any, first: Any, second: Any, picks: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(picks))(list(picks)))


def spread(builder: Any, value: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, INT32(0))
    return shuffle(builder, first, first, [0] * lanes)


def _operands(context: Any, builder: Any, kinds: Any, args: Any, like: Vector) -> list[Any]:
    return [
        arg
        if isinstance(kind, Vector)
        else spread(builder, context.cast(builder, arg, kind, like.element), like.lanes)
        for kind, arg in zip(kinds, args, strict=True)
    ]


def _define(function: Any, emit: Any, compares: bool = False) -> None:
    """Give vectors an operator of Python's, for which `emit(builder, a, b)` writes the code."""

    @type_callable(function)
    def _(_: Any) -> Any:
        def typer(a: Any, b: Any) -> Any:
            like = a if isinstance(a, Vector) else b
            if isinstance(like, Vector):
                return Vector(types.boolean, like.lanes) if compares else like
            return None

        return typer

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    @lower_builtin(function, types.Number, Vector)
    def _(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        like = next(kind for kind in signature.args if isinstance(kind, Vector))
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
            return call_llvm(builder, f"{name}.{llvm_suffix(x)}", args[0].type, *args)

        return x(x), codegen

    return apply


magnitude, rounded = _lane_by_lane("fabs"), _lane_by_lane("rint")


@intrinsic
def where(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    like = chosen if isinstance(chosen, Vector) else other

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(*_operands(context, builder, signature.args, args, like))

    return like(condition, chosen, other), codegen


@intrinsic
def by_dtype(_: Any, like: Any, single: Any, double: Any) -> Any:
    """`single` if the vector `like` is float32, and otherwise `double`."""
    is_single = like.element == types.float32

    def codegen(_: Any, __: Any, ___: Any, args: Any) -> Any:
        return args[1] if is_single else args[2]

    return (single if is_single else double)(like, single, double), codegen


@intrinsic
def power_of_two(_: Any, n: Any) -> Any:
    """2ⁿ, for whole n within the dtype's normal exponents."""
    fraction, bias = (23, 127) if n.element == types.float32 else (52, 1023)

    def codegen(_: Any, builder: Any, __: Any, args: Any) -> Any:
        floats, whole = args[0].type, ir.VectorType(ir.IntType(n.element.bitwidth), n.lanes)
        # The sum has n + bias in its lowest bits, which the shift moves to the exponent's.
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
                value = combine(builder, *(shuffle(builder, value, value, h) for h in halves))
            return builder.extract_element(value, INT32(0))

        return x.element(x), codegen

    return reduce


lane_sum = _across_lanes(lambda build, a, b: build.fadd(a, b))
lane_max = _across_lanes(lambda build, a, b: build.select(build.fcmp_ordered(">", a, b), a, b))
