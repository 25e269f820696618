"""Which columns of a table are read, and as what: for training, and as a model knows them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..columns import TEXT_KINDS, Kind, Layout, Table, name_key
from ..errors import DataError, listed
from ..files import ReaderOptions, format_of
from ..limits import MAX_CLASSES, require_memory
from .kinds import read_column
from .raw import RawTable
from .spelling import as_text, as_texts
from .typed import open_in_memory, open_parquet
from .workbook import open_workbook

_PREVIEW_ROWS = 2 * MAX_CLASSES
_TARGET_NAMES = ("target", "label", "class", "y")
_CODE = re.compile(r"0\d+|\d{16,}")  # As a number it would lose its zeros or its last digits.
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


def read_training_table(
    path: Path,
    options: ReaderOptions,
    target: str | None,
    ignore: Sequence[str],
    categorical: Sequence[str],
    is_regression: bool,
    preview: Callable[[Table, int], None],
) -> Table:
    """`preview` sees the start of a long table, and its length, so as to refuse it early."""
    raw = _open(path, options, Layout())
    if len(raw.names) == 1:
        raise DataError(
            f"{path} has only one column, {raw.names[0][:60]!r}. It needs a target and a feature; "
            "in a text file, check the `separator`."
        )
    ignored, exact = _as_spelt(raw, ignore), _as_spelt(raw, categorical)
    names = [name for name in raw.names if name and name not in ignored]
    if ignored:
        raw.notes.append(f"Left out as asked: {listed(ignored)}.")
    target = _default_target(raw, names) if target is None else _as_spelt(raw, [target])[0]
    if target in ignored:
        raise DataError(f"{target!r} is the target, so it cannot be ignored.")
    position = raw.names.index(target)
    labels = (as_text(cells[position]) for _, cells in raw.sample if position < len(cells))
    if not is_regression and any(map(_CODE.fullmatch, labels)):
        exact.append(target)
    kinds: dict[str, Kind | None] = {name: "exact" if name in exact else None for name in names}
    raw.layout = replace(raw.layout, columns=raw.names, target=target)
    if raw.rows > 4 * _PREVIEW_ROWS:
        preview(_read(raw, kinds, _PREVIEW_ROWS), raw.rows)
    return _read(raw, kinds)


def read_as_trained(
    path: Path, options: ReaderOptions, kinds: Mapping[str, Kind], usual: Layout
) -> Table:
    """Read these columns as those of the `usual` file were read. Others are passed over."""
    if options.header is None:
        options = replace(options, header=usual.header)
    raw = _open(path, options, usual)
    if len(kinds) == 1 and name_key(" ".join(raw.names)) == name_key(*kinds) and len(raw.names) > 1:
        raw = _open(path, replace(options, separator=","), usual)  # One column, spaces and all.
    if not raw.layout.header and usual.columns:
        named = [name for name in usual.columns if name]
        unlabelled = [name for name in named if name != usual.target]
        wanted = [name for name in named if name in kinds]
        for names in (usual.columns, wanted, unlabelled):
            if len(names) == len(raw.names) and set(names) >= set(kinds):
                raw.names = list(names)
                if "" not in names and names != named[: len(names)]:
                    raw.notes.append(f"The columns are taken for {listed(names)} of training.")
                break
    return _read(raw, kinds)


def read_numbers(path: Path, options: ReaderOptions, report: Callable[[str], object]) -> np.ndarray:
    """Every column in the file's order, for a model that was fitted on arrays and has no names."""
    raw = _open(path, options, Layout())
    table = _read(raw, dict.fromkeys(filter(None, raw.names), "number"))
    for note in table.notes:
        report(note)
    return np.column_stack([column.values for column in table.columns.values()])


def read_in_memory(examples: Any, kinds: Mapping[str, Kind] | None) -> Table:
    raw = open_in_memory(examples, list(kinds or ()))
    return _read(raw, kinds or dict.fromkeys(filter(None, raw.names)))


def _open(path: Path, options: ReaderOptions, usual: Layout) -> RawTable:
    if format_of(path) == "workbook":
        return open_workbook(path, options)
    if format_of(path) == "parquet":
        return open_parquet(path, options.decimal)
    from .delimited import open_delimited

    return open_delimited(path, options, usual)


def _as_spelt(raw: RawTable, names: Sequence[str]) -> list[str]:
    return [raw.names[position] for position in raw.positions(names).values()]


def _default_target(raw: RawTable, names: list[str]) -> str:
    if not names:
        raise DataError(f"{raw.source} has no column left to read.")
    # Beside an "x", a "y" may be a coordinate.
    keys = {name_key(name): name for name in names}
    usual = [keys[key] for key in _TARGET_NAMES if key in keys and (key != "y" or "x" not in keys)]
    target, why = (usual[0], "by its name") if usual else (names[-1], "the last column")
    raw.notes.append(f"The target is {target!r}, {why}. Pass `target` for another.")
    return target


def _read(raw: RawTable, kinds: Mapping[str, Kind | None], rows: int | None = None) -> Table:
    # As float64, then once more as features.
    require_memory(raw.rows * len(raw.names) * (8 + 4), f"{raw.source}, of {raw.rows:,} rows,")
    positions = raw.positions(kinds)
    cells = raw.read({positions[name] for name in kinds if kinds[name] in TEXT_KINDS}, rows)
    notes = list(raw.notes)
    if raw.layout.decimal == ",":
        notes.append("Numbers are read with a decimal comma.")
    _check_nameless(raw, cells, notes)
    columns = {
        name_key(name): read_column(raw, raw.names[position], cells[position], kinds[name], notes)
        for name, position in positions.items()
    }
    lines, unit = cells.index, raw.unit
    table = Table(columns, len(cells), lambda row: f"{unit} {lines[row]}", notes, raw.layout)
    if len(table) > 2 and not rows:
        _refuse_total(raw, cells, table)
    return table


def _check_nameless(raw: RawTable, cells: pd.DataFrame, notes: list[str]) -> None:
    """A nameless column may be empty, or the row labels that pandas and R write."""
    for position in (position for position, name in enumerate(raw.names) if not name):
        column = cells[position].dropna()
        column = column.loc[column.astype(str).str.strip() != ""]
        if len(column) and position:
            raise DataError(
                f"{raw.place(column.index[0], position + 1)}: {as_text(column.iloc[0])!r} has no "
                "column name above it. Name the column, or look for an extra separator."
            )
        if len(column):
            notes.append("The first column has no name, so it is left out as row labels.")


def _refuse_total(raw: RawTable, cells: pd.DataFrame, table: Table) -> None:
    """A last row that is called a total, and that adds up or has gaps, is no example."""
    last = cells.iloc[-1].dropna().map(as_text)
    position, label = next(iter(last[last != ""].items()), (0, ""))
    if not _TOTAL.fullmatch(label) or (as_texts(cells[position].dropna()) == label).sum() > 1:
        return
    numbers = [column.values for column in table.columns.values() if column.kind == "number"]
    adds_up = any(x[-1] and np.isclose(x[-1], np.nansum(x[:-1]), rtol=0.01) for x in numbers)
    if adds_up or any(c.empty[-1] and not c.empty[:-1].any() for c in table.columns.values()):
        raise DataError(f"{raw.source}, {table.where(-1)}: remove the {label!r} row.")
