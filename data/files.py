"""Users' files: which are accepted, how they are laid out, and the npz reader."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .errors import DataError
from .limits import MAX_FILE_BYTES, require_memory

_FORMATS = {".xlsx": "xlsx", ".xlsm": "xlsx", ".parquet": "Parquet", ".npz": "npz"}
_NOT_READ = (".json", ".jsonl", ".ndjson", ".xml", ".html", ".arff", ".xls", ".ods", ".zip", ".npy")
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


@dataclass(frozen=True)
class Layout:
    """How a table is read, with None for what is left open. A model keeps that of its file."""

    encoding: str | None = None
    separator: str | None = None  # " " stands for any run of spaces and tabs.
    decimal: str | None = None
    header: bool | None = None
    columns: Sequence[str] = ()
    target: str = ""

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise DataError(f"`decimal` must be '.' or ',', not {self.decimal!r}.")
        if self.separator is not None and len(self.separator.encode()) != 1:
            raise DataError(f"`separator` must be one ASCII character, not {self.separator!r}.")


def format_of(path: Path) -> str:
    """Tables in text go by many names: .csv, .tsv, .txt, .data, .test, or none at all."""
    return _FORMATS.get(path.suffix.lower(), "CSV")


def checked_file(path: Path) -> Path:
    path = path.expanduser()
    with reading(path, "a file"):
        if not path.is_file():
            raise DataError(f"{path} is {'not a file' if path.exists() else 'not found'}.")
        check_size(path, path.stat().st_size)
    inner = path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path
    if inner.suffix.lower() in _NOT_READ:
        raise DataError(f"{path}: {inner.suffix} files are not read. Save the table as CSV.")
    return path


def check_size(path: Path, size: int) -> None:
    if size == 0:
        raise DataError(f"{path} is empty.")
    if size > MAX_FILE_BYTES:
        limit = MAX_FILE_BYTES / 1e9
        raise DataError(f"{path} holds {size / 1e9:.1f} GB; the limit is {limit:g} GB.")


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Report a reader's failure as bad input. On damaged bytes, readers raise nearly anything."""
    try:
        yield
    except DataError, ImportError:
        raise
    except Exception as error:
        raise DataError(f"{path} cannot be read as {kind}: {str(error).strip()}") from error


def read_npz(path: Path) -> dict[str, np.ndarray]:
    """Every array of the file, by lower-case name. Pickled objects are refused."""
    arrays = {}
    with reading(path, "an npz archive"), zipfile.ZipFile(path) as archive:
        require_memory(sum(member.file_size for member in archive.infolist()), f"Reading {path}")
        for name in archive.namelist():
            if (key := name.removesuffix(".npy").lower()) in arrays:
                raise DataError(f"{path} has two arrays named {key!r}, apart from case.")
            with archive.open(name) as member:
                arrays[key] = np.lib.format.read_array(member, allow_pickle=False)
                # np.load stops where the header says, which may be before the CRC check.
                if member.read(1):
                    raise ValueError(f"{name} is longer than its header says")
    return arrays
