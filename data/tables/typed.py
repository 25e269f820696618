"""Tables that have names and types of their own: Parquet files and DataFrames."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..columns import Layout
from ..errors import DataError
from ..files import reading
from .raw import SAMPLE_ROWS, RawTable, Reader, numbered_names
from .spelling import decimal_mark


def open_parquet(path: Path, decimal: str | None) -> RawTable:
    import pyarrow.parquet

    with reading(path, "Parquet"), pyarrow.parquet.ParquetFile(path) as file:
        length, schema = file.metadata.num_rows, file.schema_arrow
    # pandas stores its index last. A named one belongs first, as in a CSV.
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    names = [name for name in schema.names if not name.startswith("__index_level_")]
    names.sort(key=lambda name: name not in index)
    if not length or not names:
        raise DataError(f"{path} has no rows of data.")

    def read(_: object, rows: int | None) -> pd.DataFrame:
        with reading(path, "Parquet"), pyarrow.parquet.ParquetFile(path, pre_buffer=False) as file:
            table = next(file.iter_batches(rows, columns=names)) if rows else file.read(names)
            table.validate(full=True)
            frame = table.to_pandas(ignore_metadata=True, split_blocks=True, self_destruct=True)
            return _numbered(frame)

    return _raw_table(str(path), names, length, read, decimal)


def open_in_memory(raw: Any, expected: Sequence[str]) -> RawTable:
    """A DataFrame, a mapping of columns, or rows whose cells are in the `expected` order."""
    try:
        if isinstance(raw, Mapping | pd.DataFrame):
            frame = pd.DataFrame(dict(raw)) if isinstance(raw, Mapping) else raw
        elif hasattr(raw, "columns"):
            frame = pd.DataFrame({name: np.asarray(raw[name]) for name in raw.columns})
        else:
            cells = raw if isinstance(raw, np.ndarray) else np.array(raw, object)
            _, width = cells.shape
            names = expected if width == len(expected) else numbered_names(width)
            frame = pd.DataFrame(cells, columns=pd.Index(names))
    except (ValueError, TypeError) as error:
        raise DataError(f"The examples are not a table of rows and columns: {error}") from error
    numbered = _numbered(frame)
    return _raw_table("The table", list(frame.columns), len(frame), lambda *_: numbered, None)


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(range(frame.shape[1]), axis=1).set_axis(range(1, len(frame) + 1))


def _raw_table(
    source: str, names: Sequence[Any], rows: int, read: Reader, decimal: str | None
) -> RawTable:
    start = read((), SAMPLE_ROWS).head(SAMPLE_ROWS)
    sample = [(line, cells) for line, *cells in start.itertuples(name=None)]
    layout = Layout(decimal=decimal or decimal_mark(cell for _, cells in sample for cell in cells))
    names = [str(name).strip() for name in names]
    return RawTable(source, "row", names, list(sample), rows, read, layout)
