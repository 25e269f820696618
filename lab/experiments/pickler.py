"""cloudpickle, mended where it loses or refuses a part of the user's code."""

import marshal
from annotationlib import Format, ForwardRef, call_evaluate_function, get_annotations
from types import CodeType, FunctionType
from typing import Any, BinaryIO, TypeAliasType

import cloudpickle


class CodePickler(cloudpickle.Pickler):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._aliases: set[TypeAliasType] = set()

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):  # cloudpickle may drop the file's name, which errors need.
            return marshal.loads, (marshal.dumps(obj),)
        if isinstance(obj, ForwardRef):  # It would take all of its module's globals along.
            return ForwardRef, (obj.__forward_arg__,)
        if isinstance(obj, TypeAliasType):  # It would be looked up in a module that is not there.
            return TypeAliasType, (obj.__name__, self._value_of(obj))
        if isinstance(obj, type | FunctionType):
            _settle_annotations(obj)
        return super().reducer_override(obj)

    def _value_of(self, alias: TypeAliasType) -> Any:
        if alias in self._aliases:  # It contains itself, which would never end.
            return Any
        self._aliases.add(alias)
        return call_evaluate_function(alias.evaluate_value, Format.FORWARDREF)


def _settle_annotations(owner: type | FunctionType) -> None:
    """cloudpickle drops a class's annotations unless they have been evaluated.

    Those that name what only a type checker imports cannot be, so they become forward references.
    """
    try:
        get_annotations(owner)
    except NameError:
        owner.__annotations__ = get_annotations(owner, format=Format.FORWARDREF)
