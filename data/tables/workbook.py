"""Excel workbooks, through calamine."""

import re
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd

from ..columns import Layout, fold
from ..errors import DataError, listed
from ..files import ReaderOptions, reading, unzipped_size
from ..limits import MAX_WORKBOOK_BYTES, require_memory
from .raw import SAMPLE_ROWS, RawTable, filled, find_header
from .spelling import decimal_mark

_HOLDS_A_VALUE = rb'"[^>/]*>\s*<[^/]'


def open_workbook(path: Path, options: ReaderOptions) -> RawTable:
    notes: list[str] = []
    with reading(path, "an xlsx workbook"):
        _check_size(path)
        sheet = _sheet(path, options.sheet, notes)
    rows = [(line, cells) for line, cells in enumerate(sheet, start=1) if filled(cells)]
    names, sample = find_header(rows[:SAMPLE_ROWS], options.header, str(path), "row", notes)
    data = {
        line: [None if isinstance(cell, str) and not cell.strip() else cell for cell in cells]
        for line, cells in rows
        if line >= sample[0][0]
    }
    frame = pd.DataFrame(list(data.values()), index=list(data))
    decimal = options.decimal or decimal_mark(cell for _, cells in sample for cell in cells)
    layout = Layout(options.header is not False, decimal=decimal)
    return RawTable(str(path), "row", names, sample, len(frame), lambda *_: frame, layout, notes)


def _check_size(path: Path) -> None:
    """calamine holds every cell up to a sheet's far corner, however few of them are filled."""
    if (size := unzipped_size(path)) > MAX_WORKBOOK_BYTES:
        raise DataError(
            f"{path} unzips to {size / 1e6:,.0f} MB and the limit for a workbook is "
            f"{MAX_WORKBOOK_BYTES / 1e6:g} MB. Save it as CSV."
        )
    require_memory(4 * size, f"Reading {path}")
    with zipfile.ZipFile(path) as archive:
        for xml in (archive.read(name) for name in archive.namelist() if "worksheets/" in name):
            if last := re.match(rb'(?s).* r="[A-Z]+(\d+)' + _HOLDS_A_VALUE, xml):
                columns = set(re.findall(rb' r="([A-Z]+)\d+' + _HOLDS_A_VALUE, xml))
                column = max(columns, key=lambda letters: (len(letters), letters)).decode()
                width = sum((ord(c) - ord("@")) * 26**i for i, c in enumerate(reversed(column)))
                if width * int(last[1]) > 2 * 10**6 + len(xml):
                    raise DataError(
                        f"{path} has a sheet that is nearly empty, yet reaches column {column} and "
                        f"row {int(last[1]):,}. Delete the stray cells there, or save it as CSV."
                    )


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
                "is read. Pass `sheet` for another."
            )
        return sheet.to_python(skip_empty_area=False)
