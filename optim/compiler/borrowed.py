"""Arrays as arguments of compiled code, checked and read where they lie.

numba's dispatcher and its reference counts cost about 0.8 µs a call, which is more than the work
on a small layer. So Python calls the compiled function itself. Each argument is checked on the
way in, and one that does not fit raises TypeError before any work is done.
"""

from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.core.datamodel import models
from numba.extending import NativeValue, register_model, unbox

from .jit import intrinsic

_WORD, _INT, _BYTE = cgutils.intp_t, ir.IntType(32), ir.IntType(8)
_HEAD = [ir.ArrayType(_BYTE, object.__basicsize__ - _WORD.width // 8), _WORD]  # Ends in the type.
# The public parts of NumPy's PyArray_Descr and PyArrayObject, which its ABI keeps in place.
_DTYPE = ir.LiteralStructType([*_HEAD, _WORD, _BYTE, _BYTE, _BYTE])
_BYTE_ORDER = 5
_AXES = _WORD.as_pointer()
_ARRAY = ir.LiteralStructType([*_HEAD, _WORD, _INT, _AXES, _AXES, _WORD, _DTYPE.as_pointer(), _INT])
_TYPE, _DATA, _NDIM, _SHAPE, _STRIDES, _, _DESCR, _FLAGS = range(1, 9)
_CONTIGUOUS, _ALIGNED, _WRITEABLE = 0x1, 0x100, 0x400


@dataclass(frozen=True)
class Form:
    """What an array argument must be. With no `ndim`, any shape is seen as one long row."""

    ndim: int | None = None
    written: bool = False
    strided: bool = False
    optional: bool = False  # None is then seen as an empty array.
    dtype: str | None = None  # By default, the float type that the call works in.


class Borrowed(types.Array):
    def __init__(self, form: Form, dtype: np.dtype) -> None:
        self.form, self.numpy_dtype = form, np.dtype(form.dtype or dtype)
        element, layout = numba.from_dtype(self.numpy_dtype), "A" if form.strided else "C"
        name = f"borrowed({element}, {form})"
        super().__init__(element, form.ndim or 1, layout, readonly=not form.written, name=name)

    @property
    def key(self) -> Any:
        return self.form, self.dtype


register_model(Borrowed)(models.ArrayModel)
binding.add_symbol("voptim_ndarray", id(np.ndarray))
for _name in ("float32", "float64", "int64"):
    binding.add_symbol(f"voptim_{_name}", id(type(np.dtype(_name))))


def _field(builder: Any, address: Any, layout: Any, index: int) -> Any:
    record = builder.bitcast(address, layout.as_pointer())
    return builder.load(builder.gep(record, [_INT(0), _INT(index)]))


def _is_instance(builder: Any, address: Any, name: str) -> Any:
    symbol, module = f"voptim_{name}", builder.module
    known = module.globals.get(symbol) or ir.GlobalVariable(module, _BYTE, symbol)
    kinds = [_field(builder, address, _ARRAY, _TYPE), builder.ptrtoint(known, _WORD)]
    answer = cgutils.alloca_once_value(builder, builder.icmp_unsigned("==", *kinds))
    with builder.if_then(builder.not_(builder.load(answer)), likely=False):
        kind = ir.FunctionType(_INT, [_WORD, _WORD])
        is_subtype = cgutils.get_or_insert_function(module, kind, "PyType_IsSubtype")
        builder.store(builder.trunc(builder.call(is_subtype, kinds), cgutils.bool_t), answer)
    return builder.load(answer)


def _fits(builder: Any, array: Any, kind: Borrowed) -> Any:
    form, dtype = kind.form, _field(builder, array, _ARRAY, _DESCR)
    flags = _INT(_ALIGNED + _WRITEABLE * form.written + _CONTIGUOUS * (not form.strided))
    tests = [
        ("==", builder.and_(_field(builder, array, _ARRAY, _FLAGS), flags), flags),
        ("==", _field(builder, dtype, _DTYPE, _BYTE_ORDER), _BYTE(ord("="))),
        *[("==", _field(builder, array, _ARRAY, _NDIM), _INT(n)) for n in [form.ndim] if n],
    ]
    fits = _is_instance(builder, dtype, kind.numpy_dtype.name)
    for test in tests:
        fits = builder.and_(fits, builder.icmp_signed(*test))
    return fits


@unbox(Borrowed)
def _unbox(kind: Borrowed, given: Any, c: Any) -> Any:
    builder, view = c.builder, c.context.make_array(kind)(c.context, c.builder)
    is_none = builder.icmp_unsigned("==", given, c.pyapi.borrow_none())
    taken = cgutils.alloca_once_value(builder, is_none if kind.form.optional else cgutils.false_bit)
    with (
        builder.if_then(_is_instance(builder, given, "ndarray"), likely=True),
        builder.if_then(_fits(builder, given, kind), likely=True),
    ):
        shape, size = _field(builder, given, _ARRAY, _SHAPE), view._get_ptr_by_name("nitems")
        builder.store(_WORD(1), size)
        with cgutils.for_range(builder, _field(builder, given, _ARRAY, _NDIM), intp=_INT) as axis:
            length = builder.load(builder.gep(shape, [axis.index]))
            builder.store(builder.mul(builder.load(size), length), size)
        view.parent, view.itemsize = given, _WORD(kind.numpy_dtype.itemsize)
        view.data = builder.inttoptr(_field(builder, given, _ARRAY, _DATA), view.data.type)
        for name, index, flat in (("shape", _SHAPE, "nitems"), ("strides", _STRIDES, "itemsize")):
            axes = _field(builder, given, _ARRAY, index)
            values = [
                builder.load(builder.gep(axes, [_INT(i)])) for i in range(kind.form.ndim or 0)
            ]
            setattr(view, name, cgutils.pack_array(builder, values or [getattr(view, flat)]))
        builder.store(cgutils.true_bit, taken)
    refused = builder.not_(builder.load(taken))
    with builder.if_then(refused, likely=False):
        c.pyapi.err_set_string("PyExc_TypeError", f"expected a {kind.dtype} array of {kind.form}")
    return NativeValue(view._getvalue(), is_error=refused)


@intrinsic
def is_given(_: Any, array: Any) -> Any:
    """Whether an optional argument was an array."""

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        parent = context.make_array(array)(context, builder, args[0]).parent
        return cgutils.is_not_null(builder, parent)

    return types.boolean(array), codegen


@intrinsic
def same_shape(_: Any, first: Any, second: Any) -> Any:
    """Compare the shapes that two arrays had before they were seen as rows."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(signature.args, args, strict=True)
        arrays = [context.make_array(kind)(context, builder, arg).parent for kind, arg in pairs]
        ndims, shapes = ([_field(builder, a, _ARRAY, i) for a in arrays] for i in (_NDIM, _SHAPE))
        same = cgutils.alloca_once_value(builder, builder.icmp_signed("==", *ndims))
        count = builder.select(builder.load(same), ndims[0], _INT(0))
        with cgutils.for_range(builder, count, intp=_INT) as axis:
            lengths = [builder.load(builder.gep(shape, [axis.index])) for shape in shapes]
            builder.store(
                builder.and_(builder.load(same), builder.icmp_signed("==", *lengths)), same
            )
        return builder.load(same)

    return types.boolean(first, second), codegen
