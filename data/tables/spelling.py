"""How people write numbers, dates and "no value" in a cell."""

import datetime as dt
import numbers
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

# In a column of numbers or dates only: "NA" is also Namibia.
NO_VALUE = (
    *("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "?"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
_NO_VALUE = {text.lower() for text in NO_VALUE}
_TO_ASCII = str.maketrans("−－．，’\u00a0\u202f\u2009", "--.,'   ")
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)([{mark}]\d*)?"
        r"([eE][+-]?\d+)?|[+-]?(?i:inf|infinity)"
    )
    for mark, group in (".,", ",.")
}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
# $5, (5), 5%, 5 kg, 12:30, 31/01/2024, 31 Jan 2024, Jan 31, 2024
_NEARLY_NUMBER = re.compile(
    r"\W{0,3}\d[\d\W]*\D{0,5}"
    r"|(\d\d?\W)?(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\W[\d\W]+"
)


def means_no_value(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip().lower() in _NO_VALUE


def as_number(cell: Any, decimal: str | None) -> float | None:
    """With no decimal mark known, a point is one, and a comma could be anything."""
    if not isinstance(cell, str):
        is_number = isinstance(cell, numbers.Real | Decimal) and not isinstance(cell, bool)
        return float(cell) if is_number else None
    text, mark = cell.strip().translate(_TO_ASCII), decimal or "."
    if not _NUMBER[mark].fullmatch(text) or (decimal is None and "," in text):
        return None
    return float(re.sub("[, ']" if mark == "." else "[. ']", "", text).replace(",", "."))


def could_be_number(cell: Any) -> bool:
    return as_number(cell, ".") is not None or as_number(cell, ",") is not None


def reads_two_ways(cell: Any) -> bool:
    """1.234 and 1,234 are each a little over one, or over a thousand."""
    point, comma = as_number(cell, "."), as_number(cell, ",")
    return None not in (point, comma) and point != comma


def decimal_mark(cells: Iterable[Any]) -> str | None:
    """The mark that these cells prove, as 12,5 proves a comma, if they prove just one."""
    proven = set()
    for cell in cells:
        if isinstance(cell, str):
            marks = [mark for mark in ".," if _NUMBER[mark].fullmatch(cell.translate(_TO_ASCII))]
            # 10.100.100.200 is more likely an address than a sign of decimal commas.
            if marks == ["."] or (marks == [","] and "," in cell):
                proven.add(marks[0])
    return proven.pop() if len(proven) == 1 else None


def as_days(cell: Any) -> float | None:
    """Days since 1970 for a date, or for text in ISO 8601. A time with no zone counts as UTC."""
    if isinstance(cell, dt.date):
        cell = cell.isoformat()
    if not isinstance(cell, str) or not _ISO_DATE.match(cell.strip()):
        return None
    try:
        moment = dt.datetime.fromisoformat(cell.strip())
    except ValueError:
        return None
    return (moment.replace(tzinfo=moment.tzinfo or dt.UTC) - _EPOCH) / dt.timedelta(days=1)


def is_nearly_number(cell: Any) -> bool:
    """An amount with a unit, or a date or time in a form that may be read in several ways."""
    return bool(_NEARLY_NUMBER.fullmatch(as_text(cell)))


def as_text(cell: Any) -> str:
    """Spreadsheets hold 7 as 7.0."""
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace").strip()
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
