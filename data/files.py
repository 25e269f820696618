"""Users' files: which are accepted, how to read them, and the npz reader."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from .errors import DataError
from .limits import MAX_FILE_BYTES, require_memory

_TEXT_OPTIONS = ("encoding", "separator", "decimal", "header")
OPTIONS_BY_SUFFIX = {
    ".csv": _TEXT_OPTIONS,
    ".tsv": _TEXT_OPTIONS,
    ".txt": _TEXT_OPTIONS,
    ".xlsx": ("sheet", "decimal", "header"),
    ".parquet": ("decimal",),
    ".npz": (),
}


@dataclass(frozen=True)
class ReaderOptions:
    """Answers for a file that is ambiguous. None leaves the matter to the reader."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    header: bool | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise DataError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.separator is not None and len(self.separator.encode()) != 1:
            raise DataError(f"separator must be one ASCII character, not {self.separator!r}.")

    def check(self, *paths: Path) -> None:
        """Refuse an option that none of these files would heed."""
        heeded = {name for path in paths for name in OPTIONS_BY_SUFFIX[path.suffix.lower()]}
        for name, value in vars(self).items():
            if value is not None and name not in heeded:
                raise DataError(f"--{name} does not apply to {paths[0].name}.")

    def expecting_header(self, header: bool) -> Self:
        return replace(self, header=header) if self.header is None else self


def checked_file(path: Path) -> Path:
    path = path.expanduser()
    with reading(path, "a file"):
        if not path.is_file():
            raise DataError(f"{path} is {'not a file' if path.exists() else 'not found'}.")
        size = path.stat().st_size
    if path.suffix.lower() not in OPTIONS_BY_SUFFIX:
        raise DataError(f"{path}: the name must end in one of {', '.join(OPTIONS_BY_SUFFIX)}.")
    if size == 0:
        raise DataError(f"{path} is empty.")
    if size > MAX_FILE_BYTES:
        raise DataError(f"{path} is {size / 1e9:.1f} GB; the limit is {MAX_FILE_BYTES / 1e9:g} GB.")
    return path


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Report a reader's failure as bad input. On damaged bytes, readers raise nearly anything."""
    try:
        yield
    except (DataError, ImportError):
        raise
    except Exception as error:
        raise DataError(f"{path} cannot be read as {kind}: {str(error).strip()}") from error


def unzipped_size(path: Path) -> int:
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def is_npz(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def read_npz(path: Path) -> dict[str, np.ndarray]:
    """Every array of the file, by lower-case name. Pickled objects are refused."""
    arrays = {}
    with reading(path, "an npz archive"):
        require_memory(unzipped_size(path), f"Reading {path}")
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                key = name.removesuffix(".npy").lower()
                if key in arrays:
                    raise DataError(f"{path} has two arrays named {key!r}, apart from case.")
                with archive.open(name) as member:
                    arrays[key] = np.lib.format.read_array(member, allow_pickle=False)
                    # np.load stops where the header says, which may be before the CRC check.
                    if member.read(1):
                        raise ValueError(f"{name} is longer than its header says")
    return arrays
