"""Users' tables, read into columns. It is slow to import, so it waits until a table is read."""

from .grid import Grid
from .reading import (
    open_grid,
    positions,
    read_columns,
    read_known_columns,
    read_numbers,
    table_in_memory,
)
from .spelling import as_text

__all__ = [
    "Grid",
    "as_text",
    "open_grid",
    "positions",
    "read_columns",
    "read_known_columns",
    "read_numbers",
    "table_in_memory",
]
