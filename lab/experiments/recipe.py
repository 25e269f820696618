"""The training that every optimizer in an experiment gets, whatever the problem."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from ...optim.core import Count, checked, to_plain, unknown
from ..user_code import from_file
from .measures import MEASURES
from .schedules import make_schedule


@dataclass(frozen=True)
class Recipe:
    epochs: Annotated[int, "Passes over the training rows."] = 20
    schedule: Annotated[
        Any, "How the rate changes, as cosine or step:every=5,factor=0.1. Lengths are in epochs."
    ] = "constant"
    warmup: Annotated[float, "Raise the rate from near zero over this many epochs."] = 0.0
    patience: Annotated[
        int | None,
        "Stop after this many epochs with no lower validation loss. Keeps the best weights.",
    ] = None
    min_delta: float = 0.0
    score_every: Annotated[
        int | None, "Score the model this many steps apart, as well as after each epoch."
    ] = None
    measure: Annotated[
        Sequence[str],
        "Also plot the size of each layer's updates, or the Hessian's largest eigenvalue.",
    ] = ()
    loaded_schedule: Any = dataclasses.field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "epochs", checked("epochs", Count, self.epochs))
        for name in ("patience", "score_every"):
            object.__setattr__(self, name, checked(name, Count | None, getattr(self, name)))
        given = [self.measure] if isinstance(self.measure, str) else self.measure
        names = {name.strip() for each in given for name in each.split(",")}
        if others := names - {*MEASURES}:
            raise ValueError(unknown("measure", min(others), MEASURES))
        object.__setattr__(self, "measure", sorted(names))
        object.__setattr__(self, "loaded_schedule", from_file(self.schedule))

    def schedule_for(self, steps_per_epoch: int) -> Any:
        return make_schedule(self.loaded_schedule, self.warmup, self.epochs, steps_per_epoch)

    def config(self) -> dict[str, Any]:
        extras = {name: getattr(self, name) for name in ("min_delta", "score_every", "measure")}
        return {
            "epochs": self.epochs,
            "patience": self.patience,
            "schedule": to_plain(self.schedule, progress=False),
            "warmup": self.warmup,
            **{name: value for name, value in extras.items() if value},
        }


RECIPE_SETTINGS = [each.name for each in dataclasses.fields(Recipe) if each.init]


def split_settings(settings: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those for a `Recipe`, and those for the problem."""
    own = {name: value for name, value in settings.items() if name in RECIPE_SETTINGS}
    return own, {name: value for name, value in settings.items() if name not in own}
