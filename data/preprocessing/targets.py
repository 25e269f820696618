"""What is predicted: the choice of task, the label mapping and the scale of values."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..columns import EMPTY, Column
from ..errors import DataError, listed
from ..ids import why_an_id
from ..limits import MAX_CLASSES

CLASSIFICATION, REGRESSION = TASKS = ("classification", "regression")
FEW_VALUES = 20


@dataclass(frozen=True)
class Choice:
    task: str
    reason: str


def target_column(y: ArrayLike, name: str = "y") -> Column:
    """Labels of any type, rows of one-hot labels, or one or more values per row."""
    # NumPy would turn the NaN in a list of words into the word "nan".
    y = np.asarray(y, object if np.asarray(y).dtype.kind == "U" else None)
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if y.ndim == 1 and y.dtype.kind in "OSb":
        return _from_objects(name, y.astype(str) if y.dtype.kind == "S" else y)
    if y.ndim not in (1, 2) or y.dtype.kind not in "iufb" or 0 in y.shape[1:]:
        raise DataError(
            f"{name} must hold one label, or one row of numbers, per example; "
            f"it has shape {y.shape} and type {y.dtype}."
        )
    if np.isinf(y).any():
        raise DataError(f"{name} is infinite in row {np.argwhere(np.isinf(y))[0, 0] + 1}.")
    return Column(name, "number", y)


def choose_task(target: Column, task: str | None) -> Choice:
    """Check the task asked for, or pick one. Refuses a target that nothing could learn."""
    values = target.values[~target.empty]
    if not len(values):
        raise DataError(f"The target {target.name!r} is empty in every row.")
    if task == REGRESSION:
        if target.is_text:
            raise DataError(
                f"Regression needs numbers, but the target {target.name!r} holds "
                f"{listed(target.categories, 3)}."
            )
        return Choice(task, "as asked")
    if values.ndim == 2:
        if np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all():
            return Choice(CLASSIFICATION, "its rows are one-hot")
        if task == CLASSIFICATION:
            raise DataError(f"Classification needs one label per row of {target.name!r}.")
        return Choice(REGRESSION, "it has several values per row")
    if task is None and not target.is_text and (values != np.round(values)).any():
        return Choice(REGRESSION, "it holds fractions")

    distinct, rows = len(np.unique(values, return_counts=True)[0]), len(values)
    if task is None and not target.is_text:
        return _task_for_whole_numbers(target, values, distinct)
    if distinct > MAX_CLASSES or (rows >= 10 and distinct > 0.9 * rows):
        raise DataError(
            f"The target {target.name!r} has {distinct:,} different values in {rows:,} rows, "
            f"like an ID. Classes must repeat, and the limit is {MAX_CLASSES:,}. "
            'Choose another `target`, or `task="regression"` for a quantity.'
        )
    return Choice(CLASSIFICATION, "as asked" if task else "it holds labels")


def as_labels(target: Column) -> Column:
    """The same target as indices into its sorted labels."""
    if target.is_text:
        return target
    values = target.values.argmax(axis=1) if target.values.ndim == 2 else target.values
    labels, _ = np.unique(values[~target.empty], return_counts=True)
    codes = np.where(target.empty, EMPTY, np.searchsorted(labels, values)).astype(np.int32)
    categories = tuple(int(label) if label % 1 == 0 else float(str(label)) for label in labels)
    return replace(target, kind="exact", values=codes, categories=categories)


def _task_for_whole_numbers(target: Column, values: np.ndarray, distinct: int) -> Choice:
    rows, lowest = len(values), int(values.min())
    consecutive = int(values.max()) - lowest + 1 == distinct
    if why := why_an_id(target):
        raise DataError(
            f"The target {target.name!r} looks like an ID: {why}. Choose another `target`, or pass "
            '`task="regression"` if it is a quantity.'
        )
    if distinct <= FEW_VALUES and 2 * distinct <= rows:
        return Choice(CLASSIFICATION, f"it holds only {distinct} different whole numbers")
    if consecutive and lowest in (0, 1) and distinct <= min(MAX_CLASSES, rows / 2):
        return Choice(CLASSIFICATION, f"it holds each whole number from {lowest} up, repeatedly")
    return Choice(REGRESSION, f"it holds {distinct:,} different numbers in {rows:,} rows")


def _from_objects(name: str, y: np.ndarray) -> Column:
    cells = [_label(cell) for cell in y.tolist()]
    labels = set(cells) - {None}
    if all(type(label) in (int, float) for label in labels):
        return target_column([np.nan if cell is None else cell for cell in cells], name)
    categories = tuple(sorted(labels, key=str))
    index = {label: code for code, label in enumerate(categories)}
    return Column(name, "exact", np.array([index.get(cell, EMPTY) for cell in cells]), categories)


def _label(cell: Any) -> str | int | float | None:
    """A label that JSON can hold, or None for each way of saying that there is none."""
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(cell, str):
        return cell or None
    if str(cell) in ("None", "nan", "<NA>", "NaT"):
        return None
    return cell if isinstance(cell, int | float) else str(cell)
