"""Predictions as CSV that is safe to open in a spreadsheet."""

import csv
import functools
import re
from collections.abc import Iterable, Mapping
from typing import TextIO

import numpy as np
from numpy.typing import ArrayLike

from .errors import DataError

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
# Where the list separator is a semicolon, Excel starts a new cell inside our unquoted one.
_FORMULA_AFTER_SEPARATOR = re.compile(r"([;\t\r\n])(?=[ \"]*[=+\-@])")


def write_predictions(stream: TextIO, columns: Mapping[str, ArrayLike]) -> None:
    """Write a header and a row per prediction. Text that would run as a formula gains a '."""
    arrays = [np.asarray(column) for column in columns.values()]
    if any(array.ndim != 1 or array.shape != arrays[0].shape for array in arrays):
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise DataError(f"Columns must have one axis and the same length, not shapes {shapes}.")
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_inert, columns))
    writer.writerows(zip(*map(_cells, arrays), strict=True))


def _cells(column: np.ndarray) -> Iterable[str]:
    texts = map(str, column)
    # A few labels fill many rows.
    return texts if column.dtype.kind in "iufb" else map(functools.cache(_inert), texts)


def _inert(text: str) -> str:
    text = _FORMULA_AFTER_SEPARATOR.sub(r"\1'", text)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
