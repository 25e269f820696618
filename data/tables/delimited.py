"""CSV and TSV. chardet finds the encoding, CleverCSV the separator, and pandas reads the cells."""

import csv
import io
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path

import chardet
import clevercsv
import numpy as np
import pandas as pd

from ..errors import DataError, counted
from ..files import ReaderOptions, reading
from ..threads import in_threads
from .grid import SAMPLE_ROWS, Grid, Row, find_header, refusing_totals
from .spelling import NO_VALUE, could_be_number, decimal_mark, reads_two_ways

HEAD_CHARACTERS = 2**17
BLOCK_CHARACTERS = 2**22
# What Excel and Windows write. Given every encoding, chardet takes a short "café" for Hebrew.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")


@dataclass(frozen=True)
class _Block:
    first_line: int
    line_count: int
    content: bytes  # Whole rows in UTF-8, after one blank line.


@dataclass(frozen=True)
class _Layout:
    path: Path
    separator: str
    decimal: str | None
    names: list[str]

    @property
    def width(self) -> int:
        """Without the nameless columns that a separator at the end of each line makes."""
        return 1 + max(position for position, name in enumerate(self.names) if name)


def open_delimited(path: Path, options: ReaderOptions) -> Grid:
    notes: list[str] = []
    with reading(path, "CSV"):
        encoding = options.encoding or _encoding(path, notes)
        first = next(_blocks(path, encoding, 1, HEAD_CHARACTERS), None)
        head = first.content[1:].decode() if first else ""
        separator = options.separator or _separator(head)
        rows = list(islice(_rows(path, io.StringIO(head), separator), SAMPLE_ROWS))
    if not options.separator:
        _refuse_two_separators(path, separator, rows)
    names, sample = find_header(rows, options.header, str(path), "line", notes)
    decimal = options.decimal or decimal_mark(cell.strip() for _, row in sample for cell in row)
    if decimal is None and separator == ";":
        _refuse_doubtful_points(path, names, sample)
    layout = _Layout(path, separator, decimal, names)

    def chunks(as_text: Collection[int]) -> Iterator[pd.DataFrame]:
        parse = partial(_parse, layout, _worded_columns(sample).union(as_text))
        with reading(path, "CSV"):
            blocks = _blocks(path, encoding, sample[0][0], BLOCK_CHARACTERS)
            yield from refusing_totals(in_threads(parse, blocks), str(path), "line")

    estimate = path.stat().st_size * (head.count("\n") + 1) // len(head)
    has_header = options.header is not False
    return Grid(str(path), "line", names, sample, estimate, decimal, chunks, notes, has_header)


def _encoding(path: Path, notes: list[str]) -> str:
    with path.open("rb") as file:
        found = chardet.detect(file.read(HEAD_CHARACTERS), include_encodings=_ENCODINGS)["encoding"]
    if found == "Windows-1252":
        notes.append(f"{path.name} is read as {found}. Pass --encoding if its text looks wrong.")
    return found if found and found != "ascii" else "utf-8"  # Only the start was seen.


def _separator(head: str) -> str:
    lines = "\n".join(head.replace("\0", "").split("\n")[:40])
    dialect = clevercsv.Sniffer().sniff(lines, delimiters=[",", ";", "\t", "|"])
    return (dialect and dialect.delimiter) or ","


def _worded_columns(sample: list[Row]) -> set[int]:
    """pandas would take "true" for a Boolean, "NA" for a gap and "007", among numbers, for 7."""
    worded = set()
    for position, column in enumerate(zip_longest(*(cells for _, cells in sample), fillvalue="")):
        values = set(column).difference(NO_VALUE)
        if any(column) and not (values and all(map(could_be_number, values))):
            worded.add(position)
    return worded


def _refuse_two_separators(path: Path, separator: str, rows: list[Row]) -> None:
    """'mass, kg;size' above '1,5;2' is a tidy table with either separator."""
    texts = [text for _, cells in rows if (text := "".join(cells)).strip()]
    for other in {";", "\t"} - {separator}:
        if texts and all(other in text for text in texts):
            raise DataError(
                f"{path}: every line has both {separator!r} and {other!r}. Pass --separator."
            )


def _refuse_doubtful_points(path: Path, names: list[str], sample: list[Row]) -> None:
    """Semicolons come from countries where 1.234 is over a thousand."""
    for line, cells in sample:
        for name, cell in zip(names, cells, strict=False):
            if reads_two_ways(cell):
                raise DataError(
                    f"{path}, line {line}, column {name!r}: {cell!r} can be read in two ways. "
                    "Pass --decimal . or --decimal , to say which mark is the decimal one."
                )


def _blocks(path: Path, encoding: str, line: int, size: int) -> Iterator[_Block]:
    """Cut the file, from `line` on, between rows: pandas alone is either slow or twice as big."""
    with path.open(encoding=encoding, errors="surrogateescape") as file:
        deque(islice(file, line - 1), maxlen=0)
        while text := file.read(size):
            pieces = ["\n", text, file.readline()]
            quotes = (text.count('"') if '"' in text else 0) + pieces[-1].count('"')
            while quotes % 2 and (more := file.readline()):
                pieces.append(more)
                quotes += more.count('"')
            text = "".join(pieces)
            try:
                content = text.encode()
            except UnicodeEncodeError as error:
                line += text.count("\n", 1, error.start)
                raise DataError(
                    f"{path}, line {line} is not {encoding} text. Pass --encoding "
                    "(cp1252 for Excel on Windows), or save the file as CSV UTF-8."
                ) from error
            ends = np.count_nonzero(np.frombuffer(content, np.uint8, offset=1) == ord("\n"))
            yield _Block(line, int(ends) + (not text.endswith("\n")), content)
            line += int(ends)


def _parse(layout: _Layout, as_text: Collection[int], block: _Block) -> pd.DataFrame:
    columns = range(len(layout.names))
    no_value = {column: [""] if column in as_text else NO_VALUE for column in columns}
    try:
        chunk = pd.read_csv(
            io.BytesIO(block.content),
            sep=layout.separator,
            decimal=layout.decimal or ".",
            header=None,
            names=columns,
            dtype=dict.fromkeys(as_text, object),
            keep_default_na=False,
            na_values=no_value if as_text else NO_VALUE,
            skip_blank_lines=False,
            skipinitialspace=b" " in block.content,  # It slows the parser by a quarter.
            low_memory=False,
        ).iloc[1:]  # The blank line is there because pandas does not check a first row's length.
    except pd.errors.ParserError as error:
        rows = list(_block_rows(layout, block))
        _blank_lines(layout, rows)
        raise _open_quote(layout.path, rows[-1][0]) from error

    # pandas counts rows, not lines, and pads a short row without a word. Look again at those.
    lines = block.first_line + np.arange(len(chunk))
    doubtful = np.flatnonzero(pd.isna(chunk[layout.width - 1].to_numpy()))
    rows = []
    if len(chunk) != block.line_count:
        rows = list(_block_rows(layout, block))
        lines = np.array([line for line, _ in rows])
    elif len(doubtful):
        texts = block.content[1:].decode().split("\n")
        found = _rows(layout.path, [texts[row] for row in doubtful], layout.separator)
        rows = [(lines[row], cells) for row, (_, cells) in zip(doubtful, found, strict=True)]
    blank = _blank_lines(layout, rows)
    return chunk.set_axis(lines).drop(index=blank) if blank else chunk.set_axis(lines)


def _blank_lines(layout: _Layout, rows: Iterable[Row]) -> list[int]:
    """The lines of the rows that hold nothing. Any other row of the wrong length is refused."""
    blank, width = [], layout.width
    for line, cells in rows:
        if len(cells) <= len(layout.names) and not any(map(str.strip, cells)):
            blank.append(line)
        elif not width <= len(cells) <= len(layout.names):
            raise DataError(
                f"{layout.path}, line {line} has {counted(len(cells), 'cell')}, not {width}. "
                f"Look for a missing or extra {layout.separator!r} or quote."
            )
    return blank


def _block_rows(layout: _Layout, block: _Block) -> Iterator[Row]:
    lines = io.StringIO(block.content[1:].decode())
    return _rows(layout.path, lines, layout.separator, block.first_line)


def _rows(path: Path, lines: Iterable[str], separator: str, first: int = 1) -> Iterator[Row]:
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), first
    try:
        for cells in reader:
            yield line, cells
            line = first + reader.line_num
    except csv.Error as error:  # A cell of over 131,072 characters.
        raise _open_quote(path, line) from error


def _open_quote(path: Path, line: int) -> DataError:
    return DataError(f"{path}, line {line}: a quote is never closed, or a cell is far too long.")
