"""Feed an optimizer made-up gradients, and record where its arrays go."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...optim import Parameter, VOptimizer
from .batches import Batch
from .classes import is_foreign
from .layouts import TWINS, USUAL, Arrays, Layout, listed

STEPS = 40
HORIZON = 1200
THAW = 240  # A multiple of most periods, so it matters little whose steps a rule counts them in.
CHANGING_RATE = (1, 1, 1, 0.5, 0.5, 1.5, 0.25)

Table = Callable[[np.ndarray], np.ndarray]
Meddler = Callable[["Run"], None]


def ordinary(table: np.ndarray) -> np.ndarray:
    return table


def steady(table: np.ndarray) -> np.ndarray:
    return np.abs(table) * np.sign(table[0])


def uneven(table: np.ndarray) -> np.ndarray:
    return table * np.resize([1, 30, 1, 0.1, 0.01, 0, 0.01, 1e-4, 1, 0.1], (len(table), 1))


@dataclass(frozen=True, eq=False)
class Trial:
    """A class with its options, and a run to put it through."""

    cls: type[VOptimizer]
    options: Mapping[str, Any]
    horizon: int = HORIZON
    """The steps of a long run."""
    stride: int = 1
    """The steps that the rule takes for each move, as when it accumulates gradients."""
    steps: int = STEPS
    layout: Layout = USUAL
    output_axis: int | None = None
    start_scale: float = 1.0
    dtype: type[np.floating] = np.float64
    arrange: Callable[[dict[str, np.ndarray]], dict[str, np.ndarray]] = dict
    """Gives the arrays another order, or another place in memory."""
    gradients: Table = ordinary
    """Makes the table of gradients from the layout's draw."""
    pull: bool = False
    """Whether the gradients also pull the weights back to the start."""
    batch: type[Batch] = Batch
    curvature: float = 1.0
    """Scales the Hessian of each step's loss."""
    factors: Sequence[float] | np.ndarray = (1.0,)
    """The schedule, which repeats."""
    thaw: int = 0
    """The steps for which the twin arrays stay frozen."""
    meddle: Meddler | None = None
    """Precedes each step."""

    @property
    def settings(self) -> dict[str, Any]:
        """Every option, defaults included."""
        return self.cls.defaults() | dict(self.options)

    @property
    def is_foreign(self) -> bool:
        """Whether another library takes the steps."""
        return is_foreign(self.cls)

    def advice(self, sentence: str) -> str:
        """To end a finding with. Advice on our interface is no use for another library's class."""
        return "" if self.is_foreign else f". {sentence}"

    @property
    def start(self) -> np.ndarray:
        return self.start_scale * self.layout.start

    def table(self) -> np.ndarray:
        return self.gradients(self.layout.draw(self.steps))

    def but(self, **fields: Any) -> Self:
        return replace(self, **fields)

    def given(self, **options: Any) -> Self:
        return self.but(options={**self.options, **options})

    def scaled(self, factor: float | np.ndarray) -> Self:
        return self.but(gradients=lambda table: factor * self.gradients(table))

    def long(self) -> Self:
        """Without a minimum to find, a rule that sets its own rate would run away."""
        return self.but(steps=self.horizon, pull=True)

    def thawing(self) -> Self:
        """The twins join late, and then get the gradients that a fresh run starts with."""

        def gradients(table: np.ndarray) -> np.ndarray:
            return steady(table)[(np.arange(len(table)) - THAW) % self.steps]

        return self.but(steps=THAW + self.steps, thaw=THAW, gradients=gradients, pull=True)

    def is_valid(self) -> bool:
        """Whether the class accepts these options."""
        try:
            self.make()
        except Exception:  # A class may refuse them in any way.
            return False
        return True

    def make(self, arrays: Arrays | None = None, **options: Any) -> VOptimizer:
        arrays = self.layout.named(self.start) if arrays is None else arrays
        parameters = [Parameter(*each, output_axis=self.output_axis) for each in arrays.items()]
        return self.cls(parameters, **{**self.options, **options})

    def path(self) -> np.ndarray:
        """The values at the start, after each step, and lastly those for evaluation."""
        run = Run(self)
        return np.array([run.values, *(run.step() for _ in range(self.steps)), run.evaluation()])


class Run:
    """A trial under way."""

    def __init__(self, trial: Trial, values: np.ndarray | None = None) -> None:
        self.trial, self.layout, self.table, self.taken = trial, trial.layout, trial.table(), 0
        vector = (trial.start if values is None else values).astype(trial.dtype)
        self.arrays = trial.arrange(self.layout.named(vector))
        self.given = np.zeros_like(vector)
        self.visited: list[np.ndarray] = []
        """Where the last step evaluated the loss, measured from where it started."""
        frozen = TWINS if trial.thaw else ()
        self.optimizer = trial.make(self.arrays, schedule=self._factor, frozen=frozen)

    @property
    def values(self) -> np.ndarray:
        return self.layout.joined(self.arrays)

    def gradient(self) -> np.ndarray:
        """That of the coming step."""
        row = self.table[self.taken % len(self.table)]
        if self.trial.pull:
            row = row + 3 * np.tanh(self.values - self.trial.start)
        return row.astype(self.trial.dtype)

    def step(self) -> np.ndarray:
        """Take a step, and return the values reached."""
        if self.taken == self.trial.thaw > 0:
            self.optimizer.frozen = ()
        if self.trial.meddle:
            self.trial.meddle(self)
        self.given = self.gradient()
        batch = self.trial.batch(self.layout, self.arrays, self.given, self.trial.curvature)
        self.optimizer.Step(self.layout.named(self.given), loss=batch.loss, closure=batch)
        self.taken, self.visited = self.taken + 1, batch.visited
        return self.values

    def advance(self, until: int | None = None) -> np.ndarray:
        """Step until so many steps have been taken, or all, and return the values reached."""
        while self.taken < (self.trial.steps if until is None else until):
            self.step()
        return self.values

    def evaluation(self) -> np.ndarray:
        self.optimizer.use_evaluation_weights()
        values = self.values
        self.optimizer.use_training_weights()
        return values

    def restored(self, **fields: Any) -> Run:
        """A fresh optimizer that carries on from this one's `state_dict`."""
        other = Run(self.trial.but(**fields), self.values)
        other.optimizer.load_state_dict(self.optimizer.state_dict())
        other.taken = self.taken
        return other

    def _factor(self, _: int) -> float:
        """By our own count, as a meddler may set the optimizer's."""
        return self.trial.factors[self.taken % len(self.trial.factors)]


def paced(trial: Trial) -> Trial:
    """The trial, made longer if its rule moves only once in several steps."""
    run, moves = Run(trial.given(weight_decay=0).but(pull=True)), []
    while run.taken < THAW and len(moves) < 5:
        if not np.array_equal(run.values, run.step()):
            moves.append(run.taken)
    stride = int(np.diff(moves).min()) if len(moves) > 1 else 1
    return trial.but(stride=stride, steps=max(STEPS, 10 * stride))


def spelled(options: Mapping[str, Any]) -> str:
    return listed(f"{name}={value!r}" for name, value in options.items())
