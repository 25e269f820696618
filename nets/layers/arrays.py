"""Containers for a net's arrays."""

import math
import threading
from typing import Any

import numpy as np

from ...optim.compiler import aligned_zeros


class LiveArrays(dict[str, np.ndarray]):
    """Name -> array. Assigning writes into the array, so that optimizers keep hold of it."""

    def __setitem__(self, name: str, values: Any) -> None:
        array = self[name]
        if np.ndim(values) and np.shape(values) != array.shape:
            raise ValueError(f"{name!r} has shape {array.shape}, not {np.shape(values)}")
        array[...] = values

    def __reduce__(self) -> tuple[Any, ...]:
        return LiveArrays, (dict(self),)


class Workspace(threading.local):
    """Scratch arrays that last from batch to batch. Each thread and each copy gets its own."""

    def __init__(self, dtype: np.dtype) -> None:
        self.dtype = dtype
        self.memory: dict[str, np.ndarray] = {}
        self.views: dict[tuple[str, tuple[int, ...]], np.ndarray] = {}

    def get(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        """The array called `name`, in this shape. Its values are left over from the last use."""
        try:
            return self.views[name, shape]
        except KeyError:
            size = math.prod(shape)
            if name not in self.memory or self.memory[name].size < size:
                self.memory[name] = aligned_zeros((size,), self.dtype)
                self.views.clear()
            return self.views.setdefault((name, shape), self.memory[name][:size].reshape(shape))

    def __reduce__(self) -> tuple[Any, ...]:
        return Workspace, (self.dtype,)
