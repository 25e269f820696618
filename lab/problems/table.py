"""A dense net on a data set."""

import dataclasses
import functools
import inspect
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np

from ...data import Dataset
from ...nets import DeepNet
from ...nets.training import Batches, Examples
from ...optim.core import Count, checked
from ..user_code import from_file
from .trainable import SPLITS, Trainable

ROWS_FOR_INITIAL_LOSS = 2000
_NETS_KEYWORDS = inspect.signature(DeepNet).parameters


@dataclass(frozen=True)
class TableSettings:
    """With no hidden layer, the net is the linear softmax, started from 0.01·N(0, 1)."""

    hidden: Annotated[
        Sequence[Any], "Widths of hidden layers. [default: none, so it is linear]"
    ] = ()
    activation: Annotated[
        Any, "What follows each hidden layer: a name from `voptim list`, or your own class."
    ] = "relu"
    bias: Annotated[bool, "Whether layers have biases. [default: bias]"] = True
    init: Annotated[
        str | float | None,
        "The first weights: he, glorot, normal or a standard deviation. "
        "[default: he, or with no hidden layer 0.01]",
    ] = None
    dropout: Annotated[float, "The share of hidden values dropped in training."] = 0.0
    l1: Annotated[float, "Add this times the sum of |w| to the loss."] = 0.0
    l2: Annotated[float, "Add this times half the sum of squared w to the loss."] = 0.0
    batch_size: Annotated[int, "Rows per step."] = 64
    class_weights: Annotated[str | None, "Give every class the same total weight."] = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "batch_size", checked("batch_size", Count, self.batch_size))
        if self.class_weights not in (None, "balanced"):
            raise ValueError(f"`class_weights` must be 'balanced' or None: {self.class_weights!r}")
        object.__setattr__(self, "activation", from_file(self.activation))
        if isinstance(self.hidden, int):
            object.__setattr__(self, "hidden", [self.hidden])


TABLE_SETTINGS = [each.name for each in dataclasses.fields(TableSettings)]


@dataclass(frozen=True)
class Table(Trainable):
    data: Dataset
    settings: TableSettings

    @property
    def splits(self) -> tuple[str, ...]:
        return tuple(name for name in SPLITS if len(self._rows(name)[0]))

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.data.x_train) / self.settings.batch_size)

    @property
    def setting_names(self) -> list[str]:
        return TABLE_SETTINGS

    def changed(self, settings: Mapping[str, Any]) -> Self:
        return dataclasses.replace(self, settings=dataclasses.replace(self.settings, **settings))

    def net(self, seed: int) -> DeepNet:
        data, settings = self.data, self.settings
        if settings.class_weights and data.task == "regression":
            raise ValueError("class weights need classes, and this is a regression")
        loss = "softmax" if data.task == "classification" else "mse"
        widths = [data.x_train.shape[1], *settings.hidden, data.outputs]
        given = {name: value for name, value in vars(settings).items() if name in _NETS_KEYWORDS}
        if settings.init is None:
            given["init"] = "he" if settings.hidden else "normal"
        return DeepNet(widths, loss=loss, seed=seed, dtype=data.x_train.dtype, **given)

    def objective(self, seed: int, scored: Collection[str]) -> Batches:
        net = self.net(seed)
        training = Examples(net, *self._rows("train"), None, self.settings.class_weights)
        held_out = {name: Examples(net, *self._rows(name)) for name in scored if name != "train"}
        size = self.settings.batch_size
        return Batches(net, training, held_out, size, seed, shuffle=True, rescore="train" in scored)

    def config(self) -> dict[str, Any]:
        return {
            "data": self.data.name,
            "task": self.data.task,
            "rows": {name: len(self._rows(name)[0]) for name in SPLITS},
            "net": {key: value for key, value in self.net(0).settings.items() if key != "seed"},
            "batch_size": self.settings.batch_size,
            "class_weights": self.settings.class_weights,
            "fingerprint": self._fingerprint,
        }

    def parts_with_code(self) -> dict[str, Any]:
        return {"(activation)": self.settings.activation, "(hidden)": self.settings.hidden}

    def initial_loss(self, seed: int) -> float:
        """On an even sample of the training rows."""
        net, data = self.net(seed), self.data
        rows = slice(None, None, math.ceil(len(data.x_train) / ROWS_FOR_INITIAL_LOSS))
        x, y = net.examples(data.x_train[rows], data.y_train[rows])
        weights = None
        if self.settings.class_weights:
            weights = 1 / np.bincount(y)[y]
            weights /= weights.mean()
        with np.errstate(all="ignore"):
            return net.score(x, y, weights)["loss"] + net.penalty()

    def checkpoint_keywords(self) -> dict[str, Any]:
        extra = {"preprocessing": self.data.preprocessing.state_dict()}
        return {"fingerprint": self._fingerprint, "extra": extra}

    @functools.cached_property
    def _fingerprint(self) -> str:
        return self.data.fingerprint

    def _rows(self, split: str) -> tuple[np.ndarray, np.ndarray]:
        return getattr(self.data, f"x_{split}"), getattr(self.data, f"y_{split}")
