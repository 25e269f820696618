"""Objects in a user's own files, named as FILE.py:NAME."""

import functools
import hashlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

from ...optim.core import unknown
from .blame import describe_error, is_users

_sources: dict[Path, bytes] = {}  # Each file that has run, as it was then.
_imported: dict[str, Path] = {}  # The user's modules that they imported, and from which folder.


def from_file(given: Any) -> Any:
    """For "file.py:name", run the file and return what it calls `name`. Anything else is kept."""
    if not (isinstance(given, str) and ".py:" in given):
        return given
    file, _, name = given.rpartition(":")
    path = Path(file).expanduser()
    if not path.is_file():
        raise ValueError(f"there is no file {file!r}; the form is FILE.py:NAME")
    if any(not each.is_file() or each.read_bytes() != text for each, text in _sources.items()):
        _forget_imports()
        _sources.clear()
        _run_file.cache_clear()
    contents = _run_file(path.resolve())
    if name not in contents:
        defined = [key for key, value in contents.items() if callable(value) and key[0] != "_"]
        raise ValueError(f"{file}: {unknown('name', name, defined)}")
    return contents[name]


@functools.cache
def _run_file(path: Path) -> dict[str, Any]:
    """Run it as for a script, with its folder importable. It runs again only after an edit."""
    source = _sources[path] = path.read_bytes()
    title = f"{path.stem}_{hashlib.sha256(bytes(path) + source).hexdigest()[:8]}"
    spec: Any = importlib.util.spec_from_file_location(title, path)
    module = sys.modules[title] = importlib.util.module_from_spec(spec)
    _forget_imports(unless_in=path.parent)  # Each folder may have a helpers.py of its own.
    known, folder = set(sys.modules), str(path.parent)
    if is_added := folder not in sys.path:
        sys.path.append(folder)
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        reason = error if isinstance(error, SyntaxError) else describe_error(error)
        raise ValueError(f"{path.name} failed to run: {reason}") from error
    finally:
        if is_added and folder in sys.path:
            sys.path.remove(folder)
        for name in sys.modules.keys() - known:
            file = Path(getattr(sys.modules[name], "__file__", None) or "")
            if file.is_relative_to(path.parent) and is_users(str(file)):
                _imported[name], _sources[file] = path.parent, file.read_bytes()
    return vars(module)


def _forget_imports(unless_in: Path | None = None) -> None:
    for name in [name for name, folder in _imported.items() if folder != unless_in]:
        del _imported[name]
        sys.modules.pop(name, None)
