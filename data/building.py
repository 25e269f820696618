"""The one route from raw examples to a Dataset: choose the task, split, fit, transform."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .columns import UNSEEN, Column, Layout, Table, by_position
from .dataset import Dataset
from .errors import DataError, counted, listed
from .preprocessing import (
    CLASSIFICATION,
    TASKS,
    Feature,
    FeatureMatrix,
    Matrix,
    Preprocessing,
    Scaler,
    as_labels,
    as_matrix,
    choose_task,
    fit_features,
    float_type,
)
from .splits import check_fraction, split_indices


@dataclass(frozen=True)
class Settings:
    task: str | None
    test_fraction: float
    validation: float
    seed: int
    dtype: DTypeLike
    scale: bool
    keep: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.task not in (None, *TASKS):
            raise DataError(f"`task` must be {' or '.join(TASKS)}, not {self.task!r}.")
        if not isinstance(self.seed, int | np.integer) or self.seed < 0:
            raise DataError(f"`seed` must be a whole number, 0 or more, not {self.seed!r}.")
        check_fraction("test_fraction", self.test_fraction)
        check_fraction("validation", self.validation)
        float_type(self.dtype)


@dataclass
class Examples:
    x: np.ndarray | Table
    y: Column

    def __post_init__(self) -> None:
        if len(self.x) != len(self.y.values):
            raise DataError(
                f"There are {len(self.x):,} examples but {len(self.y.values):,} rows of "
                f"{self.y.name}."
            )

    def where(self, row: int) -> str:
        return self.x.where(row) if isinstance(self.x, Table) else by_position(row)


def build(
    name: str, train: Examples, test: Examples | None, settings: Settings, notes: list[str]
) -> Dataset:
    """Make a Dataset. `train.x` is used up, so that its memory is free before the last array."""
    dtype = float_type(settings.dtype)
    choice = choose_task(train.y, settings.task)
    notes.append(f"The task is {choice.task} on {train.y.name!r}: {choice.reason}.")
    rows = _rows_with_target(train, notes)
    classes = _classes(train, rows, notes) if choice.task == CLASSIFICATION else ()
    y = _targets(train, classes)

    def split(rows: np.ndarray, fraction: float, purpose: str) -> tuple[np.ndarray, np.ndarray]:
        kept, held = split_indices(y[rows], fraction, seed=settings.seed, stratify=bool(classes))
        if len(held):
            notes.append(
                f"{len(held):,} of {len(rows):,} rows are held out for {purpose} "
                f"(seed {settings.seed}{', stratified' if classes else ''})."
            )
        return rows[kept], rows[held]

    rows, test_rows = split(rows, 0 if test else settings.test_fraction, "the test")
    rows, validation_rows = split(rows, settings.validation, "validation")

    features, shape = _features(train.x, rows, settings.keep, notes)
    layout = train.x.layout if isinstance(train.x, Table) else Layout()
    x = as_matrix(train.x, shape, features, notes)
    scaler = _fit_scaler(x, rows, shape, settings.scale, notes)
    target_scaler = None if classes else Scaler.standardising(y, rows).sparing(not settings.scale)

    test_x, test_y = x, y
    if test:
        test_notes: list[str] = []
        test_rows = _rows_with_target(test, test_notes)
        test_x, test_y = as_matrix(test.x, shape, features, test_notes), _targets(test, classes)
        if test_y.shape[1:] != y.shape[1:]:
            raise DataError("The test and training targets have different numbers of values.")
        notes += [f"Test data: {note}" for note in test_notes]

    def prepared(x: Matrix, y: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        targets = target_scaler.apply(y, rows, dtype) if target_scaler else y[rows].astype(np.int64)
        return scaler.apply(x, rows, dtype), targets

    training, validation = prepared(x, y, rows), prepared(x, y, validation_rows)
    del x, train.x
    testing = prepared(test_x, test_y, test_rows)
    fitted = Preprocessing(dtype, scaler, shape, features, layout, classes, target_scaler)
    return Dataset(
        name,
        choice.task,
        *training,
        *testing,
        *validation,
        class_names=fitted.class_names,
        outputs=fitted.outputs,
        preprocessing=fitted,
        notes=tuple(notes),
    )


def _rows_with_target(examples: Examples, notes: list[str]) -> np.ndarray:
    empty = examples.y.empty
    if empty.any():
        notes.append(
            f"Left out {counted(int(empty.sum()), 'row')} with no {examples.y.name!r} "
            f"(first: {examples.where(int(empty.argmax()))})."
        )
    return np.flatnonzero(~empty)


def _classes(train: Examples, rows: np.ndarray, notes: list[str]) -> tuple[Any, ...]:
    """The labels in use. Splits leave each of them at least one training row."""
    train.y = labels = as_labels(train.y)
    classes = labels.categories_in(rows)
    if len(classes) < 2:
        raise DataError(
            f"The target {labels.name!r} is {listed(classes)} in every row, so there is nothing to "
            "learn. Choose another `target`."
        )
    notes.append(f"There are {len(classes):,} classes: {listed(classes)}.")
    codes = labels.values[rows]
    if len(lone := rows[np.bincount(codes)[codes] == 1]):
        notes.append(
            f"Only one row has the class {listed(labels.categories_in(lone))} "
            f"(first: {train.where(lone[0])}). Check the spelling."
        )
    return classes


def _targets(examples: Examples, classes: tuple[Any, ...]) -> np.ndarray:
    """Class indices, or a matrix of values."""
    if not classes:
        if examples.y.is_text:
            raise DataError(f"Regression needs numbers, but {examples.y.name!r} holds text.")
        values = examples.y.values
        return values if values.ndim == 2 else values[:, None]
    labels = as_labels(examples.y)
    codes = labels.codes_among(classes)
    if len(unseen := np.flatnonzero(codes == UNSEEN)):
        new = labels.categories_in(unseen)
        alike = get_close_matches(str(new[0]), map(str, classes), n=1)
        advice = f"Is {new[0]!r} meant to be {alike[0]!r}? If not, add" if alike else "Add"
        raise DataError(
            f"The test data has a class that the training data lacks: {listed(new)} (first: "
            f"{examples.where(unseen[0])}). Training has {listed(classes)}. {advice} training rows "
            "for it, or take it out of the test data."
        )
    return codes


def _features(
    x: np.ndarray | Table, rows: np.ndarray, keep: Sequence[str], notes: list[str]
) -> tuple[tuple[Feature, ...], tuple[int, ...]]:
    """A table's features, and the shape of one raw example."""
    features = fit_features(x, rows, keep, notes) if isinstance(x, Table) else ()
    shape = (len(features),) if isinstance(x, Table) else x.shape[1:]
    if 0 in shape:
        reasons = "".join(f" {note}" for note in notes if "is left out" in note)
        raise DataError(f"There is no column to learn from, apart from the target.{reasons}")
    return features, shape


def _fit_scaler(
    x: Matrix, rows: np.ndarray, shape: tuple[int, ...], scale: bool, notes: list[str]
) -> Scaler:
    if isinstance(x, np.ndarray) and x.dtype == np.uint8 and len(shape) >= 2:
        scaler = Scaler.for_pixels(x, rows)
        note = "Pixels are divided by 255, less the training rows' mean for each pixel."
    else:
        one_hot = x.one_hot if isinstance(x, FeatureMatrix) else False
        scaler = Scaler.standardising(x, rows).sparing(one_hot)
        note = "Numbers are standardised by the training rows' mean and spread."
    notes.append(note if scale else "Values are left unscaled.")
    return scaler.sparing(not scale)
