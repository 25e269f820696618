"""`VOptimizer`: everything about a step but the update rule."""

import copy
import functools
from abc import ABC, abstractmethod
from annotationlib import Format, get_annotations
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self, cast

import numpy as np

from . import schedules
from .compiler import aligned_zeros, fused
from .core import (
    AnySchedule,
    Clock,
    Closure,
    Configurable,
    NonNegative,
    Overrides,
    Parameter,
    Patterns,
    Plan,
    Positive,
    State,
    Stepping,
    arrays_of,
    checked_loss,
    closures,
    collect,
    conditioned,
    l2_penalty,
    matching,
    names_used,
    of_net,
    refuse_vanishing_epsilon,
    settings_by_name,
    state_dict,
)

_SET_BY_STEP = {"rate", "global_step", "parameter", "shared", "loss", "evaluations"}


class VOptimizer(Stepping, Configurable, ABC):
    """Subclass this, declare options and `slots`, and write `UpdateWeights` and `UpdateBiases`.

    `parameters` is a net, a mapping of names to float32 or float64 arrays, or a list of
    `Parameter`s. The arrays are changed in place. Those with two or more axes are weights, and the
    others are biases.

    Inside a hook, `self.rate` is the rate for this array at this step, and `self.parameter` is the
    `Parameter` being updated, whose `step` is 1 during its first update. `self.loss` is the
    batch's loss, with l2·Σw²/2 added if `l2` is on.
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

    loss = cast(float, closures.MissingLoss())

    def __init__(self, parameters: Any, **options: Any) -> None:
        # Python reads a plain dict faster than the one that it would make.
        object.__setattr__(self, "__dict__", dict(vars(self)))
        self._net = parameters if hasattr(parameters, "gradients") else None
        given = parameters if self._net is None else of_net(parameters)
        self._parameters = {each.name: each for each in collect(given)}
        self._clock, self._extra_evaluations, self._run_seed = Clock(), 0, 0
        self._plan: Plan | None = None
        self._swapped: dict[str, tuple[np.ndarray, np.ndarray]] = {}  # Training, evaluation.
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
        if taken := get_annotations(cls, format=Format.FORWARDREF).keys() & _SET_BY_STEP:
            raise TypeError(f"{cls.__name__} cannot have an option {min(taken)!r}: Step() sets it")

    @abstractmethod
    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State, /) -> None:
        """Change `weights` in place. `gradients` is read-only."""

    @abstractmethod
    def UpdateBiases(self, biases: np.ndarray, gradients: np.ndarray, state: State, /) -> None:
        """The same for a bias. Most rules write `UpdateBiases = UpdateWeights`."""

    def Step(
        self,
        gradients: Mapping[str, Any] | None = None,
        *,
        loss: float | None = None,
        closure: Closure | None = None,
    ) -> None:
        """Take one step, on the gradients given by name, or else the closure's, or else the net's.

        `closure()` gives (loss, gradients) at the live weights, always on the same batch. A
        gradient that is missing, misshapen or not finite is refused, and nothing changes. A step
        that raises any error is not counted.
        """
        if self._swapped:
            raise RuntimeError("the evaluation weights are in use: call use_training_weights()")
        if gradients is None and closure is not None:
            loss, gradients = closures.call(closure)
        elif gradients is None and self._net is not None:
            gradients = self._net.gradients
        self._step_at(self._rate_at(self._clock.steps), gradients, loss, closure)

    @fused
    def update_array(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        """All that a step does to one array. It is one compiled loop if all that it calls is."""
        if self.parameter.weight_decay:
            self.decay(weights, self.parameter.weight_decay)
        update = self.UpdateBiases if self.parameter.is_bias else self.UpdateWeights
        update(weights, gradients, state)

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

    def weight_decay_of(self, parameter: Parameter, options: Mapping[str, Any]) -> float:
        """One array's decay under these options, before `decay_biases` and `overrides` apply."""
        return options["weight_decay"]

    @fused
    def decay(self, weights: np.ndarray, weight_decay: float) -> None:
        """Apply decoupled weight decay, just before this array's hook."""
        weights *= 1 - self.rate * weight_decay

    def evaluate(self) -> tuple[float, dict[str, np.ndarray]]:
        """The batch's loss and a copy of its gradients by name, at the weights as they are now.

        The gradients are checked, clipped and given `l2`, as the step's own are. If they are
        refused and the rule lets the error through, the whole step is undone.
        """
        active = self._active
        loss, found = closures.evaluated(self._closure_for(1), active, self._parameters)
        found = conditioned(active, found, *self._clipping())
        return checked_loss(loss) + l2_penalty(active), {
            p.name: g for p, g in zip(active, found, strict=True)
        }

    def hessian_times(self, vectors: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """H·v by name, for the batch's loss with `l2`. It costs two gradient evaluations."""
        return closures.hessian_times(self._closure_for(2), self._active, self._parameters, vectors)

    @property
    def uses_closure(self) -> bool:
        """Whether the coming step may evaluate again, and so needs a copy of all to go back to.

        True if the rule's code names `evaluate` or `hessian_times`. A rule that seldom evaluates
        can override this, and save that copy.
        """
        return not self._names_used().isdisjoint(("evaluate", "hessian_times"))

    @property
    def uses_loss(self) -> bool:
        """Whether the rule's code names `loss`. If not, a caller need not work it out."""
        return "loss" in self._names_used()

    @functools.cached_property
    def rng(self) -> np.random.Generator:
        """For a rule that draws random numbers. It is saved with the state."""
        return np.random.default_rng([self._run_seed, getattr(self, "seed", 0)])

    def reseed(self, run_seed: int) -> None:
        """Start `rng` afresh, from a run's seed and from the option `seed`, if there is one."""
        vars(self).pop("rng", None)
        self._run_seed = run_seed

    # For rules that train on one set of weights, and are judged on another.

    def evaluation_weights(self, weights: np.ndarray, state: State) -> np.ndarray | None:
        """The values to evaluate and save, where a rule trains on others."""

    def after_edit(self, weights: np.ndarray, edited: np.ndarray, state: State) -> None:
        """Someone set the evaluation weights where `edited` is true, and training goes on there."""

    def use_evaluation_weights(self) -> None:
        """Put the evaluation weights into the live arrays. `train` does this by itself."""
        if self._swapped:
            return
        for each in self._active:
            vars(self)["parameter"] = each
            if (values := self.evaluation_weights(each.array, each.state)) is not None:
                training, each.array[...] = each.array.copy(), values
                self._swapped[each.name] = training, each.array.copy()

    def use_training_weights(self) -> None:
        """Undo `use_evaluation_weights` exactly, but keep any weights that were set since."""
        while self._swapped:
            name, (training, shown) = self._swapped.popitem()
            vars(self)["parameter"] = each = self._parameters[name]
            edited = np.asarray(each.array != shown)
            np.copyto(each.array, training, where=~edited)
            if edited.any():
                self.after_edit(each.array, edited, each.state)

    # Looking in, saving and copying.

    @property
    def global_step(self) -> int:
        """The steps taken, with the one under way."""
        return self._clock.steps

    @global_step.setter
    def global_step(self, steps: int) -> None:
        self._clock.steps = steps

    @property
    def evaluations(self) -> int:
        """The gradients worked out so far: one for each step, and those that the rule asked for."""
        return self.global_step + self._extra_evaluations

    @evaluations.setter
    def evaluations(self, count: int) -> None:
        self._extra_evaluations = count - self.global_step

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        """Name -> live array."""
        return {name: each.array for name, each in self._parameters.items()}

    @property
    def state(self) -> dict[str, State]:
        """Name -> live state."""
        return {name: each.state for name, each in self._parameters.items()}

    def state_dict(self) -> dict[str, Any]:
        """A copy of the options, the step counts and all state, as plain data and arrays."""
        return state_dict.take(self)

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        """Restore a `state_dict`, options included. A mismatch is refused and changes nothing."""
        restored = state_dict.restored(self, saved, vars(schedules))
        vars(self).pop("rng", None)
        vars(self).update(vars(restored))

    def upgraded_state(self, saved: dict[str, Any]) -> dict[str, Any]:
        """Bring a copy of a format-1 `state_dict` up to date, if this rule's slots have changed."""
        return saved

    def backup(self, with_weights: bool = True) -> Callable[[], None]:
        """A function that puts all state, and the weights, back to what they are now."""
        return self.backup_without((), with_weights)

    def backup_for_step(self) -> Callable[[], None]:
        """What undoes the coming step if an evaluation fails. A rule may know a cheaper way."""
        return self.backup()

    def backup_without(self, spared: tuple[str, ...], with_weights: bool) -> Callable[[], None]:
        """As `backup`, but leaving out the slots that are named."""
        active, rng = self._active, vars(self).get("rng")
        states = [self.shared, *[each.state for each in active]]
        slots = [
            a for state in states for name, a in arrays_of(state).items() if name not in spared
        ]
        restore_arrays = closures.backup(
            [*[each.array for each in active if with_weights], *slots], states
        )
        counts = self.global_step, self.evaluations, self.rate
        drawn = {} if rng is None else {"rng": copy.deepcopy(rng)}

        def restore() -> None:
            restore_arrays()
            self.global_step, self.evaluations, self.rate = counts
            self._plan = None
            vars(self).pop("rng", None)
            vars(self).update(drawn)

        return restore

    def __copy__(self) -> Self:
        return copy.deepcopy(self)  # Half-shared state would be wrong for both.

    def configure(self, options: Mapping[str, Any]) -> None:
        options = self.checked_options(options)
        parameters = list(self._parameters.values())
        settings = self._settings(options)
        frozen = matching(options["frozen"], self._parameters)
        refuse_vanishing_epsilon(type(self), options, parameters)
        is_new = self.global_step == 0
        for name in self.shaping_options:
            if not is_new and options[name] != getattr(self, name):
                raise ValueError(f"{name} shapes the state, so it cannot change after a step")
        switches = self.optional_slots.values()
        reshapes = is_new or any(bool(options[n]) != bool(getattr(self, n)) for n in switches)

        vars(self).update(options)
        self._active = [each for each in parameters if each.name not in frozen]
        for each in parameters:
            each.follow(Clock() if each.name in frozen else self._clock, each.step)
            for name, value in settings[each.name].items():
                setattr(each, name, value)
            if reshapes:
                self._reshape_state(each, kept={} if is_new else arrays_of(each.state))
        if is_new:
            self.shared = State(**{k: np.array(v) for k, v in self.initial_shared().items()})
        if self._plan and not self._plan.is_for(self._active, self._clipping()):
            self._plan = None

    def _settings(self, options: Mapping[str, Any]) -> dict[str, Any]:
        return settings_by_name(self._parameters.values(), options, self.weight_decay_of)

    def _reshape_state(self, parameter: Parameter, kept: Mapping[str, np.ndarray]) -> None:
        vars(self)["parameter"] = parameter
        fresh = self.initial_state(parameter.array)
        parameter.state = State(**{s: a if a is None else kept.get(s, a) for s, a in fresh.items()})

    def _names_used(self) -> frozenset[str]:
        return names_used(self, VOptimizer)

    _originals: ClassVar[Mapping[str, Any]] = {"Step": Step, "before_step": before_step}
