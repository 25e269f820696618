"""Run a user's function so that it cannot change anything, and all that it reads is noted.

It runs as a copy whose globals, closure and defaults come through `Sandbox.admit`.
"""

import builtins
import dis
import functools
import itertools
import math
import operator
import types
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from .functions import FUNCTIONS
from .guards import Guards, is_constant
from .symbols import Unsupported

_FORBIDDEN = {
    "STORE_GLOBAL": "it assigns a global, which is a side effect",
    "DELETE_GLOBAL": "it deletes a global, which is a side effect",
    "IMPORT_NAME": "it has an import; move that to the top of the file",
    "PUSH_EXC_INFO": "`try` and `with` cannot be compiled",
}


class Misplaced(Unsupported):
    """Found by reading the code, so it brings its own file and line."""

    def __init__(self, reason: str, file: str, line: int) -> None:
        super().__init__(reason)
        self.place = file, line


@functools.cache
def _inspect(code: types.CodeType, outer_names: frozenset[str]) -> None:
    """Refuse the statements that would get round the sandbox."""
    line = code.co_firstlineno
    for before, instruction in itertools.pairwise(dis.get_instructions(code)):
        line = (instruction.positions and instruction.positions.lineno) or line
        reason = _FORBIDDEN.get(instruction.opname)
        if instruction.opname == "STORE_DEREF" and instruction.argval in outer_names:
            reason = "it assigns a nonlocal, which is a side effect"
        if instruction.opname == "IS_OP" and not _loads_none(before):  # It would see stand-ins.
            reason = "`is` can only test for None; use =="
        if reason:
            raise Misplaced(reason, code.co_filename, line)
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            _inspect(inner, outer_names.intersection(inner.co_freevars))


def _loads_none(instruction: dis.Instruction) -> bool:
    """Or a built-in, as Python does of its own accord before `all(x for …)`."""
    is_none = instruction.opname == "LOAD_CONST" and instruction.argval is None
    return is_none or instruction.opname == "LOAD_COMMON_CONSTANT"


class Sandbox:
    def __init__(self) -> None:
        self.guards = Guards()

    def admit(self, value: Any) -> Any:
        """What the body sees in place of `value`."""
        if is_constant(value) or isinstance(value, np.ufunc):
            return value
        if type(value) is tuple:
            return tuple(map(self.admit, value))
        if id(value) in FUNCTIONS:
            return FUNCTIONS[id(value)]
        if isinstance(value, types.FunctionType) and not _is_numpys(value):
            return functools.partial(self.call, value)
        if isinstance(value, types.MethodType):
            return functools.partial(self.admit(value.__func__), self.admit(value.__self__))
        return Watched(self, value)

    def call(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        read = functools.partial(self.guards.read, getattr)
        code = read(function, "__code__")  # A notebook's reloading replaces it.
        _inspect(code, frozenset(code.co_freevars))
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        scope = _Globals(self, function.__globals__)
        if "__class__" in cells:
            scope["super"] = functools.partial(
                _parent, cells["__class__"].cell_contents, *arguments[:1]
            )
        closure = [types.CellType(self.admit(read(c, "cell_contents"))) for c in cells.values()]
        defaults = function.__defaults__ and self.admit(read(function, "__defaults__"))
        copy = types.FunctionType(code, scope, None, defaults, tuple(closure))
        if named := function.__kwdefaults__:
            copy.__kwdefaults__ = {name: self.admit(named)[name] for name in named}
        return copy(*arguments, **keywords)


def _is_numpys(function: Any) -> bool:
    return str(function.__module__).partition(".")[0] == "numpy"


def _parent(cls: type, owner: Any, *explicit: Any) -> Any:
    """`super()` or `super(cls, owner)`."""
    if explicit:
        cls, owner = explicit[0]._target, explicit[1]
    return owner._parent(cls)


class _Globals(dict[str, Any]):
    def __init__(self, sandbox: Sandbox, real: dict[str, Any]) -> None:
        self.sandbox, self.real = sandbox, real

    def __missing__(self, name: str) -> Any:
        if name in self.real:
            return self.sandbox.admit(self.sandbox.guards.read(operator.getitem, self.real, name))
        if hasattr(builtins, name):
            return self.sandbox.admit(getattr(builtins, name))
        raise NameError(f"name {name!r} is not defined")


class Watched:
    """Any other object, such as a module or a dict of settings. It can only be looked into."""

    def __init__(self, sandbox: Sandbox, target: Any) -> None:
        vars(self).update(_sandbox=sandbox, _target=target)

    def __getattr__(self, name: str) -> Any:
        target = self._pinned()
        value = getattr(target, name)
        if isinstance(value, types.BuiltinMethodType) and id(value) not in FUNCTIONS:
            return Watched(self._sandbox, value)  # Such as `append`, which cannot be called.
        if target is not np and target is not math:
            self._sandbox.guards.read(getattr, target, name)
        return self._sandbox.admit(value)

    def __getitem__(self, key: Any) -> Any:
        return self._sandbox.admit(self._sandbox.guards.read(operator.getitem, self._pinned(), key))

    def _pinned(self) -> Any:
        return self._target

    def __repr__(self) -> str:
        return getattr(self._target, "__name__", f"a {type(self._target).__name__}")

    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        raise Unsupported(f"it calls {self!r}, which is not element-wise maths")

    def __setattr__(self, name: str, value: Any = None) -> None:
        raise Unsupported(f"it changes {name!r} of {self!r}, which is a side effect")

    __setitem__ = __delattr__ = __setattr__

    def _opaque(self, *_: Any) -> Iterator[Any]:
        raise Unsupported(f"it uses {self!r} as a whole; only numbers, text and tuples can be")

    __bool__: Callable[..., Any] = _opaque
    __eq__: Callable[..., Any] = _opaque
    __hash__: Callable[..., Any] = _opaque
    __format__: Callable[..., Any] = _opaque
    __iter__ = _opaque
