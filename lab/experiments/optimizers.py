"""Optimizers and other classes as users name them: "adam", "mine.py:TSignum" or the class."""

import functools
import hashlib
import importlib.util
import inspect
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...optim import VOptimizer, builtin_optimizers, name_of
from ...optim.core import unknown

LAB_OPTIMIZERS = ("sgd", "momentum", "rmsprop", "adam")


@dataclass(frozen=True)
class Entrant:
    """An optimizer in a comparison: its label, its class and the options that the user fixed."""

    label: str
    cls: type[VOptimizer]
    options: Mapping[str, Any] = field(default_factory=dict)


def entrants(given: Any) -> list[Entrant]:
    """From "sgd,adam", "all", a list of what `entrant` takes, or a mapping of labels to those."""
    if isinstance(given, str):
        given = builtin_optimizers().values() if given.lower() == "all" else given.split(",")
    if isinstance(given, Mapping):
        found = [entrant(each, str(label)) for label, each in given.items()]
    else:
        found = [entrant(each) for each in ([given] if callable(given) else given)]
    labels = [each.label for each in found]
    if not labels:
        raise ValueError("name at least one optimizer")
    for label in labels:
        if labels.count(label) > 1:
            raise ValueError(
                f"two optimizers are called {label!r}: rename a class, or give {{label: optimizer}}"
            )
    return found


def entrant(given: Any, label: str | None = None) -> Entrant:
    """From a built-in's name, "file.py:Class", a class, or `functools.partial(cls, **options)`."""
    options = {}
    if isinstance(given, functools.partial):
        given, options = given.func, given.keywords
    if isinstance(given, str):
        given = _named_optimizer(given.strip())
    if not (isinstance(given, type) and issubclass(given, VOptimizer)):
        raise ValueError(f"{given!r} is not a subclass of VOptimizer")
    if inspect.isabstract(given):
        missing = " and ".join(sorted(given.__abstractmethods__))
        raise ValueError(f"{given.__name__} must define {missing}")
    return Entrant(label or name_of(given), given, options)


def _named_optimizer(name: str) -> Any:
    if ".py:" in name:
        return load_object(name)
    builtin = builtin_optimizers()
    by_class = {cls.__name__.lower(): cls for cls in builtin.values()}
    if found := (builtin | by_class).get(name.lower()):
        return found
    raise ValueError(unknown("optimizer", name, builtin) + " Your own class is FILE.py:CLASS.")


def load_object(reference: str) -> Any:
    """Run the file in "file.py:name", and return what it calls `name`."""
    file, _, name = reference.rpartition(":")
    path = Path(file).expanduser()
    if not path.is_file():
        raise ValueError(f"there is no file {file!r}; the form is FILE.py:NAME")
    contents = _run_file(path.resolve(), path.read_bytes())
    if name not in contents:
        defined = [key for key, value in contents.items() if callable(value) and key[0] != "_"]
        raise ValueError(f"{file}: {unknown('name', name, defined)}")
    return contents[name]


@functools.cache
def _run_file(path: Path, source: bytes) -> dict[str, Any]:
    """Runs once for each version of a file, with its folder importable, as for a script."""
    import cloudpickle

    title = f"{path.stem}_{hashlib.sha256(bytes(path) + source).hexdigest()[:8]}"
    spec: Any = importlib.util.spec_from_file_location(title, path)
    known = set(sys.modules)
    module = sys.modules[title] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        raise ValueError(f"{path} failed to run: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(path.parent))
    # Workers may have neither this file nor the ones beside it, so send the code itself.
    for each in [sys.modules[name] for name in sys.modules.keys() - known]:
        if Path(getattr(each, "__file__", None) or "").parent == path.parent:
            cloudpickle.register_pickle_by_value(each)
    return vars(module)
