"""Objects in a user's own files, named as FILE.py:NAME."""

import functools
import hashlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

from ...optim.core import unknown


def from_file(given: Any) -> Any:
    """For "file.py:name", run the file and return what it calls `name`. Anything else is kept."""
    if not (isinstance(given, str) and ".py:" in given):
        return given
    file, _, name = given.rpartition(":")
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
