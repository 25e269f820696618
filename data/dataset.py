"""Examples that are ready to train on."""

from dataclasses import dataclass

import numpy as np

from .errors import counted
from .preprocessing import Preprocessing


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Each x is (rows, features). Each y is class indices, or (rows, outputs) scaled values."""

    name: str
    task: str
    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    x_validation: np.ndarray
    y_validation: np.ndarray
    class_names: tuple[str, ...]
    outputs: int
    preprocessing: Preprocessing
    notes: tuple[str, ...] = ()

    @property
    def fingerprint(self) -> str:
        """A digest of the six arrays and the class names. The file's name plays no part.

        The arrays can be changed in place, so each use reads them all again.
        """
        xs = (self.x_train, self.x_test, self.x_validation)
        ys = (self.y_train, self.y_test, self.y_validation)
        return digest(*xs, *ys, np.array(self.class_names, str))

    def __repr__(self) -> str:
        return (
            f"<Dataset {self.name}: {self.task}, {self.x_train.shape[1]} features, "
            f"{counted(self.outputs, 'output')}; {len(self.x_train)} training, "
            f"{len(self.x_validation)} validation and {len(self.x_test)} test rows>"
        )


def digest(*arrays: np.ndarray) -> str:
    """Tells damage and change, at the speed of memory. It is no defence against forgery."""
    import xxhash

    state = xxhash.xxh3_64()
    for array in arrays:
        state.update(f"{array.dtype.str}{array.shape}".encode())
        state.update(array.ravel().view(np.uint8).data)
    return state.hexdigest()
