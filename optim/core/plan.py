"""How an optimizer's next step will run: what is compiled, and on which arrays."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import compiler
from ..compiler import CannotFuse, Fused, Guards, aligned_zeros
from .arithmetic import copy_of
from .gradients import (
    SURELY_FINE,
    by_parameter,
    clipped_squares,
    condition,
    conditioned,
    converted,
    copied_magnitude,
    magnitude,
    read_only,
)
from .parameters import Parameter, refuse_read_only, report_rebinding

Clipping = tuple[float | None, float | None]  # By value, and by norm.
_NUMBERS = float, np.floating, int


class Plan:
    """For these unfrozen parameters with these settings. `refresh` follows any other change.

    With `always_copies`, `receive` leaves the gradients in `copies`, which it overwrites each time.
    """

    def __init__(
        self, active: Sequence[Parameter], names: Any, clipping: Clipping, always_copies: bool
    ) -> None:
        # Sorted, so that sums do not depend on the order in which a resumed run lists its arrays.
        self.parameters = sorted(active, key=lambda each: each.name)
        self.names, self.clipping, self._as_given = names, clipping, active
        self.settings = settings_of(self.parameters)
        self.compiled = compiler.CompiledStep([p.array for p in self.parameters], SURELY_FINE)
        self.updates_are_compiled = self.needs_loss = False
        self.plain: dict[str, Callable[..., None]] = {}
        self._pick = _picker([each.name for each in self.parameters])
        self._are_contiguous = all(p.array.flags.carray for p in self.parameters)
        self._has_l2 = any(each.l2 for each in self.parameters)
        self._rebound: list[str] = []
        self._holds: Callable[[Any], bool] = lambda _: False
        self._updates: list[Any] = []
        self._scratch: list[np.ndarray] = []
        self._can_receive = self._plan_receiving(*clipping)
        if always_copies and self._can_receive and not self._scratch:
            self._plan_copying()
        self.copies: dict[str, np.ndarray] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # A copy of an optimizer makes its own.

    def _plan_receiving(self, clip_value: float | None, clip_norm: float | None) -> bool:
        weights, limit = [each.array for each in self.parameters], clip_value or math.inf
        self.compiled.check_with([_call(magnitude, w, w) for w in weights])
        if (self._has_l2 and not self._are_contiguous) or (clip_norm or 1) < 1 / SURELY_FINE:
            return False  # The squares of so small a norm would vanish.
        if clip_norm:
            squares = [_call(clipped_squares, w, w, limit) for w in weights]
            self.compiled.clip_with(squares, clip_norm)
        if clip_value or clip_norm or self._has_l2:
            self._scratch = [aligned_zeros(w.shape, w.dtype) for w in weights]
            pairs = zip(self._scratch, self.parameters, strict=True)
            calls = [
                _call(condition, out, out, p.array if p.l2 else out, 1.0, limit, p.l2)
                for out, p in pairs
            ]
            self.compiled.condition_with(calls, may_grow=self._has_l2)
        return True

    def _plan_copying(self) -> None:
        self._scratch = [aligned_zeros(p.array.shape, p.array.dtype) for p in self.parameters]
        rows = [each.reshape(-1) for each in self._scratch]
        self.compiled.check_with([_call(copied_magnitude, None, row, row) for row in rows])

    def is_for(self, active: Sequence[Parameter], clipping: Clipping) -> bool:
        is_same = set(active) == set(self.parameters) and clipping == self.clipping
        return is_same and self.settings == settings_of(self.parameters)

    def refresh(self, optimizer: Any) -> bool:
        """Follow any change to a hook, a slot or what a hook reads. True if all is compiled."""
        if (self._rebound and self.updates_are_compiled) or not self._holds((optimizer,)):
            self._plan_updates(optimizer)
        elif self._read_floats(optimizer) != self._floats:
            self._follow_floats(optimizer)
        adds_penalty = self.needs_loss and self._has_l2
        return self.updates_are_compiled and self._can_receive and not adds_penalty

    def _plan_updates(self, optimizer: Any) -> None:
        update = getattr(optimizer.update_array, "__func__", None)
        calls, self.plain = [], {}
        for each in self.parameters if isinstance(update, Fused) else ():
            refuse_read_only(each.name, each.array)  # Or the trace would blame the hook.
            calls.append(call := _call(update, *_turn_to(optimizer, each)))
            if update and not call.traced.is_compiled:
                self.plain[each.name] = update.rule  # Saves asking again at each step.
        self._updates = calls
        self.updates_are_compiled = (
            len(calls) == len(self.parameters)
            and self._are_contiguous
            and all(each.suits_loop() for each in calls)
        )
        if self.updates_are_compiled:
            scales = [each.rate_scale for each in self.parameters]
            self.compiled.update_with(calls, scales, [p.steps_missed for p in self.parameters])
        self.needs_loss = any((0, "loss") in each.traced.trace.numbers for each in calls)
        self._watch(optimizer)

    def _watch(self, optimizer: Any) -> None:
        """Note all that the updates rest on, but for the parameters' own `settings`."""
        guards, floats = Guards(), set[str]()
        for name in ("update_array", "shared"):
            guards.note(0, name, getattr(optimizer, name))
        for traced in {each.traced for each in self._updates}:
            guards.include(traced.trace.guards, _is_of_the_optimizer)
            floats.update(name for _, name in filter(_is_of_the_optimizer, traced.settings))
        for state in (optimizer.shared, *[each.state for each in self.parameters]):
            report_rebinding(state, self._rebound)
        self._read_floats = operator.attrgetter(*floats) if floats else lambda _: None
        self._holds, self._floats = guards.test(), self._read_floats(optimizer)
        self._rebound.clear()

    def _follow_floats(self, optimizer: Any) -> None:
        """A new value of a float option is only a new input, unless it takes another branch."""
        numbers = []
        for each, call in zip(self.parameters, self._updates, strict=True):
            if not call.traced.holds(arguments := _turn_to(optimizer, each)):
                return self._plan_updates(optimizer)
            numbers.append(call.traced.steady_numbers(arguments))
        if self.updates_are_compiled:
            self.compiled.renumber(numbers)
        self._floats = self._read_floats(optimizer)
        return None

    def pick(self, gradients: Any) -> tuple[Any, ...]:
        """The gradients in the order of `parameters`."""
        if isinstance(gradients, dict) and len(gradients) == len(self.parameters):
            try:
                return self._pick(gradients)
            except KeyError:
                pass
        return tuple(by_parameter(self.parameters, gradients, self.names))

    def take(self, gradients: Any, step: int, rate: float, loss: Any) -> bool:
        """Take the whole step in one call. After False, nothing has changed."""
        is_fine = (
            not self.needs_loss
            if loss is None
            else isinstance(loss, _NUMBERS) and math.isfinite(loss)
        )
        return is_fine and self.compiled.take(self.pick(gradients), step, rate, float(loss or 0))

    def receive(self, given: Any, keeps_copies: bool) -> None:
        """Give each parameter its gradient, or refuse them all."""
        gradients: Any = self.pick(given)
        self.copies = {}
        is_ordinary = self.compiled.receive(gradients)
        if not is_ordinary and (misfits := self.compiled.misfits()):
            gradients = by_parameter(self.parameters, given, self.names)
            for place in misfits:
                gradients[place] = converted(self.parameters[place], gradients[place])
            is_ordinary = self.compiled.receive(tuple(gradients))
        if not (is_ordinary and self._can_receive):
            # In the caller's order, so that an error names the first array at fault.
            by_name = {p.name: g for p, g in zip(self.parameters, gradients, strict=True)}
            given = [by_name[each.name] for each in self._as_given]
            results = conditioned(self._as_given, given, *self.clipping)
            by_name = {p.name: g for p, g in zip(self._as_given, results, strict=True)}
            gradients = self._pick(by_name)
        elif self._scratch:
            gradients, keeps_copies = self._scratch, False
            self.copies = {p.name: g for p, g in zip(self.parameters, gradients, strict=True)}
        for each, gradient in zip(self.parameters, gradients, strict=True):
            each.gradient = read_only(copy_of(gradient) if keeps_copies else gradient)

    def update(self, step: int, rate: float, loss: float | None) -> bool:
        """Update every array in one call, unless that would not do what the hooks do one by one."""
        if not self.updates_are_compiled or (loss is None and self.needs_loss):
            return False
        if self.settings != settings_of(self.parameters):  # `before_step` has changed them.
            return False
        gradients = tuple([each.gradient for each in self.parameters])
        return self.compiled.update(gradients, step, rate, loss or 0.0)


def why_not_fused(optimizer: Any, hook: Callable[..., Any]) -> str | None:
    """What stops this plain function from being a `fused` hook of the optimizer, if anything."""
    for each in optimizer._parameters.values():
        try:
            traced = Fused(hook).traced(_turn_to(optimizer, each))
        except CannotFuse as error:
            return str(error)
        if not traced.is_compiled:
            return "it calls a hook that is not fused"
    return None


_get_settings = operator.attrgetter("rate_scale", "steps_missed", "weight_decay", "l2", "state")


def settings_of(parameters: Sequence[Parameter]) -> list[Any]:
    return list(map(_get_settings, parameters))


def _call(function: Any, *arguments: Any) -> Any:
    return function.traced(arguments).call(arguments)


def _turn_to(optimizer: Any, parameter: Parameter) -> tuple[Any, ...]:
    """Make this `optimizer.parameter`, and give a hook's arguments. Its weights stand for g."""
    vars(optimizer)["parameter"] = parameter
    return optimizer, parameter.array, read_only(parameter.array), parameter.state


def _picker(names: list[str]) -> Callable[[Any], tuple[Any, ...]]:
    if len(names) > 1:
        return operator.itemgetter(*names)
    return lambda gradients: tuple([gradients[name] for name in names])


def _is_of_the_optimizer(path: tuple[int, str]) -> bool:
    return path[0] == 0 and not path[1].startswith("parameter.")
