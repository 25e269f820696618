"""From a table's columns to a matrix: numbers as they are, text as one-hot features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..columns import UNSEEN, Column, Kind, Table, name_key
from ..errors import DataError, counted, listed
from ..ids import hardly_repeats, why_an_id
from ..limits import MAX_CATEGORIES


@dataclass(frozen=True)
class Feature:
    """A column as it was seen in the training rows."""

    name: str
    kind: Kind
    categories: Sequence[str] = ()

    @property
    def width(self) -> int:
        return len(self.categories) or 1


def fit_features(
    table: Table, rows: np.ndarray, keep: Sequence[str], notes: list[str]
) -> tuple[Feature, ...]:
    """`keep` names columns that are not to be taken for IDs."""
    known = {*table.columns, *map(name_key, table.layout.columns)}
    if missing := [name for name in keep if name_key(name) not in known]:
        raise DataError(f"The table has no column {listed(missing)} to `keep`.")
    features, kept = [], set(map(name_key, keep))
    for key, column in table.columns.items():
        filled = np.count_nonzero(~column.empty[rows]) if column.empty.any() else len(rows)
        categories = column.categories_in(rows) if column.is_text else ()
        if not filled:
            notes.append(f"Column {column.name!r} is left out: it is empty in every training row.")
        elif key not in kept and (why := _why_an_id(table, column, categories, int(filled))):
            notes.append(f"Column {column.name!r} is left out: {why}. Pass `keep` to use it.")
        elif len(categories) > MAX_CATEGORIES:
            raise DataError(
                f"Column {column.name!r} has {len(categories):,} different texts and the limit "
                f"is {MAX_CATEGORIES:,}. Leave it out with `ignore`."
            )
        else:
            features.append(Feature(column.name, column.kind, categories))
            if categories:
                notes.append(f"Column {column.name!r} is one-hot: {listed(categories, 5)}.")
            elif column.kind != "number":
                notes.append(
                    f"Column {column.name!r} holds {column.kind}s, used as a count of days."
                )
    return tuple(features)


def _why_an_id(table: Table, column: Column, categories: Sequence[str], rows: int) -> str | None:
    if column.kind == "text" and hardly_repeats(len(categories), rows):
        return f"its text hardly repeats, like an ID ({listed(categories, 2)})"
    return why_an_id(column) if len(table.columns) > 1 else None  # A lone x may be 1, 2, 3, …


class FeatureMatrix:
    """A table seen as a float64 matrix. Rows are made when asked for."""

    def __init__(self, table: Table, features: Sequence[Feature], notes: list[str]) -> None:
        self.shape = (len(table), sum(feature.width for feature in features))
        self._columns = [(feature, _cells(table, feature, notes)) for feature in features]
        self.one_hot = np.repeat(
            [bool(feature.categories) for feature in features],
            [feature.width for feature in features],
        )

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        block = np.empty((self.shape[1], len(rows)))
        start = 0
        for feature, cells in self._columns:
            if feature.categories:
                codes = np.arange(feature.width)[:, None]
                block[start : start + feature.width] = cells[rows] == codes
            else:
                cells.take(rows, out=block[start], mode="clip")  # "raise" would copy twice.
            start += feature.width
        return block.T


def _cells(table: Table, feature: Feature, notes: list[str]) -> np.ndarray:
    """A feature's numbers or category codes, with a note on any that had to be made up."""
    column = table.columns[name_key(feature.name)]
    if len(empty := np.flatnonzero(column.empty)):
        notes.append(
            f"Column {column.name!r} has {counted(len(empty), 'empty cell')} (first: "
            f"{table.where(empty[0])}), "
            + ("given no category." if column.is_text else "filled with the training mean.")
        )
    if not column.is_text:
        return column.values
    codes = column.codes_among(feature.categories)
    if len(unseen := np.flatnonzero(codes == UNSEEN)):
        notes.append(
            f"Column {column.name!r} has text that no training row has, given no category: "
            f"{listed(column.categories_in(unseen), 5)} (first: {table.where(unseen[0])})."
        )
    return codes
