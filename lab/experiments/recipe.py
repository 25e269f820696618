"""The net and the training that every optimizer in an experiment gets."""

import dataclasses
import inspect
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...data import Dataset, load
from ...nets import DeepNet
from ...optim.core import Count, checked, to_plain, unknown
from ..user_code import from_file
from .schedules import make_schedule

VALIDATION_SHARE = 0.1


@dataclass(frozen=True)
class Recipe:
    """With no hidden layer, the net is the linear softmax, started from 0.01·N(0, 1)."""

    hidden: Sequence[Any] = ()
    activation: Any = "relu"
    bias: bool = True
    init: str | float | None = None
    dropout: float = 0.0
    l1: float = 0.0
    l2: float = 0.0
    epochs: int = 20
    batch_size: int = 64
    schedule: Any = "constant"
    warmup: float = 0.0
    class_weights: str | None = None
    patience: int | None = None
    _schedule: Any = dataclasses.field(init=False, repr=False)

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size"):
            checked(name, Count, getattr(self, name))
        checked("patience", Count | None, self.patience)
        if self.class_weights not in (None, "balanced"):
            raise ValueError(f"class_weights must be 'balanced' or None: {self.class_weights!r}")
        object.__setattr__(self, "activation", from_file(self.activation))
        object.__setattr__(self, "_schedule", from_file(self.schedule))  # Read its file only once.
        if isinstance(self.hidden, int):
            object.__setattr__(self, "hidden", [self.hidden])

    def net(self, data: Dataset, seed: int) -> DeepNet:
        if self.class_weights and data.task == "regression":
            raise ValueError("class weights need classes, and this is a regression")
        loss = "softmax" if data.task == "classification" else "mse"
        widths, dtype = [data.x_train.shape[1], *self.hidden, data.outputs], data.x_train.dtype
        init = ("he" if self.hidden else "normal") if self.init is None else self.init
        shared = {name: getattr(self, name) for name in ("bias", "dropout", "l1", "l2")}
        return DeepNet(widths, self.activation, loss, seed=seed, dtype=dtype, init=init, **shared)

    def schedule_for(self, data: Dataset) -> Any:
        steps_per_epoch = math.ceil(len(data.x_train) / self.batch_size)
        return make_schedule(self._schedule, self.warmup, self.epochs, steps_per_epoch)

    def parts_with_code(self) -> dict[str, Any]:
        """Those that may be the user's own, under names that no optimizer is likely to have."""
        return {
            "(schedule)": self._schedule,
            "(activation)": self.activation,
            "(hidden)": self.hidden,
        }

    def training(self) -> dict[str, Any]:
        """The keywords for `train`."""
        names = ("epochs", "batch_size", "class_weights", "patience")
        return {name: getattr(self, name) for name in names}

    def config(self, data: Dataset) -> dict[str, Any]:
        """The data, the net and the training, as plain data."""
        net = {key: value for key, value in self.net(data, 0).settings.items() if key != "seed"}
        sets = ("train", "validation", "test")
        return {
            "data": data.name,
            "task": data.task,
            "rows": {name: len(getattr(data, f"x_{name}")) for name in sets},
            "net": net,
            **self.training(),
            "schedule": to_plain(self.schedule, progress=False),
            "warmup": self.warmup,
        }


def split_settings(settings: Mapping[str, Any]) -> tuple[Recipe, dict[str, Any]]:
    """Sort keywords into a Recipe and those that are for `voptim.data.load`."""
    own = [field.name for field in dataclasses.fields(Recipe) if field.init]
    for_data = list(inspect.signature(load).parameters)[1:]
    for name in settings.keys() - {*own, *for_data}:
        raise TypeError(unknown("setting", name, own + for_data))
    recipe = Recipe(**{name: value for name, value in settings.items() if name in own})
    return recipe, {name: value for name, value in settings.items() if name in for_data}


def dataset(given: Any, options: Mapping[str, Any], validated: bool, **more: Any) -> Dataset:
    """Load the data, unless it is a Dataset already. `validated` requires validation rows."""
    if not isinstance(given, Dataset):
        given = load(given, **{"validation": VALIDATION_SHARE * validated, **options, **more})
    elif options:
        raise ValueError(f"{', '.join(options)} cannot apply to data that is already loaded")
    if validated and not len(given.x_validation):
        raise ValueError("tuning and early stopping need validation rows: set validation=0.1")
    return given
