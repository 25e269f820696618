"""`VOptimizer`: everything about a step but the update rule."""

import copy
import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from . import schedules
from .compiler.memory import aligned_zeros
from .core import AnySchedule, state_dict
from .core.arithmetic import scale
from .core.configurable import Configurable
from .core.gradients import condition, receive, refuse_huge
from .core.options import NonNegative, Positive, declared, is_epsilon
from .core.parameters import (
    Overrides,
    Parameter,
    Patterns,
    State,
    arrays_of,
    collect,
    matching,
    of_net,
    settings_by_name,
)

STEPS_PER_SWEEP = 256


class VOptimizer(Configurable, ABC):
    """Subclass this, declare options and `slots`, and write `UpdateWeights` and `UpdateBiases`.

    `parameters` is a net, or a mapping of names to float32 or float64 arrays, which are changed in
    place. Arrays with two or more axes are weights, and the others are biases.

    Inside a hook, `self.rate` is the rate for this array at this step, `self.global_step` is 1
    during the first step, and `self.parameter` is the `Parameter` being updated.
    """

    learning_rate: NonNegative = 0.001
    schedule: AnySchedule | None = None
    l2: NonNegative = 0.0
    weight_decay: NonNegative = 0.0
    decay_biases: bool = False
    clip_norm: Positive | None = None
    clip_value: Positive | None = None
    overrides: Overrides | None = None
    frozen: Patterns = ()

    slots: ClassVar[tuple[str, ...]] = ()
    """The state arrays that each parameter gets, zero at the start."""
    optional_slots: ClassVar[Mapping[str, str]] = {}
    """Slot -> the option that needs it. While that is off, the slot is None and takes no memory."""
    shaping_options: ClassVar[tuple[str, ...]] = ()
    """The options that the initial state depends on. They cannot change after the first step."""

    def __init__(self, parameters: Any, **options: Any) -> None:
        # Python reads a plain dict faster than the one that it would make.
        object.__setattr__(self, "__dict__", dict(vars(self)))
        self._net = parameters if hasattr(parameters, "gradients") else None
        given = parameters if self._net is None else of_net(parameters)
        self._parameters = {each.name: each for each in collect(given)}
        self._training_weights: dict[str, np.ndarray] = {}
        self.global_step = 0
        self.configure(options)
        self.rate = self.learning_rate
        self.parameter = next(iter(self._parameters.values()))

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if cls.Step is not VOptimizer.Step:
            raise TypeError(f"{cls.__name__} overrides Step(); use the hooks or before_step()")
        if isinstance(cls.slots, str):
            raise TypeError(f"{cls.__name__}.slots must be a tuple: ({cls.slots!r},)")
        # Not `declared`, which would remember a class that cloudpickle has only half rebuilt.
        for name in inspect.get_annotations(cls).keys() & {
            "rate",
            "global_step",
            "parameter",
            "shared",
        }:
            raise TypeError(f"{cls.__name__} cannot have an option {name!r}: Step() sets it")

    @abstractmethod
    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State, /) -> None:
        """Change `weights` in place. `gradients` is read-only."""

    @abstractmethod
    def UpdateBiases(self, biases: np.ndarray, gradients: np.ndarray, state: State, /) -> None:
        """The same for a bias. Most rules write `UpdateBiases = UpdateWeights`."""

    def Step(self, gradients: Mapping[str, Any] | None = None) -> None:
        """Take one step, on the net's gradients or on those given by name.

        A gradient that is missing, misshapen or not finite is refused before anything changes.
        """
        if self._training_weights:
            raise RuntimeError("the evaluation weights are in use: call use_training_weights()")
        if gradients is None and self._net is not None:
            gradients = self._net.gradients
        active = self._active
        suspects = receive(active, gradients, self._parameters)
        if self._conditions:
            condition(active, self.clip_value, self.clip_norm)
            suspects += [each for each in active if each.l2]
        if suspects:
            refuse_huge(suspects)
        rate = self.learning_rate if self.schedule is None else self._scheduled_rate(self.schedule)

        own = vars(self)  # Goes round the option checks in __setattr__, for speed.
        own["global_step"] += 1
        own["rate"] = rate
        for each in active:
            each.step += 1
        self.before_step(active)
        for each in active:
            own["parameter"], own["rate"] = each, rate * each.rate_scale
            if each.weight_decay:
                self.decay(each.array, each.weight_decay)
            update = self.UpdateBiases if each.is_bias else self.UpdateWeights
            update(each.array, each.gradient, each.state)
        own["rate"] = rate
        if self.global_step % STEPS_PER_SWEEP == 0:
            self._sweep_subnormals()

    # For the rules that need more than the two hooks.

    def initial_state(self, array: np.ndarray) -> dict[str, np.ndarray | None]:
        """One parameter's slots at the start. Override it for other shapes or values."""
        unused = {s for s, option in self.optional_slots.items() if not getattr(self, option)}
        return {
            slot: None if slot in unused else aligned_zeros(array.shape, array.dtype)
            for slot in self.slots
        }

    def initial_shared(self) -> dict[str, Any]:
        """The numbers or arrays that belong to the whole model. They become `self.shared`."""
        return {}

    def before_step(self, parameters: list[Parameter]) -> None:
        """See every unfrozen parameter with its gradient, before the first hook of a step."""

    def decay(self, weights: np.ndarray, weight_decay: float) -> None:
        """Apply decoupled weight decay, just before this array's hook."""
        scale(weights, None, 1 - self.rate * weight_decay)

    def evaluation_weights(self, weights: np.ndarray, state: State) -> np.ndarray | None:
        """The values to evaluate and save, where a rule trains on others."""

    def use_evaluation_weights(self) -> None:
        """Put the evaluation weights into the live arrays. `train` does this by itself."""
        if self._training_weights:
            return
        for name, each in self._parameters.items():
            values = self.evaluation_weights(each.array, each.state)
            if values is not None and each in self._active:
                self._training_weights[name] = each.array.copy()
                each.array[...] = values

    def use_training_weights(self) -> None:
        """Undo `use_evaluation_weights`, exactly."""
        while self._training_weights:
            name, values = self._training_weights.popitem()
            self._parameters[name].array[...] = values

    # Looking in, saving and copying.

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        """Name -> live array."""
        return {name: each.array for name, each in self._parameters.items()}

    @property
    def state(self) -> dict[str, State]:
        """Name -> live state."""
        return {name: each.state for name, each in self._parameters.items()}

    def state_dict(self) -> dict[str, Any]:
        """A copy of the options, the step count and all state, as plain data and arrays."""
        return state_dict.take(self)

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        """Restore a `state_dict`, options included. A mismatch is refused and changes nothing."""
        state_dict.restore(self, saved, vars(schedules))

    def __copy__(self) -> Self:
        return copy.deepcopy(self)  # Half-shared state would be wrong for both.

    def configure(self, options: Mapping[str, Any]) -> None:
        options = self.checked_options(options)
        parameters = list(self._parameters.values())
        settings = settings_by_name(parameters, options)
        frozen = matching(options["frozen"], self._parameters)
        narrowest = min((each.array.dtype for each in parameters), key=lambda d: d.itemsize)
        for name, kind in declared(type(self)).items():
            if is_epsilon(kind) and (options[name] or 1) < np.finfo(narrowest).tiny:
                raise ValueError(f"{name}={options[name]} would vanish in {narrowest}")
        for name in self.shaping_options:
            if self.global_step and options[name] != getattr(self, name):
                raise ValueError(f"{name} shapes the state, so it cannot change after a step")
        switches = self.optional_slots.values()
        reshapes = self.global_step == 0 or any(
            bool(options[name]) != bool(getattr(self, name)) for name in switches
        )

        vars(self).update(options)
        self._active = [each for each in parameters if each.name not in frozen]
        for each in parameters:
            for name, value in settings[each.name].items():
                setattr(each, name, value)
            if reshapes:
                vars(self)["parameter"] = each
                fresh = self.initial_state(each.array)
                kept = arrays_of(each.state) if self.global_step else {}
                each.state = State(
                    **{s: a if a is None else kept.get(s, a) for s, a in fresh.items()}
                )
        if self.global_step == 0:
            self.shared = State(**{k: np.array(v) for k, v in self.initial_shared().items()})
        self._conditions = bool(self.clip_norm or self.clip_value or any(p.l2 for p in parameters))

    def _scheduled_rate(self, schedule: AnySchedule) -> float:
        factor = float(schedule(self.global_step))
        if not 0 <= factor < math.inf:
            raise ValueError(f"the schedule gave {factor} for step {self.global_step}")
        return self.learning_rate * factor

    def _sweep_subnormals(self) -> None:
        """A rule in plain NumPy lets decaying state turn subnormal, which slows many CPUs."""
        for each in self._active:
            for array in arrays_of(each.state).values():
                if array.dtype == each.array.dtype and array.ndim:
                    scale(array, None, 1.0)
