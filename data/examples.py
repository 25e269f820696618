"""Data sets from tables: which column is the target, and which are the features."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .building import Examples, Settings, build
from .columns import Kind, Table, name_key
from .dataset import Dataset
from .errors import DataError, listed
from .files import ReaderOptions
from .limits import require_memory
from .preprocessing import REGRESSION, choose_task, fit_features
from .tables import Grid, as_text, open_grid, positions, read_columns, read_known_columns

_TARGET_NAMES = ("target", "label", "class", "y")
_CODE = re.compile(r"0\d+|\d{16,}")  # As a number it would lose its zeros or its last digits.


def load_table(
    path: Path,
    test_file: Path | None,
    target: str | None,
    ignore: Sequence[str],
    categorical: Sequence[str],
    options: ReaderOptions,
    settings: Settings,
) -> Dataset:
    grid = open_grid(path, options)
    if len(grid.names) == 1:
        raise DataError(
            f"{path} has only one column, {grid.names[0][:60]!r}. It needs a target and a feature; "
            "in a text file, check the --separator."
        )
    ignored, exact = _spelt(grid, ignore), _spelt(grid, categorical)
    names = [name for name in grid.names if name and name not in ignored]
    if ignored:
        grid.notes.append(f"Left out as asked: {listed(ignored)}.")
    target = _default_target(grid, names) if target is None else _spelt(grid, [target])[0]
    if target in ignored:
        raise DataError(f"{target!r} is the target, so it cannot be ignored.")
    kinds: dict[str, Kind | None] = {name: "exact" if name in exact else None for name in names}
    if settings.task != REGRESSION and _holds_codes(grid, target):
        kinds[target] = "exact"

    def refuse_early(start: Table) -> None:
        y = _examples(start, target).y
        if not y.empty.all():
            choose_task(y, settings.task)
        width = sum(feature.width for feature in fit_features(start, np.arange(len(start)), []))
        size = grid.rows * (8 * len(names) + width * np.dtype(settings.dtype).itemsize)
        require_memory(size, f"{path}, as about {grid.rows:,} rows of {width:,} features,")

    table = read_columns(grid, kinds, refuse_early)
    known = table.kinds
    train, test, notes = _examples(table, target), None, table.notes
    if test_file:
        table = read_known_columns(test_file, known, options.expecting_header(table.has_header))
        test = _examples(table, target)
        notes += [f"Test data: {note}" for note in table.notes]
    return build(path.name, train, test, settings, notes)


def _spelt(grid: Grid, names: Sequence[str]) -> list[str]:
    """The same names, as the file spells them."""
    return [grid.names[position] for position in positions(grid, names)]


def _default_target(grid: Grid, names: list[str]) -> str:
    if not names:
        raise DataError(f"{grid.source} has no column left to read.")
    # Beside an "x", a "y" may be a coordinate.
    keys = {name_key(name): name for name in names}
    usual = [keys[key] for key in _TARGET_NAMES if key in keys and (key != "y" or "x" not in keys)]
    target, why = (usual[0], "by its name") if usual else (names[-1], "the last column")
    grid.notes.append(f"The target is {target!r}, {why}. Pass --target for another.")
    return target


def _holds_codes(grid: Grid, name: str) -> bool:
    (position,) = positions(grid, [name])
    cells = (cells[position] for _, cells in grid.sample if position < len(cells))
    return any(_CODE.fullmatch(as_text(cell)) for cell in cells)


def _examples(table: Table, target: str) -> Examples:
    """Take the target out of the table."""
    y = table.columns.pop(name_key(target))
    if y.kind == "date":
        raise DataError(f"The target {target!r} holds dates. Choose another --target.")
    return Examples(table, y)
