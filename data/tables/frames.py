"""Tables whose cells have types of their own: workbooks, Parquet files and DataFrames."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..columns import fold
from ..errors import DataError, listed
from ..files import ReaderOptions, reading, unzipped_size
from ..limits import MAX_WORKBOOK_BYTES, require_memory
from .grid import SAMPLE_ROWS, Grid, Row, find_header, numbered_names, refusing_totals
from .spelling import decimal_mark


def open_workbook(path: Path, options: ReaderOptions) -> Grid:
    notes: list[str] = []
    with reading(path, "an xlsx workbook"):
        if (size := unzipped_size(path)) > MAX_WORKBOOK_BYTES:
            raise DataError(
                f"{path} unzips to {size / 1e6:,.0f} MB and the limit for a workbook is "
                f"{MAX_WORKBOOK_BYTES / 1e6:g} MB. Save it as CSV."
            )
        require_memory(4 * size, f"Reading {path}")
        rows = list(enumerate(_sheet(path, options.sheet, notes), start=1))
    names, sample = find_header(rows[:SAMPLE_ROWS], options.header, str(path), "row", notes)
    rows = rows[sample[0][0] - 1 :]
    cells = [[None if _is_blank(cell) else cell for cell in row] for _, row in rows]
    frame = pd.DataFrame(cells, index=np.array([line for line, _ in rows])).dropna(how="all")

    def chunks(_: Collection[int]) -> Iterator[pd.DataFrame]:
        return refusing_totals([frame], str(path), "row")

    decimal, has_header = options.decimal or _decimal_mark(sample), options.header is not False
    return Grid(str(path), "row", names, sample, len(frame), decimal, chunks, notes, has_header)


def open_parquet(path: Path, options: ReaderOptions) -> Grid:
    import pyarrow.parquet

    def chunks(_: Collection[int], size: int = 2**15) -> Iterator[pd.DataFrame]:
        first = 1
        streaming = {"pre_buffer": False, "buffer_size": 2**16}  # Not a row group at a time.
        with reading(path, "Parquet"), pyarrow.parquet.ParquetFile(path, **streaming) as file:
            for batch in file.iter_batches(size):
                batch.validate(full=True)
                yield _numbered(batch.to_pandas(ignore_metadata=True, split_blocks=True), first)
                first += len(batch)
        pyarrow.default_memory_pool().release_unused()

    with reading(path, "Parquet"), pyarrow.parquet.ParquetFile(path) as file:
        rows, names = file.metadata.num_rows, file.schema_arrow.names
    if not rows or not names:
        raise DataError(f"{path} has no rows of data.")
    # pandas stores a nameless index as the last columns.
    names = [name.strip() for name in names if not name.startswith("__index_level_")]
    sample = _sample(next(chunks((), SAMPLE_ROWS)))
    decimal = options.decimal or _decimal_mark(sample)
    return Grid(str(path), "row", names, sample, rows, decimal, chunks)


def open_in_memory(raw: Any, expected: Sequence[str]) -> Grid:
    """A DataFrame, a mapping of columns, or rows whose cells are in the `expected` order."""
    try:
        if isinstance(raw, Mapping):
            frame = pd.DataFrame(dict(raw))
        elif isinstance(raw, pd.DataFrame):
            frame = raw
        elif hasattr(raw, "columns"):
            frame = pd.DataFrame({name: np.asarray(raw[name]) for name in raw.columns})
        else:
            cells = raw if isinstance(raw, np.ndarray) else np.array(raw, object)
            _, width = cells.shape
            names = expected if width == len(expected) else numbered_names(width)
            frame = pd.DataFrame(cells, columns=pd.Index(names))
    except (ValueError, TypeError) as error:
        raise DataError(f"The examples are not a table of rows and columns: {error}") from error
    names = [str(name).strip() for name in frame.columns]
    frame = _numbered(frame, 1)
    sample = _sample(frame)
    decimal = _decimal_mark(sample)
    return Grid("The table", "row", names, sample, len(frame), decimal, lambda _: iter([frame]))


def _sheet(path: Path, wanted: str | None, notes: list[str]) -> list[list[Any]]:
    """The cells of the sheet asked for, or else of the largest visible one."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with CalamineWorkbook.from_path(path) as workbook:
        sheets = workbook.sheets_metadata
        if wanted:
            names = [sheet.name for sheet in sheets if fold(sheet.name) == fold(wanted)]
        else:
            names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        if not names:
            raise DataError(f"{path} has no sheet {wanted!r}, only {listed(workbook.sheet_names)}.")
        loaded = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        sheet = max(loaded, key=lambda sheet: sheet.height * sheet.width)
        if not wanted and len(workbook.sheet_names) > 1:
            notes.append(
                f"Of the sheets {listed(workbook.sheet_names)}, only {sheet.name!r}, the largest, "
                "is read. Pass --sheet for another."
            )
        return sheet.to_python(skip_empty_area=False)


def _is_blank(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.strip()


def _numbered(frame: pd.DataFrame, first: int) -> pd.DataFrame:
    frame = frame.set_axis(range(frame.shape[1]), axis="columns")
    return frame.set_axis(first + np.arange(len(frame)))


def _sample(frame: pd.DataFrame) -> list[Row]:
    return [(line, cells) for line, *cells in frame.head(SAMPLE_ROWS).itertuples(name=None)]


def _decimal_mark(sample: list[Row]) -> str | None:
    return decimal_mark(cell for _, cells in sample for cell in cells)
