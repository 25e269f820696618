"""The state of a training run: what callbacks see, and what a checkpoint holds."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...optim import VOptimizer
from ...optim.core import require_same, to_plain
from .objective import Objective
from .stopping import EarlyStopping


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


class Callback:
    """Override any of these. A plain function of the run is called as `on_epoch` is."""

    steps_between_calls = 1
    """`on_step` follows each step whose number is a multiple of this. The rest need no Python."""

    def on_step(self, run: Run) -> None:
        """After a step. `run.loss` is the batch's loss."""

    def on_epoch(self, run: Run) -> None:
        """After each epoch, with `run.history` up to date and the evaluation weights in the net."""

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint should keep of this callback: plain data and arrays."""
        return {}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """Take back what `state_dict` gave."""


@dataclass
class EachEpoch(Callback):
    function: Callable[[Run], Any]

    def on_epoch(self, run: Run) -> None:
        self.function(run)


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
    objective: Objective
    optimizer: VOptimizer
    epochs: int
    settings: dict[str, Any]
    early_stopping: EarlyStopping
    callbacks: list[Callback]
    place: Place = field(default_factory=Place)
    history: History = field(default_factory=History)
    loss: float = 0.0
    stopping: bool = False
    has_had_rate: bool = False

    @property
    def net(self) -> Any:
        return self.objective.net

    @property
    def epoch(self) -> int:
        """The number of finished epochs."""
        return self.place.epoch

    def stop(self) -> None:
        """End the run after this step."""
        self.stopping = True

    def begin(self) -> None:
        """Note what callbacks may change, so that a rerun of the same script is known as such."""
        self._first_options = to_plain(self.optimizer.options, progress=False)
        self._first_net = self.objective.outline()

    def state_dict(self) -> dict[str, Any]:
        """A copy of all but the history."""
        own_states = [each.state_dict() for each in self.callbacks]
        return {
            "net": self.objective.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "epochs": self.epochs,
            "settings": self.settings,
            "first_net": self._first_net,
            "first_options": self._first_options,
            "last_options": to_plain(self.optimizer.options, progress=False),
            "place": vars(self.place).copy(),
            "early_stopping": vars(self.early_stopping).copy(),
            "callbacks": copy.deepcopy([state for state in own_states if state]),
        }

    def resume(self, saved: Mapping[str, Any]) -> None:
        """Carry on from a checkpoint, or name the way in which this run differs from it."""
        stateful = [each for each in self.callbacks if each.state_dict()]
        try:
            if "optimizer" not in saved:
                raise ValueError("the file holds a net alone")
            self.objective.require_same_net(saved, self._first_net)
            require_same("the setting", saved["settings"], self.settings)
            first_options, state = self._matched_options(saved)
            if len(saved["callbacks"]) != len(stateful):
                raise ValueError(f"it had {len(saved['callbacks'])} callbacks with state")
            place = Place(**saved["place"])
            begun = place.epoch + 1 if place.row else place.epoch
            if begun > self.epochs:
                raise ValueError(f"it has reached epoch {begun}, past epochs={self.epochs}")
            self.optimizer.load_state_dict(state)
        except ValueError as error:
            raise ValueError(f"cannot resume: {error}") from None
        self.objective.load_state_dict(saved["net"])
        self.place, self._first_options = place, first_options
        self._first_net = saved.get("first_net", self._first_net)
        self.history.update(saved["history"])
        self.history.seconds = saved["seconds"]
        self.early_stopping = EarlyStopping(**saved["early_stopping"])
        for callback, own in zip(stateful, saved["callbacks"], strict=True):
            callback.load_state_dict(own)

    def _matched_options(self, saved: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The saved run's first options and optimizer, with a schedule that has grown longer."""
        # An option that the rule has gained since then was at its default.
        defaults = to_plain(self.optimizer.defaults(), progress=False)
        first, last = defaults | saved["first_options"], defaults | saved["last_options"]
        state = saved["optimizer"]
        if self.epochs > saved["epochs"] and _is_stretched(first, self._first_options):
            first = first | {"schedule": self._first_options["schedule"]}
            longer = {"schedule": to_plain(self.optimizer.schedule)}
            state = state | {"options": state["options"] | longer}
        if self._first_options != last:
            require_same("the option", first, self._first_options)
        return first, state


def _is_stretched(old_options: Mapping[str, Any], new_options: Mapping[str, Any]) -> bool:
    """Whether the two schedules differ, and only in their lengths."""

    def shape(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        lengths = ("steps", "milestones", "every", "period")
        return {name: shape(item) for name, item in value.items() if name not in lengths}

    old, new = old_options["schedule"], new_options["schedule"]
    return old != new and shape(old) == shape(new)
