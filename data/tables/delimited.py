"""Text files. chardet finds the encoding, CleverCSV the separator, and Arrow reads the cells."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import chardet
import clevercsv
import pandas as pd
import pyarrow as pa

from ..columns import Layout
from ..errors import DataError, counted
from ..files import COMPRESSIONS, ReaderOptions, check_size, reading
from .raw import SAMPLE_ROWS, RawTable, Row, columns_of, filled, find_header
from .regular import read_regular
from .spelling import NO_VALUE, could_be_number, decimal_mark

HEAD_BYTES = 2**17
_FIRST_LINES = 40  # They show the separator, and are sample enough for a very wide table.
# What Excel and Windows write. Given every encoding, chardet takes a short "café" for Hebrew.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_ALIGNED = re.compile(r"(^|\s)[\d.]+  +-?[\d.]+\s")  # Two numbers, with only spaces between.
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class _TextFile:
    path: Path
    encoding: str
    separator: str = ","  # " " stands for any run of spaces and tabs.

    def lines(self) -> Iterator[str]:
        stream = pa.input_stream(self.path, _compression(self.path))
        with io.TextIOWrapper(stream, self.encoding, errors="surrogateescape") as file:
            for number, line in enumerate(file, start=1):
                if not line.isascii() and _UNDECODED.search(line):
                    raise DataError(
                        f"{self.path}, line {number} is not {self.encoding} text. Pass `encoding` "
                        "(cp1252 for Excel on Windows), or save the file as CSV UTF-8."
                    )
                yield line.removeprefix("\ufeff")

    def rows(self, first: int = 1, strict: bool = False) -> Iterator[Row]:
        lines = islice(self.lines(), first - 1, None)
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() for line in lines)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)
        line = first
        try:
            for cells in reader:
                yield line, cells
                line = first + reader.line_num
        except csv.Error as error:
            message = "a quote is never closed or is out of place, or a cell is far too long"
            raise DataError(f"{self.path}, line {line}: {message}.") from error


def open_delimited(path: Path, options: ReaderOptions, usual: Layout) -> RawTable:
    """`usual` is how a model's own file was read. It settles what this file leaves open."""
    notes: list[str] = []
    with reading(path, "CSV"):
        head, size = _head_and_size(path)
        encoding = options.encoding or _encoding(path, head, usual, notes)
        text = "".join(islice(_TextFile(path, encoding).lines(), _FIRST_LINES))
        file = _TextFile(path, encoding, options.separator or _separator(text[: 2**17], usual))
        rows = list(islice(file.rows(), SAMPLE_ROWS if len(text) < 2**17 else _FIRST_LINES))
    if not options.separator:
        _refuse_two_separators(file, rows)
    names, sample = find_header(rows, options.header, str(path), "line", notes)
    decimal = options.decimal or decimal_mark(cell for _, cells in sample for cell in cells)
    semicolons = file.separator == ";"
    decimal = decimal or (
        usual.decimal if semicolons or file.separator == usual.separator else None
    )
    layout = Layout(options.header is not False, options.encoding, options.separator, decimal)
    estimate = size * max(head.count(b"\n"), head.count(b"\r"), 1) // len(head)
    # Where the sample leaves the mark open, a later 1.234 or 1,234 must be looked at as text.
    number = pa.int64() if semicolons and not decimal else pa.float64()
    read = partial(_read, file, names, sample, decimal or ".", number, estimate)
    return RawTable(str(path), "line", names, sample, estimate, read, layout, notes, semicolons)


def _compression(path: Path) -> str | None:
    return COMPRESSIONS.get(path.suffix.lower())


def _head_and_size(path: Path) -> tuple[bytes, int]:
    """The size of a compressed file's content is estimated from its start."""
    with pa.OSFile(str(path)) as packed, pa.input_stream(packed, _compression(path)) as file:
        start = file.read(2**26 if _compression(path) else HEAD_BYTES)
        size = packed.size() * len(start) // packed.tell()
    check_size(path, size)
    return start[:HEAD_BYTES], size


def _encoding(path: Path, head: bytes, usual: Layout, notes: list[str]) -> str:
    found = chardet.detect(head, include_encodings=_ENCODINGS)["encoding"]
    if not found:
        raise DataError(f"{path} is not text, nor named as a Parquet, xlsx or npz file.")
    if found == "Windows-1252":
        found = usual.encoding if usual.encoding and "utf" not in usual.encoding.lower() else found
        notes.append(f"{path.name} is read as {found}. Pass `encoding` if its text looks wrong.")
    return "utf-8" if found in ("ascii", "UTF-8-SIG") else found  # Only the start was seen.


def _separator(text: str, usual: Layout) -> str:
    """Spaces are also found inside cells, so they separate only where no mark does."""
    marks = [",", ";", "\t", "|", *(usual.separator or "").strip()]
    dialect = clevercsv.Sniffer().sniff(text.replace("\0", ""), delimiters=marks)
    mark = dialect and dialect.delimiter
    if mark == "\t" and _ALIGNED.search(text):
        return " "
    is_spaced = all(len(line.split()) > 1 for line in text.strip().splitlines()[-5:])
    return mark or (" " if is_spaced else ",")


def _refuse_two_separators(file: _TextFile, rows: list[Row]) -> None:
    """'mass, kg;size' above '1,5;2' is a tidy table with either separator."""
    texts = [text for _, cells in rows if (text := "".join(cells)).strip()]
    for other in {";", "\t"} - {file.separator}:
        if texts and all(other in text for text in texts):
            raise DataError(
                f"{file.path}: every line has both {file.separator!r} and {other!r}. "
                "Pass `separator`."
            )


def _read(
    file: _TextFile,
    names: list[str],
    sample: list[Row],
    decimal: str,
    number: pa.DataType,
    estimate: int,
    text: Collection[int],
    rows: int | None,
) -> pd.DataFrame:
    types = [
        number if position not in text and _are_numbers(cells, decimal) else pa.string()
        for position, cells in enumerate(columns_of(sample))
    ]
    with reading(file.path, "CSV"):
        if file.separator != " " and len(types) == len(names):
            with suppress(ValueError):  # The slower way reads such a file, or names its fault.
                return _read_regular(file, sample[0][0], types, decimal, estimate, rows)
        return _read_row_by_row(file, sample[0][0], names, rows)


def _are_numbers(cells: Collection[str], decimal: str) -> bool:
    """Whether they are numbers with nothing between the thousands."""
    values = {cell.strip() for cell in cells}.difference(NO_VALUE)
    is_bare = set("".join(values)) <= set(f"0123456789eE+-{decimal}")
    return bool(values) and is_bare and all(map(could_be_number, values))


def _read_regular(
    file: _TextFile,
    first: int,
    types: list[pa.DataType],
    decimal: str,
    estimate: int,
    rows: int | None,
) -> pd.DataFrame:
    stream = pa.input_stream(file.path, _compression(file.path))
    with io.BufferedReader(pa.transcoding_input_stream(stream, file.encoding, "utf-8")) as content:
        if any(b"\r" in content.readline().rstrip(b"\n")[:-1] for _ in range(first - 1)):
            raise ValueError("lines end in a lone carriage return")
        cells = read_regular(content, file.separator, decimal, types, estimate, rows)
    cells.index += first
    empty = cells.index.to_numpy()
    for position, kind in enumerate(types):
        column = cells.iloc[empty - first, position]
        empty = empty[column.str.strip() == "" if kind == pa.string() else column.isna()]
        if not len(empty):
            return cells
    # ",," is no row, but "NA,NA," is one.
    lines, suspects = enumerate(islice(file.lines(), empty[-1]), start=1), set(empty)
    marks = f'{file.separator}" \t\n'
    return cells.drop([n for n, line in lines if n in suspects and not line.strip(marks)])


def _read_row_by_row(
    file: _TextFile, first: int, names: list[str], rows: int | None
) -> pd.DataFrame:
    """Every cell as text. It knows each row's line, so it can name one of the wrong length."""
    width = 1 + max(filled(names))  # A separator may end each line, or only some.

    def checked(line: int, cells: list[str]) -> list[str]:
        if not width <= len(cells) <= len(names):
            raise DataError(
                f"{file.path}, line {line} has {counted(len(cells), 'cell')}, not {width}. "
                f"Look for a missing or extra {file.separator!r} or quote."
            )
        return cells + [""] * (len(names) - len(cells))

    data = (row for row in islice(file.rows(first, strict=True), rows) if "".join(row[1]).strip())
    frames = []
    while batch := dict(islice(data, 1 + 2**19 // width)):
        cells = [checked(line, list(row)) for line, row in batch.items()]
        frames.append(pd.DataFrame(cells, index=list(batch), dtype="string[pyarrow]"))
    return pd.concat(frames)
