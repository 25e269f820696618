"""Users' files: which are accepted, how to read them, and the npz reader."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .errors import DataError
from .limits import MAX_FILE_BYTES, require_memory

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_FORMATS = {".xlsx": "workbook", ".xlsm": "workbook", ".parquet": "parquet", ".npz": "npz"}
_TEXT_BUT_NO_TABLE = (".json", ".jsonl", ".ndjson", ".xml", ".html", ".arff")
_OPTIONS = {
    "text": ("encoding", "separator", "decimal", "header"),
    "workbook": ("sheet", "decimal", "header"),
    "parquet": ("decimal",),
    "npz": (),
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
            raise DataError(f"`decimal` must be '.' or ',', not {self.decimal!r}.")
        if self.separator is not None and len(self.separator.encode()) != 1:
            raise DataError(f"`separator` must be one ASCII character, not {self.separator!r}.")

    def check(self, *paths: Path) -> None:
        """Refuse an option that none of these files would heed."""
        heeded = {name for path in paths for name in _OPTIONS[format_of(path)]}
        for name, value in vars(self).items():
            if value is not None and name not in heeded:
                raise DataError(f"`{name}` does not apply to {paths[0].name}.")


def format_of(path: Path) -> str:
    """Tables in text go by many names: .csv, .tsv, .txt, .data, .test, or none at all."""
    return _FORMATS.get(path.suffix.lower(), "text")


def checked_file(path: Path) -> Path:
    path = path.expanduser()
    with reading(path, "a file"):
        if not path.is_file():
            raise DataError(f"{path} is {'not a file' if path.exists() else 'not found'}.")
        check_size(path, path.stat().st_size)
    inner = path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path
    if inner.suffix.lower() in _TEXT_BUT_NO_TABLE:
        raise DataError(f"{path}: {inner.suffix} files are not read. Save the table as CSV.")
    return path


def check_size(path: Path, size: int) -> None:
    if size == 0:
        raise DataError(f"{path} is empty.")
    if size > MAX_FILE_BYTES:
        raise DataError(
            f"{path} holds {size / 1e9:.1f} GB; the limit is {MAX_FILE_BYTES / 1e9:g} GB."
        )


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
