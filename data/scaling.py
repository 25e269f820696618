"""Filling and scaling numbers, a block of rows at a time so that no second copy is held."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import DTypeLike

from .errors import DataError
from .limits import require_memory


class Matrix(Protocol):
    """A 2-D array, or anything that makes a new one for the rows asked for."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: np.ndarray, /) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Scaler:
    """(x − offset) / divisor for each feature, with `fill` in the place of NaN."""

    fill: np.ndarray
    offset: np.ndarray
    divisor: np.ndarray

    @classmethod
    def for_pixels(cls, x: Matrix, rows: np.ndarray) -> Self:
        total = np.zeros(x.shape[1])
        for _, block in _blocks(x, rows):
            total += block.sum(axis=0, dtype=np.uint32)
        mean = total / len(rows)
        return cls(mean, mean, np.full_like(mean, 255))

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")
    def standardising(cls, x: Matrix, rows: np.ndarray) -> Self:
        # Sums are taken about one of the feature's own values. A large mean then costs no
        # precision, and a constant feature has a spread of exactly zero.
        origin, count, total, squares = np.zeros((4, x.shape[1]))
        for _, block in _blocks(x, rows):
            block = block.astype(np.float64, copy=False)
            if not count.all():
                origin = np.where(count, origin, np.nan_to_num(np.fmax.reduce(block)))
            block -= origin
            sums = block.sum(axis=0)
            count += len(block)
            if np.isnan(sums).any():
                missing = np.isnan(block)
                block[missing] = 0
                count -= missing.sum(axis=0)
                sums = block.sum(axis=0)
            total += sums
            squares += np.einsum("ij,ij->j", block, block)
        if not np.isfinite(squares).all():
            raise DataError("Some values are too large to standardise (beyond about 1e150).")
        count = np.maximum(count, 1)
        mean = origin + total / count
        spread = np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))
        return cls(mean, mean, np.where(spread > 0, spread, 1))

    def sparing(self, features: np.ndarray | bool) -> Self:
        """The same scaler, but these features are only filled."""
        offset, divisor = np.where(features, 0, self.offset), np.where(features, 1, self.divisor)
        return type(self)(self.fill, offset, divisor)

    @np.errstate(over="ignore")
    def apply(self, x: Matrix, rows: np.ndarray, dtype: np.dtype) -> np.ndarray:
        require_memory(len(rows) * x.shape[1] * dtype.itemsize, f"An array of {len(rows):,} rows")
        result = np.empty((len(rows), x.shape[1]), dtype)
        offset, divisor = self.offset.astype(dtype), self.divisor.astype(dtype)
        for place, block in _blocks(x, rows):
            out = result[place]
            if block.dtype == np.uint8:  # Bytes need neither float64 nor any check.
                out[...] = block
                out -= offset
                out /= divisor
                continue
            block = block.astype(np.float64, copy=False)
            block -= self.offset
            block /= self.divisor
            out[...] = block
            if not np.isfinite(out).all():
                np.copyto(out, (self.fill - self.offset) / self.divisor, where=np.isnan(out))
                if np.isinf(out).any():
                    row = rows[place][np.isinf(out).any(axis=1)][0]
                    raise DataError(f"Data row {row + 1} holds a value too large for {dtype}.")
        return result

    def undo(self, scaled: np.ndarray) -> np.ndarray:
        return scaled * self.divisor + self.offset


def float_type(dtype: DTypeLike) -> np.dtype:
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise DataError(f"dtype must be float32 or float64, not {np.dtype(dtype)}.")
    return np.dtype(dtype)


def _blocks(x: Matrix, rows: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Copies of `x[rows]`, in pieces that fit the processor's cache."""
    step = max(64, 2**17 // x.shape[1])
    for start in range(0, len(rows), step):
        place = slice(start, start + step)
        yield place, x[rows[place]]
