"""What watches a training run."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ..net import DeepNet

if TYPE_CHECKING:
    from .run import Run


class Callback:
    """Override any of these. A plain function of the run is called as `on_epoch` is."""

    def on_step(self, run: "Run") -> None:
        """After each step. `run.loss` is the batch's loss."""

    def on_epoch(self, run: "Run") -> None:
        """After each epoch, with `run.history` up to date and the evaluation weights in the net."""

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint should keep of this callback: plain data and arrays."""
        return {}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """Take back what `state_dict` gave."""


@dataclass
class EachEpoch(Callback):
    function: Callable[["Run"], Any]

    def on_epoch(self, run: "Run") -> None:
        self.function(run)


@dataclass
class EarlyStopping:
    """Keeps the arrays of the epoch with the lowest validation loss."""

    patience: int | None
    min_delta: float
    lowest: float = math.inf
    best_epoch: int | None = None
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    # Gains below `min_delta` still count as the best, but do not renew the patience.
    mark: float = math.inf
    waited: int = 0

    @property
    def is_due(self) -> bool:
        return self.patience is not None and self.waited >= self.patience

    def observe(self, net: DeepNet, epoch: int, loss: float) -> None:
        if self.patience is None:
            return
        if loss < self.lowest:
            self.lowest, self.best_epoch = loss, epoch
            self.arrays = {name: array.copy() for name, array in net.arrays.items()}
        gained = loss < self.mark - self.min_delta
        self.mark, self.waited = (loss, 0) if gained else (self.mark, self.waited + 1)

    def restore(self, net: DeepNet) -> None:
        for name, values in self.arrays.items():
            net.arrays[name] = values
