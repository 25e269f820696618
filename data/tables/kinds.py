"""From one column's cells to numbers, dates or categories."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from ..columns import EMPTY, Column, Kind, fold
from ..errors import DataError, listed
from .spelling import (
    as_days,
    as_number,
    as_text,
    could_be_number,
    is_nearly_number,
    means_no_value,
)

_FEW_CATEGORIES = 12  # Up to here, "1st", "2nd" or "18-25", "26-35" pass for categories.
_CELLS_TO_JUDGE_BY = 2_000


class ColumnReader:
    """Gathers a column chunk by chunk. With no `kind`, most of its cells decide."""

    def __init__(self, name: str, kind: Kind | None, decimal: str | None, rows: int) -> None:
        self.name, self._decimal = name, decimal
        self._kind: Kind | None = kind
        # One array for the whole column: joining pieces would need the memory twice.
        self._numbers = np.empty(rows + rows // 50)
        self._rows = 0
        self._others: list[tuple[int, np.ndarray, np.ndarray]] = []  # Start, codes, their cells.

    def add(self, cells: Any) -> None:
        start, self._rows = self._rows, self._rows + len(cells)
        if self._rows > len(self._numbers):
            self._numbers = np.concatenate([self._numbers[:start], np.empty(self._rows)])
        if cells.dtype.kind in "iuf" and self._kind not in ("text", "exact"):
            self._numbers[start : self._rows] = cells.to_numpy(np.float64, na_value=np.nan)
            return
        try:
            codes, distinct = pd.factorize(cells)
        except (TypeError, NotImplementedError) as error:
            raise DataError(
                f"Column {self.name!r} holds lists or records. Leave it out with --ignore."
            ) from error
        self._numbers[start : self._rows] = np.nan
        self._others.append((start, codes.astype(np.int32), np.asarray(distinct, object)))

    def finish(self, where: Callable[[int], str], notes: list[str]) -> Column:
        """`where` words a row's place for a message."""
        numbers = self._numbers[: self._rows]
        kind: Kind = self._kind or "number"
        if self._others or kind != "number":
            codes, cells = self._distinct_cells()
            counts = np.bincount(codes + 1, minlength=len(cells) + 1)[1:]
            kind = self._kind or self._choose_kind(cells, counts, codes, where)
            if kind in ("text", "exact"):
                return self._as_categories(kind, cells, counts, codes, notes)
            values = [self._as_value(cell, kind) for cell in cells]
            if None in values:
                code = values.index(None)
                self._refuse(cells[code], kind, where(int((codes == code).argmax())))
            numbers = np.array([*values, np.nan])[codes]
        if (infinite := np.isinf(numbers)).any():
            place = where(int(infinite.argmax()))
            raise DataError(f"{place}, column {self.name!r}: the number is infinite.")
        return Column(self.name, kind, numbers)

    def _distinct_cells(self) -> tuple[np.ndarray, np.ndarray]:
        """A code for each row (EMPTY for none), and the cells that the codes stand for."""
        codes, numbers = pd.factorize(self._numbers[: self._rows])
        pieces, known = [np.asarray(numbers, object)], len(numbers)
        for start, part, cells in self._others:
            codes[start : start + len(part)] = np.where(part == EMPTY, EMPTY, part + known)
            pieces.append(cells)
            known += len(cells)
        merged, cells = pd.factorize(np.concatenate(pieces))
        return np.append(merged, EMPTY)[codes], np.asarray(cells, object)

    def _choose_kind(
        self, cells: np.ndarray, counts: np.ndarray, codes: np.ndarray, where: Callable[[int], str]
    ) -> Kind:
        spread = range(0, len(cells), 1 + len(cells) // _CELLS_TO_JUDGE_BY)
        judged = [code for code in spread if not means_no_value(cells[code])]
        half = counts[judged].sum() / 2
        if counts[[code for code in judged if could_be_number(cells[code])]].sum() >= half:
            return "number"
        if counts[[code for code in judged if as_days(cells[code]) is not None]].sum() >= half:
            return "date"
        nearly = [code for code in judged if is_nearly_number(cells[code])]
        if len(nearly) > max(_FEW_CATEGORIES, len(judged) / 2):
            code = next((c for c in nearly if not could_be_number(cells[c])), nearly[0])
            raise DataError(
                f"{where(int((codes == code).argmax()))}, column {self.name!r}: {cells[code]!r} "
                "looks like an amount or a date. Write plain numbers, or dates as 2024-01-31, or "
                "name the column in --ignore or --categorical."
            )
        return "text"

    def _as_value(self, cell: Any, kind: Kind) -> float | None:
        if means_no_value(cell):
            return np.nan
        return as_days(cell) if kind == "date" else as_number(cell, self._decimal)

    def _refuse(self, cell: Any, kind: Kind, place: str) -> NoReturn:
        start = f"{place}, column {self.name!r}: {as_text(cell)!r}"
        if kind == "number" and could_be_number(cell):
            problem = (
                f"does not fit the decimal mark {self._decimal!r}."
                if self._decimal
                else "is unclear without the decimal mark."
            )
            advice = "Pass --decimal . or --decimal , or correct it"
        else:
            problem = f"is not a {'date like 2024-01-31' if kind == 'date' else 'number'}."
            advice = "Correct or empty the cell"
        if not self._kind:
            advice += ", or name the column in --ignore or --categorical"
        raise DataError(f"{start} {problem} {advice}.")

    def _as_categories(
        self, kind: Kind, cells: np.ndarray, counts: np.ndarray, codes: np.ndarray, notes: list[str]
    ) -> Column:
        texts = [unicodedata.normalize("NFC", as_text(cell)) for cell in cells]
        keys = texts if kind == "exact" else [fold(text) for text in texts]
        names = dict(zip(keys, texts, strict=True))
        if len(names) < len(keys):
            names |= self._commonest_spellings(keys, texts, counts.tolist(), notes)
        index = {key: code for code, key in enumerate(sorted(filter(None, names)))}
        recoded = np.array([*(index.get(key, EMPTY) for key in keys), EMPTY], np.int32)
        return Column(self.name, kind, recoded[codes], tuple(names[key] for key in index))

    def _commonest_spellings(
        self, keys: Sequence[str], texts: Sequence[str], counts: Sequence[int], notes: list[str]
    ) -> dict[str, str]:
        spellings: dict[str, Counter[str]] = defaultdict(Counter)
        for key, text, count in zip(keys, texts, counts, strict=True):
            spellings[key][text] += count
        if merged := [" = ".join(sorted(seen)) for seen in spellings.values() if len(seen) > 1]:
            notes.append(
                f"In column {self.name!r}, case and spacing are ignored: {listed(merged, 3)}. "
                "Pass --categorical to keep them apart."
            )
        return {key: max(sorted(seen), key=seen.__getitem__) for key, seen in spellings.items()}
