"""Arrays as matrices, and products along their axes, for the rules that mix elements."""

import math
from collections.abc import Mapping
from typing import Literal

import numpy as np

from .. import compiler
from ..compiler import AT_ONCE, Program
from .parameters import Parameter, State

Layout = Literal["auto", "outputs_first", "outputs_last"]
QR_BLOCK = 64

# glibc hands freed memory back to the system, and each step's products would fault it in again,
# until it has once seen a block of this size freed (see M_MMAP_THRESHOLD in mallopt(3)).
np.empty(30_000_000, np.uint8)


def output_axis(parameter: Parameter, layout: Layout) -> int:
    """The axis of a layer's outputs. `layout` decides where the parameter does not say.

    "auto" reads a matrix as in x @ w. A kernel has its outputs at one end and its narrow window at
    the other, so there it takes the longer end.
    """
    shape = parameter.array.shape
    if parameter.output_axis is not None:
        return parameter.output_axis % len(shape)
    if layout == "auto" and len(shape) > 2 and shape[0] > shape[-1]:
        return 0
    return 0 if layout == "outputs_first" else len(shape) - 1


def as_matrix(array: np.ndarray, axis: int) -> np.ndarray:
    """`axis` as columns and all others as rows. At either end of a C array, this is a view."""
    moved = array.transpose(*range(axis), *range(axis + 1, array.ndim), axis)
    return moved.reshape(math.prod(moved.shape[:-1]), moved.shape[-1])


def from_matrix(matrix: np.ndarray, axis: int, shape: tuple[int, ...]) -> np.ndarray:
    """Undo `as_matrix`."""
    moved, last = matrix.reshape(*shape[:axis], *shape[axis + 1 :], shape[axis]), len(shape) - 1
    return moved.transpose(*range(axis), last, *range(axis, last))


def product(
    a: np.ndarray, b: np.ndarray, symmetric: bool = False, program: Program = AT_ONCE
) -> np.ndarray:
    """a @ b on the compiled loops' threads, the same to the bit on any number of them.

    Neither may be empty. A result that is known to be `symmetric` costs about half.
    """
    out = np.empty((len(a), b.shape[1]), a.dtype)
    return compiler.matmul(a, b, out, program=program, symmetric=symmetric)


def gram(array: np.ndarray, axis: int) -> np.ndarray:
    """The inner products of the slices along `axis`: ggᵀ for a matrix's axis 0, and gᵀg for 1."""
    matrix = as_matrix(array, axis)
    return product(matrix.T, matrix, symmetric=True)


def transformed(array: np.ndarray, matrices: Mapping[int, np.ndarray]) -> np.ndarray:
    """Multiply each given axis by its square matrix: PᵀgQ for a matrix g and {0: P, 1: Q}."""
    for axis, matrix in matrices.items():
        x = as_matrix(array, axis)
        # Either way gives the same values, but the first keeps the array in C order.
        x = product(matrix.T, x.T).T if axis == 0 else product(x, matrix)
        array = from_matrix(x, axis, array.shape)
    return array


def restored(array: np.ndarray, bases: Mapping[int, np.ndarray]) -> np.ndarray:
    """Undo `transformed`, for orthogonal matrices."""
    return transformed(array, {axis: basis.T for axis, basis in bases.items()})


def short_axes(parameter: Parameter, shape: tuple[int, ...], max_side: int) -> dict[int, int]:
    """Axis -> length, for the axes of a weight that are short enough for a square matrix each."""
    if parameter.is_bias or 0 in shape:
        return {}
    return {axis: length for axis, length in enumerate(shape) if length <= max_side}


def by_axis(state: State, name: str) -> dict[int, np.ndarray]:
    """The slots `name0`, `name1`, … that the state has, by their numbers."""
    slots = vars(state)
    return {int(slot[len(name) :]): slots[slot] for slot in slots if slot.startswith(name)}


# LAPACK is held to one thread, or its pool would fight ours and its sums would change order with
# the thread count. It comes from SciPy, since NumPy's always works in float64, at twice the cost.


def eigen(symmetric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues, largest first, and the eigenvectors as columns."""
    from scipy.linalg import eigh

    with compiler.one_pool():
        values, vectors = eigh(symmetric, driver="evd", check_finite=False)
    return values[::-1], vectors[:, ::-1]


def qr(square: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An orthogonal Q and an upper triangular R, in two thirds of `scipy.linalg.qr`'s time."""
    from scipy.linalg import get_lapack_funcs

    geqrt, orgqr = get_lapack_funcs(("geqrt", "orgqr"), dtype=square.dtype)
    block, columns = min(QR_BLOCK, len(square)), np.arange(len(square))
    with compiler.one_pool():
        packed, triangles, _ = geqrt(block, square)
        scales = triangles[columns % block, columns]  # Of the reflections, from each diagonal.
        return orgqr(packed, scales, lwork=block * len(square))[0], np.triu(packed)
