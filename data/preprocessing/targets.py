"""What is predicted: the choice of task, the label mapping and the scale of values."""

from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..columns import EMPTY, UNSEEN, Column
from ..errors import DataError, counted, listed
from ..ids import why_an_id
from ..limits import MAX_CLASSES
from .features import as_array

CLASSIFICATION, REGRESSION = TASKS = ("classification", "regression")
FEW_VALUES = 20


def target_column(y: ArrayLike, name: str = "y") -> Column:
    """Labels of any type, rows of one-hot labels, or one or more values per row."""
    # NumPy would turn the NaN in a list of words into the word "nan".
    y = np.asarray(y, object if as_array(y).dtype.kind == "U" else None)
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


def choose_task(target: Column, task: str | None) -> tuple[str, str]:
    """The task, and the reason for it. Refuses a target that nothing could learn."""
    values = target.values[~target.empty]
    if not len(values):
        raise DataError(f"The target {target.name!r} is empty in every row.")
    if task == REGRESSION:
        return task, "as asked"
    if values.ndim == 2:
        if np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all():
            return CLASSIFICATION, "its rows are one-hot"
        if task == CLASSIFICATION:
            raise DataError(f"Classification needs one label per row of {target.name!r}.")
        return REGRESSION, "it has several values per row"
    if not task and not target.is_text:
        return _task_for_numbers(target, values)
    distinct, rows = len(_distinct(values)), len(values)
    if distinct > MAX_CLASSES or (rows >= 10 and distinct > 0.9 * rows):
        raise DataError(
            f"The target {target.name!r} has {distinct:,} different values in {rows:,} rows, "
            f"like an ID. Classes must repeat, and the limit is {MAX_CLASSES:,}. "
            'Choose another `target`, or `task="regression"` for a quantity.'
        )
    return CLASSIFICATION, "as asked" if task else "it holds labels"


def _task_for_numbers(target: Column, values: np.ndarray) -> tuple[str, str]:
    if (values != np.round(values)).any():
        return REGRESSION, "its numbers are not all whole"
    if why := why_an_id(target):
        raise DataError(
            f"The target {target.name!r} looks like an ID: {why}. Choose another `target`, or pass "
            '`task="regression"` if it is a quantity.'
        )
    distinct, rows, lowest = len(_distinct(values)), len(values), int(values.min())
    consecutive = int(values.max()) - lowest + 1 == distinct
    if distinct <= FEW_VALUES and 2 * distinct <= rows:
        return CLASSIFICATION, f"it holds only {distinct} different whole numbers"
    if consecutive and lowest in (0, 1) and distinct <= min(MAX_CLASSES, rows / 2):
        return CLASSIFICATION, f"it holds each whole number from {lowest} up, repeatedly"
    return REGRESSION, f"it holds {distinct:,} different numbers in {rows:,} rows"


def fit_target(
    target: Column, task: str | None, notes: list[str]
) -> tuple[str, tuple[Any, ...], np.ndarray, np.ndarray]:
    """The task and its classes, and then what `encode_target` gives."""
    task, reason = choose_task(target, task)
    notes.append(f"The task is {task} on {target.name!r}: {reason}.")
    target = target if task == REGRESSION else _as_labels(target)
    classes = () if task == REGRESSION else _classes(target, notes)
    return task, classes, *encode_target(target, classes, notes)


def _classes(labels: Column, notes: list[str]) -> tuple[Any, ...]:
    rows = np.flatnonzero(~labels.empty)
    classes, codes = labels.categories_in(rows), labels.values[rows]
    if len(classes) < 2:
        raise DataError(
            f"The target {labels.name!r} is {listed(classes)} in every row, so there is nothing to "
            "learn. Choose another `target`."
        )
    if labels.kind == "text" and (twins := set(classes) & {f"{label}." for label in classes}):
        first = labels.where(np.argmax(labels.values == labels.categories.index(min(twins))))
        raise DataError(
            f"The class {min(twins)!r} (first: {first}) differs from {min(twins)[:-1]!r} only by "
            f"a full stop. Correct it, or name {labels.name!r} in `categorical` to keep both."
        )
    notes.append(f"There are {len(classes):,} classes: {listed(classes)}.")
    if len(lone := rows[np.bincount(codes)[codes] == 1]):
        notes.append(
            f"Only one row has the class {listed(labels.categories_in(lone))} "
            f"(first: {labels.where(lone[0])}). Check the spelling."
        )
    return classes


def encode_target(
    target: Column, classes: tuple[Any, ...], notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Class indices, or with no classes a matrix of values; and the rows that have a target."""
    rows = np.flatnonzero(~target.empty)
    if len(empty := np.flatnonzero(target.empty)):
        count, first = counted(len(empty), "row"), target.where(empty[0])
        notes.append(f"Left out {count} with no {target.name!r} (first: {first}).")
    if not classes:
        if target.is_text:
            words = listed(target.categories, 3)
            raise DataError(f"Regression needs numbers, but {target.name!r} holds {words}.")
        return target.values.reshape(len(target.values), -1), rows
    labels = _as_labels(target)
    codes = labels.codes_among(classes)
    if len(unseen := np.flatnonzero(codes == UNSEEN)):
        new = labels.categories_in(unseen)
        alike = get_close_matches(str(new[0]), map(str, classes), n=1)
        advice = f"Is {new[0]!r} meant to be {alike[0]!r}? If not, add" if alike else "Add"
        raise DataError(
            f"The test data has a class that the training data lacks: {listed(new)} (first: "
            f"{labels.where(unseen[0])}). Training has {listed(classes)}. {advice} training rows "
            "for it, or take it out of the test data."
        )
    return codes.astype(np.int64), rows


def _as_labels(target: Column) -> Column:
    """The same target as indices into its sorted labels."""
    if target.is_text:
        return target
    values = target.values.argmax(axis=1) if target.values.ndim == 2 else target.values
    labels = _distinct(values[~target.empty])
    codes = np.where(target.empty, EMPTY, np.searchsorted(labels, values))
    categories = tuple(int(label) if label % 1 == 0 else float(str(label)) for label in labels)
    return replace(target, kind="exact", values=codes, categories=categories)


def _distinct(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_counts=True)[0]  # Asked for counts it sorts, which is quicker.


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
