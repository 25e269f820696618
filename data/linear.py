"""The linear problem Y = X·K, whose answer is known."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from .errors import DataError
from .preprocessing import float_type


@dataclass(frozen=True, eq=False)
class LinearProblem:
    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    k: np.ndarray


def linear_problem(
    rows: int = 256,
    features: int = 32,
    outputs: int = 1,
    *,
    seed: int = 0,
    dtype: DTypeLike = np.float32,
) -> LinearProblem:
    """Draw K and two X of `rows` rows from N(0, 1). Nothing is scaled, so net(I) should be K."""
    if min(rows, features, outputs) < 1:
        raise DataError("rows, features and outputs must each be at least 1.")
    dtype = float_type(dtype)
    rng = np.random.default_rng(seed)
    k = rng.standard_normal((features, outputs)).astype(dtype)
    x_train, x_test = rng.standard_normal((2, rows, features)).astype(dtype)
    return LinearProblem(x_train, x_train @ k, x_test, x_test @ k, k)
