"""Read Python's tuples and NumPy's arrays where they lie, from compiled code.

Asking Python for an array's address and checking its form takes over a microsecond, which is ten
times the whole update of a small array. The fields read here are fixed by NumPy's C ABI.
"""

from typing import Any

import numpy as np
from numba import types

from ..jit import inner, pointer_to, record_at

_HEAD = object.__basicsize__
_TUPLE_ITEMS, BYTES_CONTENT = tuple.__basicsize__, bytes.__basicsize__ - 1
_ARRAY_FIELDS = {
    "type": ("i8", _HEAD - 8),
    "data": ("i8", _HEAD),
    "ndim": ("i4", _HEAD + 8),
    "shape": ("i8", _HEAD + 16),
    "dtype": ("i8", _HEAD + 40),
    "flags": ("i4", _HEAD + 48),
}
_DTYPE_FIELDS = {"letter": ("u1", _HEAD + 9), "byte_order": ("u1", _HEAD + 10)}
_CONTIGUOUS, _ALIGNED, _WRITEABLE = 0x1, 0x100, 0x400
_SWAPPED = ord(np.dtype(float).newbyteorder().byteorder)  # Our own order has two spellings.

words_at = pointer_to(types.int64)
floats_at = pointer_to(types.float64)
array_at = record_at(np.dtype(_ARRAY_FIELDS))  # pyright: ignore[reportCallIssue, reportArgumentType]
_dtype_at = record_at(np.dtype(_DTYPE_FIELDS))  # pyright: ignore[reportCallIssue, reportArgumentType]


@inner
def item(items: int, index: int) -> Any:
    """An entry of the tuple with the id `items`, as an array. Only its `type` is sure to exist."""
    return array_at(words_at(items + _TUPLE_ITEMS)[index], 0)


@inner
def fits(array: Any, model: Any) -> bool:
    """Whether an object is a plain contiguous array of the shape and dtype of the array `model`."""
    if array.type != model.type or array.ndim != model.ndim:
        return False
    for axis in range(array.ndim):
        if words_at(array.shape)[axis] != words_at(model.shape)[axis]:
            return False
    return is_plain(array, letter_of(model))


@inner
def is_plain(array: Any, letter: int) -> bool:
    """Whether an array is one unbroken run of the dtype with this `char`."""
    is_native = _dtype_at(array.dtype, 0).byte_order != _SWAPPED
    is_whole = array.flags & (_CONTIGUOUS | _ALIGNED) == _CONTIGUOUS | _ALIGNED
    return is_whole and is_native and letter_of(array) == letter


@inner
def letter_of(array: Any) -> int:
    return _dtype_at(array.dtype, 0).letter


@inner
def is_writeable(array: Any) -> bool:
    return array.flags & _WRITEABLE != 0


@inner
def size_of(array: Any) -> int:
    size = 1
    for axis in range(array.ndim):
        size *= words_at(array.shape)[axis]
    return size
