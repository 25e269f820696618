"""Reading the wanted columns of any table into a `Table`."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..columns import Kind, Table, name_key
from ..errors import DataError, listed
from ..files import ReaderOptions
from ..limits import MAX_CLASSES, require_memory
from .frames import open_in_memory, open_parquet, open_workbook
from .grid import Grid
from .kinds import ColumnReader

_PREVIEW_ROWS = 2 * MAX_CLASSES


def open_grid(path: Path, options: ReaderOptions) -> Grid:
    if path.suffix.lower() == ".xlsx":
        return open_workbook(path, options)
    if path.suffix.lower() == ".parquet":
        return open_parquet(path, options)
    from .delimited import open_delimited

    return open_delimited(path, options)


def positions(grid: Grid, names: Iterable[str]) -> list[int]:
    """Find columns by name, whatever the case and spacing."""
    found: dict[str, list[int]] = {}
    for position, name in enumerate(grid.names):
        if name:
            found.setdefault(name_key(name), []).append(position)
    keys = {name: name_key(name) for name in names}
    if missing := [name for name, key in keys.items() if key not in found]:
        raise DataError(
            f"{grid.source} has no column {listed(missing)}. "
            f"Its columns are {listed([name for name in grid.names if name], 20)}."
        )
    for name, key in keys.items():
        if len(found[key]) > 1:
            numbers = " and ".join(str(position + 1) for position in found[key])
            raise DataError(f"{grid.source}: columns {numbers} are named {name!r}. Rename one.")
    return [found[key][0] for key in keys.values()]


def read_columns(
    grid: Grid, kinds: Mapping[str, Kind | None], preview: Callable[[Table], None] | None = None
) -> Table:
    """Read the named columns. `preview` sees the start of a long table, to refuse it early."""
    # As float64, then once more as features.
    require_memory(grid.rows * len(kinds) * (8 + 4), f"{grid.source}, of {grid.rows:,} rows,")
    readers = {
        position: ColumnReader(grid.names[position], kind, grid.decimal, grid.rows)
        for position, kind in zip(positions(grid, kinds), kinds.values(), strict=True)
    }
    as_text = positions(grid, [name for name, kind in kinds.items() if kind in ("text", "exact")])
    notes = list(grid.notes)
    if grid.decimal == ",":
        notes.append("Numbers are read with a decimal comma.")
    lines = [np.empty(0, np.uint32)]
    for chunk in grid.chunks(as_text):
        _check_nameless(grid, chunk, notes)
        for position, reader in readers.items():
            reader.add(chunk[position])
        lines.append(np.asarray(chunk.index, np.uint32))
        if preview and _PREVIEW_ROWS <= sum(map(len, lines)) < grid.rows / 2:
            preview(_finished(grid, readers.values(), np.concatenate(lines), []))
            preview = None
    return _finished(grid, readers.values(), np.concatenate(lines), notes)


def read_known_columns(path: Path, kinds: Mapping[str, Kind], options: ReaderOptions) -> Table:
    """Read columns as they were read for training. Others are passed over."""
    return read_columns(open_grid(path, options), kinds)


def read_numbers(path: Path, options: ReaderOptions, report: Callable[[str], object]) -> np.ndarray:
    """Every column in the file's order, for a model that was fitted on arrays and has no names."""
    grid = open_grid(path, options)
    table = read_columns(grid, dict.fromkeys(filter(None, grid.names), "number"))
    for note in table.notes:
        report(note)
    return np.column_stack([column.values for column in table.columns.values()])


def table_in_memory(raw: Any, kinds: Mapping[str, Kind] | None) -> Table:
    grid = open_in_memory(raw, list(kinds or ()))
    return read_columns(grid, kinds or dict.fromkeys(filter(None, grid.names)))


def _check_nameless(grid: Grid, chunk: Any, notes: list[str]) -> None:
    """A nameless column may be empty, or the row labels that pandas and R write."""
    for position in (position for position, name in enumerate(grid.names) if not name):
        if not len(cells := chunk[position].dropna()):
            continue
        if position == 0:
            note = "The first column has no name, so it is left out as row labels."
            if note not in notes:
                notes.append(note)
        else:
            raise DataError(
                f"{grid.source}, {grid.unit} {cells.index[0]}, column {position + 1}: "
                f"{str(cells.iloc[0])!r} has no column name above it. Name the column, or look "
                "for an extra separator."
            )


def _finished(
    grid: Grid, readers: Iterable[ColumnReader], lines: np.ndarray, notes: list[str]
) -> Table:
    def where(row: int) -> str:
        return f"{grid.unit} {lines[row]}"

    columns = {
        name_key(reader.name): reader.finish(lambda row: f"{grid.source}, {where(row)}", notes)
        for reader in readers
    }
    return Table(columns, len(lines), where, notes, grid.has_header)
