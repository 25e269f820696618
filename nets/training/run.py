"""The state of a training run: what callbacks see, and what a checkpoint holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...optim import VOptimizer
from ...optim.core import require_same, to_plain
from ..net import DeepNet
from .callbacks import Callback, EarlyStopping


class History(dict[str, list[float]]):
    """Name -> one value per epoch. `seconds` stands apart, as it alone differs between reruns."""

    def __init__(self) -> None:
        self.seconds: list[float] = []
        """The time spent on steps, less any compiling, up to the end of each epoch."""
        self.best_epoch: int | None = None
        """With early stopping, the epoch (from 1) whose weights the net has."""


class Diverged(FloatingPointError):
    """Training met a number that is not finite. `history` holds the epochs before that."""

    history: History


@dataclass
class Place:
    """How far a run has come."""

    epoch: int = 0
    row: int = 0
    loss_sum: float = 0.0
    seconds: float = 0.0
    first_step: int = 0


@dataclass
class Run:
    net: DeepNet
    optimizer: VOptimizer
    epochs: int
    settings: dict[str, Any]
    early_stopping: EarlyStopping
    callbacks: list[Callback]
    place: Place = field(default_factory=Place)
    history: History = field(default_factory=History)
    loss: float = 0.0
    stopping: bool = False

    def __post_init__(self) -> None:
        self.first_options = to_plain(self.optimizer.options, progress=False)

    @property
    def epoch(self) -> int:
        """The number of finished epochs."""
        return self.place.epoch

    def stop(self) -> None:
        """End the run after this step."""
        self.stopping = True

    def state_dict(self) -> dict[str, Any]:
        return {
            "net": self.net.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "epochs": self.epochs,
            "settings": self.settings,
            "first_options": self.first_options,
            "last_options": to_plain(self.optimizer.options, progress=False),
            "place": vars(self.place),
            "history": self.history,
            "seconds": self.history.seconds,
            "early_stopping": vars(self.early_stopping),
            "callbacks": [state for each in self.callbacks if (state := each.state_dict())],
        }

    def resume(self, saved: Mapping[str, Any]) -> None:
        """Carry on from a `state_dict`, or name the way in which this run differs from it."""
        stateful = [each for each in self.callbacks if each.state_dict()]
        try:
            if "optimizer" not in saved:
                raise ValueError("the file holds a net alone")
            require_same("the net's", saved["net"]["settings"], self.net.settings)
            require_same("the setting", saved["settings"], self.settings)
            first, state = saved["first_options"], saved["optimizer"]
            if self.epochs > saved["epochs"] and _is_stretched(first, self.first_options):
                first = first | {"schedule": self.first_options["schedule"]}
                longer = {"schedule": to_plain(self.optimizer.schedule)}
                state = state | {"options": state["options"] | longer}
            if self.first_options != saved["last_options"]:  # A callback may have changed them.
                require_same("the option", first, self.first_options)
            if len(saved["callbacks"]) != len(stateful):
                raise ValueError(f"it had {len(saved['callbacks'])} callbacks with state")
            place = Place(**saved["place"])
            if (begun := place.epoch + bool(place.row)) > self.epochs:
                raise ValueError(f"it has reached epoch {begun}, past epochs={self.epochs}")
            self.optimizer.load_state_dict(state)
        except ValueError as error:
            raise ValueError(f"cannot resume: {error}") from None
        self.net.load_state_dict(saved["net"])
        self.place, self.first_options = place, first
        self.history.update(saved["history"])
        self.history.seconds = saved["seconds"]
        self.early_stopping = EarlyStopping(**saved["early_stopping"])
        for callback, own in zip(stateful, saved["callbacks"], strict=True):
            callback.load_state_dict(own)


def _is_stretched(old_options: Mapping[str, Any], new_options: Mapping[str, Any]) -> bool:
    """Whether the two schedules differ, and only in their lengths."""

    def outline(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        lengths = ("steps", "milestones", "every", "period")
        return {name: outline(item) for name, item in value.items() if name not in lengths}

    old, new = old_options["schedule"], new_options["schedule"]
    return old != new and outline(old) == outline(new)
