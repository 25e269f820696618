"""The arrays that the checker hands to a rule, and their made-up gradients.

The arrays lie end to end in one vector, so gradients and paths are tables with a row per step.
"""

import itertools
import math
from collections.abc import Collection, Iterable, Mapping

import numpy as np

Arrays = Mapping[str, np.ndarray]


class Layout:
    """Named shapes, each with its columns in the vector."""

    def __init__(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        self.shapes = shapes
        self.edges = [0, *itertools.accumulate(map(math.prod, shapes.values()))]
        self.columns = {name: slice(*self.edges[i : i + 2]) for i, name in enumerate(shapes)}
        self.size = self.edges[-1]
        self.start = self.draw(1, seed=1)[0] / 8
        self.bends = 300 ** np.random.default_rng(0).random(self.size) / 10
        """How sharply the loss curves along each element, over the size of its gradients."""

    def draw(self, rows: int, seed: int = 2) -> np.ndarray:
        """Sizes from 0.5 to 1.5 that float32 holds exactly. Each column mostly keeps its sign.

        A longer table starts with the rows of a shorter one.
        """
        rng = np.random.default_rng(seed)
        usual_signs = rng.choice([-1, 1], self.size)
        sizes, chances = rng.random((rows, 2, self.size)).swapaxes(0, 1)
        values = np.where(chances < 0.25, -usual_signs, usual_signs) * (0.5 + sizes)
        return values.astype(np.float32).astype(np.float64)

    def named(self, vector: np.ndarray) -> dict[str, np.ndarray]:
        """The arrays, as views of `vector`."""
        return {name: vector[self.columns[name]].reshape(s) for name, s in self.shapes.items()}

    def joined(self, arrays: Arrays) -> np.ndarray:
        return np.concatenate([arrays[name].ravel() for name in self.shapes])

    def where(self, holds: np.ndarray) -> list[str]:
        """The arrays in which something holds for every element."""
        return [name for name, part in self.columns.items() if holds[part].all()]

    def largest(self, table: np.ndarray) -> np.ndarray:
        """The largest magnitude in each array, for each row."""
        return np.maximum.reduceat(np.abs(table), self.edges[:-1], axis=1)


# Nearly square, since the eigenvectors that a matrix rule takes of a lower rank are arbitrary.
USUAL = Layout(
    {
        "tall weights": (5, 4),
        "twin weights": (5, 4),
        "wide weights": (4, 5),
        "biases": (4,),
        "twin biases": (4,),
    }
)
TWINS = ("twin weights", "twin biases")
KERNEL = "a kernel of four axes"
_UNUSUAL_SHAPES = {
    "a kernel of three axes": ("weights", (2, 3, 4)),
    KERNEL: ("weights", (3, 2, 2, 5)),
    "a matrix of one column": ("weights", (3, 1)),
    "a matrix of one row": ("weights", (1, 3)),
    "a matrix of one element": ("weights", (1, 1)),
    "a bias of one element": ("biases", (1,)),
}
# Two of each, as `ByName` shares the arrays out among its rules.
UNUSUAL = {
    title: Layout({kind: shape, f"twin {kind}": shape})
    for title, (kind, shape) in _UNUSUAL_SHAPES.items()
}


def listed(names: Iterable[str]) -> str:
    return ", ".join(names)


def in_words(arrays: Collection[str]) -> str:
    """As "weights and biases" for all of them. A part of one kind is listed by name."""
    words = []
    for kind in ("weights", "biases"):
        usual = [name for name in USUAL.shapes if name.endswith(kind)]
        found = [name for name in usual if name in arrays]
        words += [kind] if found == usual else found
    return " and ".join(words)
