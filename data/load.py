"""`load`: from a name or a path to the reader for it."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import DTypeLike

from .arrays import load_npz
from .building import Examples, Settings, build
from .columns import Table, kinds_of, name_key
from .dataset import Dataset
from .errors import DataError
from .files import Layout, checked_file, format_of
from .limits import MAX_CLASSES, require_memory
from .named import NAMES, load_named, load_tfds
from .preprocessing import REGRESSION, choose_task, fit_features

PathLike = str | os.PathLike[str]
_PREVIEW_ROWS = 2 * MAX_CLASSES
_FOR_TABLES = ("test_file", "target", "ignore", "categorical", "keep", "decimal")
_OPTIONS = {
    "CSV": (*_FOR_TABLES, "header", "encoding", "separator"),
    "xlsx": (*_FOR_TABLES, "header", "sheet"),
    "Parquet": _FOR_TABLES,
    "npz": ("test_file",),
}


def load(
    source: PathLike = "mnist-sample",
    *,
    data_dir: Annotated[PathLike | None, "A folder of original archives, for offline use."] = None,
    target: Annotated[
        str | None, "The column to predict. [default: target, label, class, y or else the last]"
    ] = None,
    task: Annotated[
        str | None, "classification or regression. [default: judged from the target]"
    ] = None,
    test_file: Annotated[PathLike | None, "Test rows, in place of a split."] = None,
    test_fraction: Annotated[float, "The share of a file held out to test."] = 0.2,
    validation: Annotated[
        float, "Share of training rows to validate on. [default: 0, or 0.1 if needed]"
    ] = 0.0,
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
    if not isinstance(source, str | os.PathLike):
        raise DataError(
            f"Expected a data set's name or a file, not {type(source).__name__}. "
            "For arrays or a DataFrame, use voptim.data.from_arrays(x, y)."
        )
    settings = Settings(task, test_fraction, validation, seed, dtype, scale, _names(keep))
    layout, source = Layout(encoding, separator, decimal, header), os.fspath(source)
    given = vars(layout) | {"target": target, "ignore": ignore, "categorical": categorical}
    given |= {"keep": keep, "sheet": sheet, "test_file": test_file}
    name = {_loosely(name): name for name in NAMES}.get(_loosely(source), source)
    if name in NAMES or name.startswith("tfds:"):
        _refuse_options(source, given, [])
        if task == REGRESSION:
            raise DataError(f"{name} is for classification, not regression.")
        folder, name = data_dir or os.environ.get("VOPTIM_DATA_DIR"), name.removeprefix("tfds:")
        load_set = load_named if name in NAMES else load_tfds
        return load_set(name, Path(folder).expanduser() if folder else None, progress, settings)
    if not Path(source).suffix and not Path(source).is_file():
        raise DataError(
            f"{source!r} is not a data set. Use {', '.join(NAMES)}, tfds:NAME, or the path of a "
            "CSV, TSV, Parquet, xlsx or npz file."
        )
    paths = [checked_file(Path(file)) for file in (source, test_file) if file is not None]
    formats = [format_of(path) for path in paths]
    if "npz" in formats and len(set(formats)) > 1:
        raise DataError(f"{source} and {test_file} must both be tables or both be npz files.")
    _refuse_options(source, given, formats)
    if "npz" in formats:
        return load_npz(paths, settings)
    return _load_table(paths, layout, sheet, target, _names(ignore), _names(categorical), settings)


def _load_table(
    paths: Sequence[Path],
    asked: Layout,
    sheet: str | None,
    target: str | None,
    ignore: Sequence[str],
    categorical: Sequence[str],
    settings: Settings,
) -> Dataset:
    """A second path is the test file."""
    from .tables import choose_columns, open_table, read_as_trained

    notes: list[str] = []
    source = open_table(paths[0], asked, sheet, notes)
    is_regression = settings.task == REGRESSION
    target, kinds = choose_columns(source, target, ignore, categorical, is_regression, notes)
    if source.rows > 4 * _PREVIEW_ROWS:
        _refuse_early(source.read(kinds, [], _PREVIEW_ROWS), target, source.rows, settings)
    table = source.read(kinds, notes)
    layout, test = replace(source.layout, columns=source.names, target=target), None
    if paths[1:]:
        rows = read_as_trained(paths[1], asked, sheet, kinds_of(table), layout, more := [])
        test = _examples(rows, target)
        notes += [f"Test data: {note}" for note in more]
    return build(paths[0].name, _examples(table, target), test, settings, notes, layout)


def _refuse_early(start: Table, target: str, rows: int, settings: Settings) -> None:
    """The start of a long table may already show that it is beyond a limit."""
    y = _examples(start, target).y
    if not y.empty.all():
        choose_task(y, settings.task)
    features = fit_features(start, np.arange(len(y.values)), settings.keep, [])
    width = sum(feature.width for feature in features)
    size = rows * (8 * len(start) + width * np.dtype(settings.dtype).itemsize)
    require_memory(size, f"A table of about {rows:,} rows and {width:,} features")


def _examples(table: Table, target: str) -> Examples:
    """Take the target out of the table."""
    y = table.pop(name_key(target))
    if y.kind.endswith("date"):
        raise DataError(f"The target {target!r} holds dates. Choose another `target`.")
    return Examples(table, y)


def _loosely(name: str) -> str:
    return re.sub("[-_]", "", name.lower())


def _names(columns: Sequence[str]) -> Sequence[str]:
    return [columns] if isinstance(columns, str) else columns


def _refuse_options(source: str, given: Mapping[str, object], formats: Sequence[str]) -> None:
    for name, value in given.items():
        if (value is False or value) and not any(name in _OPTIONS[each] for each in formats):
            raise DataError(f"`{name}` does not apply to {source}.")
