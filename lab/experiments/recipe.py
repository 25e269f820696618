"""The net and the training that every optimizer in an experiment gets."""

import dataclasses
import inspect
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from ...data import Dataset, load
from ...nets import DeepNet
from ...optim.core import Count, checked, to_plain, unknown
from ..user_code import from_file
from .schedules import make_schedule

VALIDATION_SHARE = 0.1
_NETS_KEYWORDS = inspect.signature(DeepNet).parameters


@dataclass(frozen=True)
class Recipe:
    """With no hidden layer, the net is the linear softmax, started from 0.01·N(0, 1)."""

    hidden: Annotated[Sequence[Any], "The widths of hidden layers. [default: none]"] = ()
    activation: Annotated[Any, "A name from `voptim list`, or your own class."] = "relu"
    bias: Annotated[bool, "Whether layers have biases. [default: bias]"] = True
    init: Annotated[str | float | None, "he, glorot, normal or a standard deviation."] = None
    dropout: Annotated[float, "The share of hidden values dropped in training."] = 0.0
    l1: Annotated[float, "Add this times the sum of |w| to the loss."] = 0.0
    l2: Annotated[float, "Add this times half the sum of squared w to the loss."] = 0.0
    epochs: Annotated[int, "Passes over the training rows."] = 20
    batch_size: Annotated[int, "Rows per step."] = 64
    schedule: Annotated[Any, "As cosine or step:every=5,factor=0.1, in epochs."] = "constant"
    warmup: Annotated[float, "Raise the rate over this many epochs."] = 0.0
    class_weights: Annotated[str | None, "Give every class the same total weight."] = None
    patience: Annotated[int | None, "Stop early, and keep the best weights."] = None
    min_delta: float = 0.0
    _schedule: Any = dataclasses.field(init=False, repr=False)

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size"):
            checked(name, Count, getattr(self, name))
        checked("patience", Count | None, self.patience)
        if self.class_weights not in (None, "balanced"):
            raise ValueError(f"`class_weights` must be 'balanced' or None: {self.class_weights!r}")
        object.__setattr__(self, "activation", from_file(self.activation))
        object.__setattr__(self, "_schedule", from_file(self.schedule))  # Read its file only once.
        if isinstance(self.hidden, int):
            object.__setattr__(self, "hidden", [self.hidden])

    def net(self, data: Dataset, seed: int) -> DeepNet:
        if self.class_weights and data.task == "regression":
            raise ValueError("class weights need classes, and this is a regression")
        loss = "softmax" if data.task == "classification" else "mse"
        widths, dtype = [data.x_train.shape[1], *self.hidden, data.outputs], data.x_train.dtype
        given = {name: value for name, value in vars(self).items() if name in _NETS_KEYWORDS}
        if self.init is None:
            given["init"] = "he" if self.hidden else "normal"
        return DeepNet(widths, loss=loss, seed=seed, dtype=dtype, **given)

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
        raise ValueError(f"`{'`, `'.join(options)}` cannot apply to data that is already loaded")
    if validated and not len(given.x_validation):
        raise ValueError("tuning and early stopping need validation rows: set `validation=0.1`")
    return given
