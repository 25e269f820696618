"""The examples of a `TorchProblem`, from arrays, tensors or a torch `Dataset`."""

from collections.abc import Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import IterableDataset, TensorDataset, default_collate


@dataclass(frozen=True, eq=False)
class Rows:
    """The examples of `source` at `indices`. It is a tuple of arrays, or a `Dataset`."""

    source: Any
    indices: np.ndarray

    def __len__(self) -> int:
        return len(self.indices)

    def batch(self, places: Any, dtype: torch.dtype) -> list[Any]:
        """The inputs, then the targets. Fractions get the model's dtype."""
        chosen = self.indices[places]
        if isinstance(self.source, tuple):
            parts = [torch.from_numpy(array[chosen]) for array in self.source]
        else:
            parts = default_collate([self.source[index] for index in chosen.tolist()])
            if not isinstance(parts, list | tuple) or len(parts) < 2:
                raise TypeError("each item of a Dataset must be a pair, (input, target)")
        *inputs, targets = [_converted(part, dtype) for part in parts]
        is_whole = getattr(targets, "dtype", None) in (torch.int8, torch.int16, torch.int32)
        return [*inputs, targets.long() if is_whole else targets]

    def first(self, count: int) -> Rows:
        return Rows(self.source, self.indices[:count])

    def split(self, share: float, seed: int) -> tuple[Rows, Rows]:
        """The rest, and a random share."""
        if len(self) < 2:
            raise ValueError("one training example is too few to hold any out for validation")
        order = np.random.default_rng(seed).permutation(self.indices)
        count = min(len(self) - 1, max(1, round(share * len(self))))
        return Rows(self.source, np.sort(order[count:])), Rows(self.source, np.sort(order[:count]))


def rows_of(given: Any, split: str) -> Rows:
    if isinstance(given, Rows):
        return given
    if type(given) is TensorDataset:
        given = given.tensors
    if isinstance(given, tuple | list) and len(given) > 1 and not isinstance(given[0], tuple):
        # As NumPy arrays, they are shared between worker processes, and not copied to each.
        given = tuple(_array(each) for each in given)
        lengths = [len(each) for each in given]
        if len(set(lengths)) > 1:
            raise ValueError(f"{split} has {lengths[0]} inputs and {lengths[-1]} targets")
        count = lengths[0]
    elif _has_items(given):
        count = len(given)
    else:
        kind = type(given).__name__
        raise TypeError(f"{split} must be (x, y), or a Dataset with a length, not a {kind}")
    if not count:
        raise ValueError(f"{split} has no examples")
    return Rows(given, np.arange(count))


def _has_items(given: Any) -> bool:
    is_other = isinstance(given, IterableDataset | np.ndarray | torch.Tensor | str)
    return isinstance(given, Sized) and hasattr(given, "__getitem__") and not is_other


def _array(values: Any) -> np.ndarray:
    return values.numpy(force=True) if isinstance(values, torch.Tensor) else np.asarray(values)


def _converted(part: Any, dtype: torch.dtype) -> Any:
    return part.to(dtype) if isinstance(part, torch.Tensor) and part.is_floating_point() else part
