"""`load`: from a name or a path to the reader for it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import DTypeLike

from .arrays import load_npz
from .building import Examples, Settings, build
from .columns import Table, name_key
from .dataset import Dataset
from .errors import DataError
from .files import ReaderOptions, checked_file, format_of
from .limits import require_memory
from .named import NAMES, load_named, load_tfds
from .preprocessing import REGRESSION, choose_task, fit_features

PathLike = str | os.PathLike[str]


def load(
    source: PathLike = "mnist-sample",
    *,
    data_dir: Annotated[PathLike | None, "A folder of original archives, for offline use."] = None,
    target: Annotated[str | None, "The column to predict. [by its name, or the last]"] = None,
    task: Annotated[str | None, "classification or regression. [by the target]"] = None,
    test_file: Annotated[PathLike | None, "Test rows, in place of a split."] = None,
    test_fraction: Annotated[float, "The share of a file held out to test."] = 0.2,
    validation: Annotated[float, "The share of the training rows held out to validate."] = 0.0,
    seed: int = 0,
    dtype: Annotated[DTypeLike, "float32 or float64."] = np.float32,
    scale: bool = True,
    progress: bool = True,
    ignore: Annotated[Sequence[str], "A column to leave out."] = (),
    categorical: Annotated[Sequence[str], "A column to take as categories, as written."] = (),
    keep: Annotated[Sequence[str], "A column to learn from although it looks like an ID."] = (),
    encoding: Annotated[str | None, "A table's encoding, if it is not Unicode."] = None,
    separator: Annotated[str | None, "A table's separator, if it is ambiguous."] = None,
    decimal: Annotated[str | None, "A table's decimal mark, if it is ambiguous."] = None,
    sheet: Annotated[str | None, "The sheet of a workbook."] = None,
    header: Annotated[bool | None, "Whether a table has a header, if that is unclear."] = None,
) -> Dataset:
    """Load one of `NAMES`, `tfds:NAME`, or a text table, Parquet, xlsx or npz file.

    `scale=False` leaves pixels, numbers and regression targets as they are. Every choice made is
    told in the result's `notes`. Bad input raises `DataError`.
    """
    settings = Settings(task, test_fraction, validation, seed, dtype, scale, _names(keep))
    options = ReaderOptions(encoding, separator, decimal, sheet, header)
    columns = {"target": target, "ignore": ignore, "categorical": categorical, "keep": keep}
    source = os.fspath(source)
    if name := _name_of_set(source):
        _refuse_options(source, columns | vars(options) | {"test_file": test_file})
        return _load_set(name, data_dir or os.environ.get("VOPTIM_DATA_DIR"), progress, settings)
    path, test_path = _files(source, test_file, options)
    if format_of(path) == "npz":
        _refuse_options(source, columns)
        return load_npz(path, test_path, settings)
    return _load_table(path, test_path, options, target, ignore, categorical, settings)


def _name_of_set(source: str) -> str | None:
    def loosely(name: str) -> str:
        return name.lower().replace("-", "").replace("_", "")

    known = (name for name in NAMES if loosely(name) == loosely(source))
    return source if source.startswith("tfds:") else next(known, None)


def _load_set(name: str, data_dir: PathLike | None, progress: bool, settings: Settings) -> Dataset:
    if settings.task == REGRESSION:
        raise DataError(f"{name} is for classification, not regression.")
    folder = Path(data_dir).expanduser() if data_dir else None
    name = name.removeprefix("tfds:")
    return (load_named if name in NAMES else load_tfds)(name, folder, progress, settings)


def _files(
    source: str, test_file: PathLike | None, options: ReaderOptions
) -> tuple[Path, Path | None]:
    if not Path(source).suffix and not Path(source).is_file():
        raise DataError(
            f"{source!r} is not a data set. Use {', '.join(NAMES)}, tfds:NAME, or the path of a "
            "CSV, TSV, Parquet, xlsx or npz file."
        )
    path = checked_file(Path(source))
    test_path = None if test_file is None else checked_file(Path(test_file))
    if test_path and (format_of(test_path) == "npz") != (format_of(path) == "npz"):
        raise DataError(f"{path} and {test_path} must both be tables or both be npz files.")
    options.check(path, test_path or path)
    return path, test_path


def _load_table(
    path: Path,
    test_path: Path | None,
    options: ReaderOptions,
    target: str | None,
    ignore: Sequence[str],
    categorical: Sequence[str],
    settings: Settings,
) -> Dataset:
    from .tables import read_as_trained, read_training_table

    def refuse_early(start: Table, rows: int) -> None:
        y = _examples(start, start.layout.target).y
        if not y.empty.all():
            choose_task(y, settings.task)
        features = fit_features(start, np.arange(len(start)), settings.keep, [])
        width = sum(feature.width for feature in features)
        size = rows * (8 * len(start.columns) + width * np.dtype(settings.dtype).itemsize)
        require_memory(size, f"{path}, as about {rows:,} rows of {width:,} features,")

    is_regression = settings.task == REGRESSION
    table = read_training_table(
        path, options, target, _names(ignore), _names(categorical), is_regression, refuse_early
    )
    layout, kinds, notes = table.layout, table.kinds, table.notes
    train, test = _examples(table, layout.target), None
    if test_path:
        table = read_as_trained(test_path, options, kinds, layout)
        test = _examples(table, layout.target)
        notes += [f"Test data: {note}" for note in table.notes]
    del table  # So that `build` can free it.
    return build(path.name, train, test, settings, notes)


def _examples(table: Table, target: str) -> Examples:
    """Take the target out of the table."""
    y = table.columns.pop(name_key(target))
    if y.kind.endswith("date"):
        raise DataError(f"The target {target!r} holds dates. Choose another `target`.")
    return Examples(table, y)


def _names(columns: Sequence[str]) -> Sequence[str]:
    return [columns] if isinstance(columns, str) else columns


def _refuse_options(source: str, options: Mapping[str, object]) -> None:
    for name, value in options.items():
        if value is False or value:
            raise DataError(f"`{name}` does not apply to {source}.")
