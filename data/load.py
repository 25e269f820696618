"""`load`: from a name or a path to the reader for it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from .arrays import load_npz
from .building import Settings
from .dataset import Dataset
from .errors import DataError
from .files import ReaderOptions, checked_file, is_npz
from .named import NAMES, load_named

PathLike = str | os.PathLike[str]


def load(
    source: PathLike = "mnist-sample",
    *,
    data_dir: PathLike | None = None,
    target: str | None = None,
    task: str | None = None,
    test_file: PathLike | None = None,
    test_fraction: float = 0.2,
    validation: float = 0.0,
    seed: int = 0,
    dtype: DTypeLike = np.float32,
    scale: bool = True,
    progress: bool = True,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    header: bool | None = None,
) -> Dataset:
    """Load one of `NAMES`, `tfds:NAME`, or a CSV, TSV, Parquet, xlsx or npz file.

    data_dir: a folder of original archives (default: VOPTIM_DATA_DIR), used instead of the network.
    target, task: the column to predict, and "classification" or "regression". Chosen if omitted.
    test_file, test_fraction: the test rows, for a source that has none of its own.
    validation: the share of the training rows to hold out before anything is fitted.
    scale: False leaves pixels, numbers and regression targets as they are.
    ignore, categorical: columns to leave out, and columns to take as categories, as written.
    encoding, separator, decimal, sheet, header: answers for a file that is ambiguous.

    Every choice made is told in the result's `notes`. Bad input raises `DataError`.
    """
    settings = Settings(task, test_fraction, validation, seed, dtype, scale)
    options = ReaderOptions(encoding, separator, decimal, sheet, header)
    for_tables = {"target": target, "ignore": ignore or None, "categorical": categorical or None}
    source = os.fspath(source)
    name = {_loosely(name): name for name in NAMES}.get(_loosely(source))

    if name or source.startswith("tfds:"):
        _refuse_options(source, for_tables | vars(options) | {"test-file": test_file})
        if task == "regression":
            raise DataError(f"{source} is for classification, not regression.")
        data_dir = data_dir or os.environ.get("VOPTIM_DATA_DIR")
        folder = Path(data_dir).expanduser() if data_dir else None
        if name:
            return load_named(name, folder, progress, settings)
        from .named import load_tfds

        return load_tfds(source.removeprefix("tfds:"), folder, progress, settings)

    if not Path(source).suffix:
        raise DataError(
            f"{source!r} is not a data set. Use {', '.join(NAMES)}, tfds:NAME, or the path of a "
            "CSV, TSV, Parquet, xlsx or npz file."
        )
    path = checked_file(Path(source))
    test_path = None if test_file is None else checked_file(Path(test_file))
    if test_path and is_npz(test_path) != is_npz(path):
        raise DataError(f"{path} and {test_path} must both be tables or both be npz files.")
    options.check(path, test_path or path)
    if is_npz(path):
        _refuse_options(source, for_tables)
        return load_npz(path, test_path, settings)
    from .examples import load_table

    return load_table(
        path, test_path, target, _names(ignore), _names(categorical), options, settings
    )


def _loosely(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")


def _names(columns: Sequence[str]) -> Sequence[str]:
    return [columns] if isinstance(columns, str) else columns


def _refuse_options(source: str, options: Mapping[str, object]) -> None:
    for name, value in options.items():
        if value is not None:
            raise DataError(f"--{name} does not apply to {source}.")
