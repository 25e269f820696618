"""What every reader gives, and finding the header among the other things that people type."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import pandas as pd

from ..columns import Layout, name_key
from ..errors import DataError, counted, listed
from .spelling import as_text, could_be_number, means_no_value

SAMPLE_ROWS = 200
Row = tuple[int, Sequence[Any]]  # Its line in the file, and its cells.
# Gives cells by line and position. It takes the columns to keep as text, and how many rows will do.
Reader = Callable[[Collection[int], int | None], pd.DataFrame]


@dataclass
class RawTable:
    """Cells that are not yet understood."""

    source: str
    unit: str  # What the user calls a line: "line" or "row".
    names: list[str]  # "" for a column without one.
    sample: list[Row]
    rows: int  # An estimate.
    read: Reader
    layout: Layout = field(default_factory=Layout)
    notes: list[str] = field(default_factory=list)
    semicolons: bool = False  # They come from countries where 1.234 is over a thousand.

    def place(self, line: Any, column: str | int) -> str:
        return f"{self.source}, {self.unit} {line}, column {column!r}"

    def positions(self, names: Iterable[str]) -> dict[str, int]:
        """Find columns by name, whatever the case and spacing."""
        found: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            found.setdefault(name_key(name), []).append(position)
        places = {name: found.get(name_key(name), []) for name in names}
        if missing := [name for name in places if not places[name]]:
            raise DataError(
                f"{self.source} has no column {listed(missing)}. "
                f"Its columns are {listed([name for name in self.names if name], 20)}."
            )
        for name in (name for name in places if len(places[name]) > 1):
            numbers = " and ".join(str(position + 1) for position in places[name])
            raise DataError(f"{self.source}: columns {numbers} are named {name!r}. Rename one.")
        return {name: position for name, (position,) in places.items()}


def numbered_names(width: int) -> list[str]:
    return [f"column{number}" for number in range(1, width + 1)]


def columns_of(rows: Iterable[Row]) -> list[tuple[Any, ...]]:
    return list(zip_longest(*(cells for _, cells in rows), fillvalue=""))


def filled(cells: Sequence[Any]) -> set[int]:
    return {i for i, cell in enumerate(cells) if not isinstance(cell, str) or cell.strip()}


def find_header(
    rows: Sequence[Row], header: bool | None, source: str, unit: str, notes: list[str]
) -> tuple[list[str], list[Row]]:
    """Return the column names and the data rows among the first `rows` of a file."""
    rows = [(line, cells) for line, cells in rows if filled(cells)]
    if not rows:
        raise DataError(f"{source} is empty.")
    width = max(len(cells) for _, cells in rows)

    # A title or a "Source:, …" line fills few of the columns that the table uses.
    uses = Counter(position for _, cells in rows for position in filled(cells))
    used = {position for position, count in uses.items() if count >= len(rows) / 2}

    def is_wide(positions: set[int]) -> bool:
        return (
            used <= positions or len(positions) > max(2, len(used) / 2) or used - positions == {0}
        )

    start = next((index for index, (_, cells) in enumerate(rows) if is_wide(filled(cells))), 0)
    if header is False:  # A row with gaps is data, but a shorter one above the table is not.
        start = next(i for i, (_, cells) in enumerate(rows) if i == start or len(cells) == width)
    if start:
        title = next(filter(None, map(as_text, rows[0][1])))
        notes.append(
            f"Skipped {counted(start, unit)} above {unit} {rows[start][0]}, from {title!r}."
        )
    if header is False:
        return numbered_names(width), rows[start:]
    (line, cells), *below = rows[start:]
    names = [as_text(cell) for cell in cells]
    if header is None and _looks_like_data(names, below):
        raise DataError(
            f"{source}, {unit} {line}: {listed(names, 4)} look like data, not column names. "
            "Pass `header=False` if there are no names, or `header=True` if these are the names."
        )
    if not below:
        raise DataError(f"{source} has a header ({unit} {line}) but no rows of data.")
    return names + [""] * (max(len(cells) for _, cells in below) - len(names)), below


def _looks_like_data(names: list[str], below: Sequence[Row]) -> bool:
    """Numbers head all the columns of numbers, or else most of the words come again below."""
    numbers = [name for name in names if could_be_number(name)]
    if len(numbers) > 1 and numbers == [str(i) for i in range(len(numbers))]:
        return False
    columns = dict(zip(range(len(names)), columns_of(below), strict=False))
    over_numbers = [names[i] for i, cells in columns.items() if could_be_number(cells[0])]
    if not all(could_be_number(name) or means_no_value(name) for name in over_numbers):
        return False
    repeating = {i: cells for i, cells in columns.items() if len(set(cells)) < len(cells)}
    again = [i for i, cells in repeating.items() if names[i] and names[i] in map(as_text, cells)]
    return bool(numbers) or 2 * len(again) > len(repeating)
