"""The signs that a column names its rows, and says nothing about them."""

import re

import numpy as np

from .columns import Column

# id, customer_id, Order ID, PassengerId, userID, id_client; but not paid, Valid or COVID.
_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|index|idx|row[\W_]?(names?|number)?|unnamed: 0)"
    r"|.*[a-z]I[dD]"
)


def named_as_id(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def hardly_repeats(distinct: int, rows: int) -> bool:
    """Whether so many rows have a value of their own that little could be learnt from it."""
    return rows >= 10 and (distinct > 0.9 * rows or distinct > max(100, rows / 2))


def counts_rows(values: np.ndarray) -> bool:
    """A short run that starts elsewhere than at 0 or 1 may well be years or ages."""
    if len(values) < 10 or (values[0] not in (0, 1) and len(values) < 100):
        return False
    return bool(values[-1] - values[0] == len(values) - 1 and (np.diff(values) == 1).all())


def why_an_id(column: Column) -> str | None:
    """For a column of numbers. Whole numbers that merely all differ are data."""
    if column.kind != "number" or column.values.ndim > 1:
        return None
    if counts_rows(column.values):
        return "it only counts the rows"
    if named_as_id(column.name):
        values = column.values[~column.empty]
        if (values % 1 == 0).all() and hardly_repeats(len(np.unique(values)), len(values)):
            return "it is named as an ID and its numbers hardly repeat"
    return None
