"""A `DeepNet` and its data, as the loop sees them: an epoch of batches, and scores after it."""

import functools
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...optim import compiler
from ..checkpoint import digest
from ..inputs import require_memory, row_weights
from ..kernels import fetch_rows, take_rows
from ..layers import Dense
from ..net import DeepNet
from .compiled import CompiledBatch

Closure = Callable[[], tuple[float, dict[str, np.ndarray]]]

_SMALL_BATCH_BYTES = 8192
_NET_CODE = operator.attrgetter(
    *("__class__", "backward", "backpropagate", "penalty", "add_penalty", "l1", "l2"),
    "loss.__call__",
)
_LAYER_CODE = operator.attrgetter("__class__", "forward", "backward")


class Examples:
    """Checked rows, targets and weights. Rows of weight 0 are left out, as if never given."""

    def __init__(self, net: DeepNet, x: Any, y: Any, weights: Any, class_weights: Any) -> None:
        self.given, self._loss = (x, y), net.loss
        self.x, self.targets = net.examples(x, y)
        self.weights = row_weights(self.targets, weights, class_weights)
        self._whole = self.x, self.targets, self.weights
        if self.weights is not None:
            self._whole = self.x, self.targets, self.weights / self.weights.mean()
            if not (kept := self.weights > 0).all():
                self.given = np.asarray(x)[kept], np.asarray(y)[kept]
                self.x, self.targets = net.examples(*self.given)
            self.weights = self.weights[kept] / self.weights[kept].mean()

    @functools.cached_property
    def as_given(self) -> list[np.ndarray]:
        return [np.asarray(each) for each in self.given]

    def digests(self, fingerprint: str | None) -> tuple[str, str]:
        """Of the rows with their targets, and of the weights."""
        return fingerprint or digest(*self._whole[:2]), digest(self._whole[2])

    def checked(self, net: DeepNet) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        if net.loss is not self._loss:  # Another loss may read the targets in another way.
            (self.x, self.targets), self._loss = net.examples(*self.given), net.loss
        return self.x, self.targets, self.weights

    def score(self, net: DeepNet) -> dict[str, float]:
        if self.weights is None and net.has_replaced("evaluate"):
            return net.evaluate(*self.given)
        return net.score(*self.checked(net))


@dataclass
class Batches:
    """All that the loop knows of nets and tables. A batch is named by its start in `order`."""

    net: DeepNet
    training: Examples
    held_out: Mapping[str, Examples]
    size: int
    seed: int
    shuffle: bool
    rescore: bool

    def __post_init__(self) -> None:
        self.rows, self.gradients = len(self.training.x), self.net.gradients
        self.size = min(self.size, self.rows)
        self.order = np.arange(self.rows, dtype=np.int64)
        self._compiled: dict[int, CompiledBatch] = {}  # By the number of rows.
        self._compiled_code: Any = None
        needed = 2 * self.size * sum(self.net.widths) * self.net.dtype.itemsize
        require_memory(needed, f"a batch of {self.size:,} rows")

    def start_epoch(self, first_step: int) -> None:
        """The order depends on the step count, so two calls of one epoch equal one call of two."""
        if self.shuffle:
            self.order[:] = np.arange(self.rows)
            np.random.default_rng([self.seed, first_step, 1]).shuffle(self.order)

    def compiled(self, start: int) -> CompiledBatch | None:
        """The batch's work as a program, for the net as it is now, if all its parts allow that."""
        layers = self.net.layers.values()
        code, attributes = [_NET_CODE(self.net), *map(_LAYER_CODE, layers)], [*map(vars, layers)]
        if not _same((code, attributes), self._compiled_code):
            self._compiled.clear()
            if not self.net.is_compilable:
                self._compiled_code = None
                return None
            self._compiled_code = code, [each.copy() for each in attributes]
        rows = min(self.size, self.rows - start)
        return self._compiled.get(rows) or self._compiled.setdefault(rows, self._compile(rows))

    def _compile(self, count: int) -> CompiledBatch:
        net, (x, targets, weights) = self.net, self.training.checked(self.net)
        work = (count + 16) * sum(array.size for array in net.parameters.values())
        batch = CompiledBatch(self.order, count, work)
        program = batch.program
        # A dense layer reads the rows where they lie, which saves copying them.
        in_place = isinstance(next(iter(net.layers.values())), Dense)
        if count * x[0].nbytes <= _SMALL_BATCH_BYTES:
            program.call(fetch_rows, 1, x, batch.next_rows)
        x = compiler.Picked(x, batch.rows) if in_place else take_rows(program, x, batch.rows)
        targets = take_rows(program, targets, batch.rows)
        weights = None if weights is None else take_rows(program, weights, batch.rows)
        net.backpropagate(x, targets, weights, batch.mean, program)
        net.add_penalty(batch.penalty, program)
        return batch

    def backward(self, start: int) -> float:
        """Fill `gradients` from the batch, and return its loss."""
        if compiled := self.compiled(start):
            return compiled.backward(start)
        net, rows = self.net, self.order[start : start + self.size]
        x, targets, weights = self.training.checked(net)
        weights = None if weights is None else weights[rows]
        if net.has_replaced("backward"):
            batch = [each[rows] for each in self.training.as_given]
            return float(net.backward(*batch, *[] if weights is None else [weights]))
        net.backpropagate(x.take(rows, 0), targets[rows], weights, mean := np.zeros(1))
        return mean.item() + net.penalty()

    def closure(self, start: int) -> Closure:
        """Make this before `backward`. It repeats that at the live weights, and leaves no trace."""
        before = self.net.moment()

        def again() -> tuple[float, dict[str, np.ndarray]]:
            after, checked = self.net.moment(), _copies(self.gradients)
            self.net.return_to(before)
            try:
                return self.backward(start), _copies(self.gradients)
            finally:
                self.net.return_to(after)
                for name, values in checked.items():
                    self.gradients[name] = values

        return again

    def scores(self) -> dict[str, float]:
        """What the history gains from scoring whole sets after an epoch."""
        sets = {"train": self.training, **self.held_out} if self.rescore else self.held_out
        scores = {
            f"{name}_{key}": value
            for name, examples in sets.items()
            for key, value in examples.score(self.net).items()
        }
        if self.rescore:
            scores["train_loss"] += self.net.penalty()
        return scores

    def digests(self, fingerprint: str | None) -> dict[str, str]:
        """Settings that tell these data from others."""
        rows, weights = self.training.digests(fingerprint)
        settings = {"weights": weights, "training data": rows}
        for name, examples in self.held_out.items():
            settings[f"{name} data"], weights = examples.digests(fingerprint)
            settings |= {} if examples.weights is None else {f"{name} weights": weights}
        return settings


def held_out_sets(net: DeepNet, **sets: Any) -> dict[str, Examples]:
    checked = {}
    for name, given in sets.items():
        if given is None:
            continue
        if not isinstance(given, tuple | list) or len(given) not in (2, 3):
            raise ValueError(
                f"{name} must be (x, y). voptim.data.split_indices makes a seeded split."
            )
        try:
            checked[name] = Examples(net, given[0], given[1], given[2] if given[2:] else None, None)
        except ValueError as error:
            raise ValueError(f"in the {name} set, {error}") from None
    return checked


def _same(now: Any, before: Any) -> bool:
    try:
        return now == before
    except ValueError:  # An attribute is another array.
        return False


def _copies(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: array.copy() for name, array in arrays.items()}
