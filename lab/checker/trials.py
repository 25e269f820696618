"""Feed an optimizer made-up gradients, and record where its arrays go.

The arrays lie end to end in one vector, so gradients and paths are tables with a row per step.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ...optim import VOptimizer

# Nearly square, since the eigenvectors that a matrix rule takes of a lower rank are arbitrary.
SHAPES = {
    "tall weights": (5, 4),
    "twin weights": (5, 4),
    "wide weights": (4, 5),
    "biases": (4,),
    "twin biases": (4,),
}
_EDGES = np.cumsum([0, *map(math.prod, SHAPES.values())])
COLUMNS = {name: slice(*_EDGES[i : i + 2]) for i, name in enumerate(SHAPES)}
STEPS = 40
TOLERANCE = 1e-6  # Of a step, in float64. Rounding gives about 1e-12.


def _draw(rows: int, seed: int) -> np.ndarray:
    """Sizes from 0.5 to 1.5 that float32 holds exactly. Each column mostly keeps its sign."""
    rng, shape = np.random.default_rng(seed), (rows, _EDGES[-1])
    signs = rng.choice([-1, 1], shape[1]) * rng.choice([-1, 1], shape, p=[0.25, 0.75])
    values = (signs * rng.uniform(0.5, 1.5, shape)).astype(np.float32).astype(np.float64)
    values.setflags(write=False)
    return values


START = _draw(1, seed=1)[0] / 8
ORDINARY = _draw(STEPS, seed=2)
STEADY = np.abs(ORDINARY) * np.sign(ORDINARY[0])
UNEVEN = ORDINARY * np.resize([1, 30, 1, 0.1, 0.01, 0, 0.01, 1e-4, 1, 0.1], (STEPS, 1))
CONSTANT_RATE = np.ones(STEPS)
CHANGING_RATE = np.resize([1, 1, 1, 0.5, 0.5, 1.5, 0.25], STEPS)

Meddler = Callable[[VOptimizer, int, Mapping[str, np.ndarray]], None]


def named(vector: np.ndarray) -> dict[str, np.ndarray]:
    """The arrays, as views of `vector`."""
    return {name: vector[COLUMNS[name]].reshape(shape) for name, shape in SHAPES.items()}


def joined(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    return np.concatenate([arrays[name].ravel() for name in SHAPES])


@dataclass(frozen=True, eq=False)
class Trial:
    """A class with its options, and a run to put it through.

    `factors` is the schedule. `meddle(optimizer, steps_taken, gradients)` precedes each step.
    """

    cls: type[VOptimizer]
    options: Mapping[str, Any]
    gradients: np.ndarray = field(default_factory=lambda: ORDINARY)
    factors: np.ndarray = field(default_factory=lambda: CONSTANT_RATE)
    meddle: Meddler | None = None

    @property
    def settings(self) -> dict[str, Any]:
        """Every option, defaults included."""
        return self.cls.defaults() | dict(self.options)

    def but(self, **fields: Any) -> Self:
        return replace(self, **fields)

    def given(self, **options: Any) -> Self:
        return self.but(options={**self.options, **options})

    def is_valid(self) -> bool:
        """Whether the class accepts these options."""
        try:
            self.make()
        except Exception:  # A class may refuse them in any way.
            return False
        return True

    def make(self, parameters: Any = None, **options: Any) -> VOptimizer:
        parameters = named(START.copy()) if parameters is None else parameters
        return self.cls(parameters, **{**self.options, **options})

    def path(self, arrays: Mapping[str, np.ndarray] | None = None) -> np.ndarray:
        """The values at the start, after each step, and lastly those for evaluation."""
        arrays = named(START.copy()) if arrays is None else arrays
        taken, rows = 0, [joined(arrays)]
        # By our count, as `meddle` may set the optimizer's clock.
        optimizer = self.make(arrays, schedule=lambda _: self.factors[taken])
        for taken, row in enumerate(self.gradients):
            gradients = named(row.astype(rows[0].dtype))
            if self.meddle:
                self.meddle(optimizer, taken, gradients)
            optimizer.Step(gradients)
            rows.append(joined(arrays))
        optimizer.use_evaluation_weights()
        return np.array([*rows, joined(arrays)])


def advance(optimizer: VOptimizer, gradients: np.ndarray) -> np.ndarray:
    """Take a step for each row, and return the values reached."""
    for row in gradients:
        optimizer.Step(named(row.astype(optimizer.parameter.array.dtype)))
    return joined(optimizer.parameters)


def gaps(path: np.ndarray, other: np.ndarray) -> np.ndarray:
    """How far each step of each array differs beyond rounding, as a share of the larger step."""

    def largest(table: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(np.abs(table), _EDGES[:-1], axis=1)

    steps, other_steps = np.diff(path, axis=0), np.diff(other, axis=0)
    excess = largest(steps - other_steps) - 64 * np.finfo(float).eps * largest(other[1:])
    size = np.maximum(largest(steps), largest(other_steps))
    # These gradients lead to no minimum, so a rule that finds its own rate can run away.
    runaway = np.logical_or.accumulate(largest(other[:-1]).max(axis=1, keepdims=True) > 1e30)
    return np.nan_to_num(np.where((excess <= 0) | runaway, 0, excess / size), nan=np.inf)


def agree(path: np.ndarray, other: np.ndarray) -> bool:
    return bool(gaps(path, other).max() <= TOLERANCE)


def listed(names: Any) -> str:
    return ", ".join(names)


def spelled(options: Mapping[str, Any]) -> str:
    return listed(f"{name}={value!r}" for name, value in options.items())
