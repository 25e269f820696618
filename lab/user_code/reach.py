"""All the code and values that an object can reach, as they are in memory now.

The user's functions are followed through their globals, closures and imports, and other objects
through what pickle would save. A library's part counts by its name and the library's version.
"""

import contextlib
import dis
import hashlib
import io
import sys
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from .installed import library_of

UNREADABLE = "unreadable "
_ATOMS = (type(None), bool, int, float, complex, str, bytes, type(...), type(NotImplemented))
_VALUELESS = (io.TextIOWrapper, type(threading.Lock()), type(threading.RLock()))
_HEAP_TYPE = 1 << 9  # The flag of a class made while Python runs, and not by C code.
_SEE_ALL_GLOBALS = {"globals", "eval", "exec"}


class Reach:
    """`modules` are those of the user's that the objects reach."""

    def __init__(self, *objects: Any) -> None:
        self.modules: set[ModuleType] = set()
        self._is_built_in, self._unreadable = True, ""
        self._hash = hashlib.sha256()
        self._seen: dict[int, tuple[int, Any]] = {}
        waiting = list(objects)
        while waiting:
            waiting += self._visit(waiting.pop())

    @property
    def digest(self) -> str:
        """Empty for plain values and voptim's own parts, which the settings describe in full."""
        if self._unreadable:
            return f"{UNREADABLE}{self._unreadable} {uuid.uuid4().hex}"  # Equal to no other.
        return "" if self._is_built_in else self._hash.hexdigest()[:12]

    def _visit(self, value: Any) -> list[Any]:
        """Add the value itself to the hash, and return its parts."""
        kind = type(value)
        if kind in _ATOMS:
            content = value if kind is bytes else ascii(value).encode()
            self._hash.update(f"{kind.__name__} {len(content)} ".encode() + content)
            return []
        if kind in (tuple, frozenset):  # Whether two equal ones are one object is an accident.
            return _items(value)
        if id(value) in self._seen:
            return ["again", self._seen[id(value)][0]]
        self._seen[id(value)] = len(self._seen), value  # Kept alive, so that no other gets its id.
        if kind in (list, set, dict):
            return _items(value)
        if isinstance(value, ModuleType):
            return self._module(value)
        if isinstance(value, type):
            return self._class(value)
        if kind is FunctionType:
            return self._function(value)
        return _code(value) if kind is CodeType else self._instance(value)

    def _library(self, module_name: str | None) -> str | None:
        """The library that has this module, or None if it is the user's."""
        module = None if module_name == "__main__" else sys.modules.get(module_name or "")
        file, package = getattr(module, "__file__", None), (module_name or "").partition(".")[0]
        is_pythons = package in sys.stdlib_module_names
        library = library_of(file) if file else "python" if is_pythons else None
        self._is_built_in &= library == "voptim" or package in ("builtins", "copyreg", "numpy")
        if module and not library and file and file.endswith(".py"):
            self.modules.add(module)
        return library

    def _module(self, module: ModuleType) -> list[Any]:
        if library := self._library(module.__name__):
            return [library, module.__name__]
        file = getattr(module, "__file__", None) or ".py"
        compiled = b"" if file.endswith(".py") else Path(file).read_bytes()
        return [compiled, {k: v for k, v in sorted(vars(module).items()) if k[:2] != "__"}]

    def _class(self, cls: type) -> list[Any]:
        if recipe := vars(cls).get("made_from"):  # A wrapper, and the rules that it was given.
            return [recipe]
        library = self._library(cls.__module__)
        if library and (_is_importable(cls) or not cls.__flags__ & _HEAP_TYPE):
            inherited = [each for base in cls.__mro__ for each in vars(base).items()]
            patched = [(name, each) for name, each in inherited if _is_users_function(each)]
            return [library, cls.__qualname__, *patched]
        self._is_built_in = False  # Even a library's, which it may have made around the user's.
        members = {name: each for name, each in _as_written(cls) if not _is_note(name, each)}
        return [cls.__name__, cls.__bases__, *sorted(members.items())]

    def _function(self, function: FunctionType) -> list[Any]:
        library = self._library(function.__globals__.get("__name__"))
        held = [function.__defaults__, function.__kwdefaults__, *_closure(function)]
        if not library:
            return [function.__code__, _globals(function), vars(function), *held]
        name = [library, function.__code__.co_qualname]
        return name if "<locals>" not in function.__code__.co_qualname else name + held

    def _instance(self, value: Any) -> list[Any]:
        kind = type(value)
        if isinstance(value, _VALUELESS):
            return [kind]
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            return [kind, str(value.dtype), tuple(value.shape), _bytes_of(value, torch)]
        wrapped = getattr(value, "__dict__", {}).get("__wrapped__")
        if wrapped and self._library(kind.__module__):  # Its other state is a cache or a compiler.
            return [kind, wrapped]
        try:
            reducer = cloudpickle.Pickler.dispatch_table.get(kind)
            parts = reducer(value) if reducer else value.__reduce_ex__(4)
            if isinstance(parts, str):  # The name of a compiled function or of a singleton.
                return [kind, parts, sys.modules.get(getattr(value, "__module__", None) or "")]
            return [list(each) if isinstance(each, Iterator) else each for each in parts]
        except Exception:  # An object may refuse to be pickled in any way it likes.
            self._unreadable = kind.__name__
            return []


def _bytes_of(tensor: Any, torch: ModuleType) -> bytes:
    """What pickle would save of a tensor has its address in it."""
    flat = tensor.detach().cpu().to_dense().flatten().clone(memory_format=torch.contiguous_format)
    return flat.view(torch.uint8).numpy().tobytes()


def _items(container: Any) -> list[Any]:
    kind = type(container)
    items = container.items() if kind is dict else container
    items = sorted(items, key=repr) if kind in (set, frozenset) else items
    return [kind.__name__, len(container), *items]


def _code(code: CodeType) -> list[Any]:
    """What it does, without the file and the lines where it stands."""
    arguments = (code.co_argcount, code.co_kwonlyargcount, code.co_flags, code.co_varnames)
    return [code.co_code, code.co_exceptiontable, code.co_consts, code.co_names, arguments]


def _closure(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # It is not bound yet.
            yield cell.cell_contents


def _globals(function: FunctionType) -> dict[str, Any]:
    """The globals that a function reads, and the modules that it imports as it runs."""
    scope, found, codes = function.__globals__, {}, [function.__code__]
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
        steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
        for place, step in enumerate(steps):
            name = step.argval
            if step.opname == "IMPORT_NAME":
                level, names = steps[place - 2].argval, steps[place - 1].argval
                with contextlib.suppress(ImportError):
                    found[f"import {name}"] = __import__(name, scope, None, names, level)
            elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                if name in scope and name[:2] != "__":
                    found[name] = scope[name]
                elif name in _SEE_ALL_GLOBALS:
                    found |= {key: value for key, value in scope.items() if key[:2] != "__"}
    return found


def _as_written(cls: type) -> Iterator[tuple[str, Any]]:
    """Its members. torch wraps an optimizer's `step`, inherited or not, when one is first made."""
    for name, member in vars(cls).items():
        if name != "step" or not getattr(member, "hooked", False):
            yield name, member
        elif member.__qualname__ == f"{cls.__qualname__}.step":
            yield name, member.__wrapped__


def _is_importable(cls: type) -> bool:
    return getattr(sys.modules.get(cls.__module__), cls.__qualname__, None) is cls


def _is_users_function(member: Any) -> bool:
    """Whether the user has put it in a library's class, bare or in a decorator."""
    return any(
        type(each) is FunctionType and not library_of(each.__globals__.get("__file__", ""))
        for each in (member, getattr(member, "__wrapped__", None))
    )


def _is_note(name: str, member: Any) -> bool:
    """What Python notes on a class, such as its module's name, some of it only when first asked."""
    is_special = name.startswith("__") and not callable(member) and type(member) is not classmethod
    return is_special or name in ("_abc_impl", "__annotate_func__")
