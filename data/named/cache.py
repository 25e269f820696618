"""Decoded data sets on disk, checked each time they are read."""

import os
import tempfile
from pathlib import Path

import numpy as np

from ..dataset import digest
from ..files import reading
from .archives import IDX_FILES, Arrays


def cache_folder() -> Path:
    import platformdirs

    chosen = os.environ.get("VOPTIM_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("voptim")


def cache_path(name: str) -> Path:
    return cache_folder() / f"{name}.arrays"


def read_cache(name: str) -> Arrays:
    path = cache_path(name)
    with reading(path, "a cached data set"), path.open("rb") as file:
        arrays = {key: np.lib.format.read_array(file) for key in IDX_FILES}
        if file.read() != _seal(name, arrays):
            raise ValueError("its checksum is wrong")
    return arrays


def write_cache(name: str, arrays: Arrays) -> None:
    """Write beside the final place, then rename: other processes see all of it or nothing."""
    path = cache_path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        with draft.open("wb") as file:
            for key in IDX_FILES:
                np.save(file, arrays[key])
            file.write(_seal(name, arrays))
        draft.replace(path)


def _seal(name: str, arrays: Arrays) -> bytes:
    return f"{name} {digest(*(arrays[key] for key in IDX_FILES))}".encode()
