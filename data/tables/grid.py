"""What every table reader gives, and finding the table among the other things people type."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ..errors import DataError, counted, listed
from .spelling import as_text, could_be_number, means_no_value

SAMPLE_ROWS = 200
Row = tuple[int, Sequence[Any]]  # Its line in the file, and its cells.


@dataclass
class Grid:
    """Cells not yet understood. Chunks have columns 0, 1, … and line numbers as their index."""

    source: str
    unit: str  # What the user calls a line: "line" or "row".
    names: list[str]  # "" for a column without one.
    sample: list[Row]
    rows: int  # An estimate.
    decimal: str | None
    chunks: Callable[
        [Collection[int]], Iterator[pd.DataFrame]
    ]  # Takes the columns to keep as text.
    notes: list[str] = field(default_factory=list)
    has_header: bool = True


def numbered_names(width: int) -> list[str]:
    return [f"column{number}" for number in range(1, width + 1)]


def find_header(
    rows: Sequence[Row], header: bool | None, source: str, unit: str, notes: list[str]
) -> tuple[list[str], list[Row]]:
    """Return the column names and the data rows among the first `rows` of a file."""
    rows = [(line, cells) for line, cells in rows if _filled(cells)]
    if not rows:
        raise DataError(f"{source} is empty.")
    width = max(len(cells) for _, cells in rows)
    if header is False:
        return numbered_names(width), rows

    # A title or a "Source:, …" line fills few of the columns that the table uses.
    uses = Counter(position for _, cells in rows for position in _filled(cells))
    used = {position for position, count in uses.items() if count >= len(rows) / 2}

    def is_wide(cells: Sequence[Any]) -> bool:
        filled = _filled(cells)
        return used <= filled or len(filled) > max(2, len(used) / 2) or used - filled == {0}

    start = next((index for index, (_, cells) in enumerate(rows) if is_wide(cells)), 0)
    line, cells = rows[start]
    names = [as_text(cell) for cell in cells] + [""] * (width - len(cells))
    below = rows[start + 1][1] if start + 1 < len(rows) else ()
    if header is None and _looks_like_data(names, below):
        raise DataError(
            f"{source}, {unit} {line}: {listed(names, 4)} look like data, not column names. "
            "Pass --no-header if there are no names, or --header if these are the names."
        )
    if start:
        title = next(filter(None, map(as_text, rows[0][1])))
        notes.append(
            f"The header is {unit} {line}. Skipped {counted(start, unit)} above it, from {title!r}."
        )
    if start + 1 == len(rows):
        raise DataError(f"{source} has a header ({unit} {line}) but no rows of data.")
    return names, rows[start + 1 :]


def refusing_totals(
    chunks: Iterable[pd.DataFrame], source: str, unit: str
) -> Iterator[pd.DataFrame]:
    """Pass the chunks on, then stop if the table ended in a sum, which is no example."""
    last = None
    for chunk in chunks:
        if len(chunk):
            last = chunk
            yield chunk
    if last is not None:
        position, cell = next(iter(last.iloc[-1].dropna().items()), (0, ""))
        is_total = as_text(cell).lower().rstrip(":") in ("total", "totals", "grand total", "sum")
        if is_total and list(last[position]).count(cell) == 1:
            raise DataError(f"{source}, {unit} {last.index[-1]}: remove the {cell!r} row.")


def _filled(cells: Sequence[Any]) -> set[int]:
    return {i for i, cell in enumerate(cells) if not isinstance(cell, str) or cell.strip()}


def _looks_like_data(names: list[str], below: Sequence[Any]) -> bool:
    """Whether there is a number above every number of the next row. 0, 1, 2, … are names."""
    numbers = [name for name in names if could_be_number(name)]
    if not numbers or (len(numbers) > 1 and numbers == [str(i) for i in range(len(numbers))]):
        return False
    above = [name for name, cell in zip(names, below, strict=False) if could_be_number(cell)]
    return all(could_be_number(name) or means_no_value(name) for name in above)
