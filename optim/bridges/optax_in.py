"""An optax transformation, driven as one of our optimizers."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
import optax

from ..core import Parameter, closures
from .foreign import Foreign
from .optax_state import by_place, filled, keeping
from .optax_update import Update
from .signatures import arguments_of, public_name


class FromOptax(Foreign):
    """`states` maps the names of a group of arrays to its optax state.

    optax counts steps for a whole tree. So arrays that join late, or that have their own rate or
    decay, get a state of their own, as in `optax.partition`.
    """

    _restarts = ("states", "_updates")

    @classmethod
    def arguments_for(cls, source: Any) -> dict[str, Any]:
        if not callable(source) or isinstance(source, type):
            raise TypeError(
                "from_optax takes the function that makes a transformation, as in "
                f"from_optax(optax.lion), not a {type(source).__name__}"
            )
        found = arguments_of(source)
        for name in cls.RATE_NAMES:
            if name in found and found[name].default is None:  # Which leaves the step unscaled.
                found[name] = found[name].replace(default=1.0)
        return found

    def start(self) -> None:
        made = self.source(**self.keywords(self.learning_rate, self.weight_decay))
        if not isinstance(made, optax.GradientTransformation):
            raise TypeError(f"{public_name(self.source)} makes no optax.GradientTransformation")
        self._is_wide = any(array.dtype == np.float64 for array in self.parameters.values())
        self.states: dict[tuple[str, ...], Any] = {}
        self._updates: dict[tuple[str, ...], Update] = {}
        update = self._new_update(list(self._parameters.values()))
        self._extras, self._evaluates = update.extras, update.evaluates

    def _new_update(self, members: list[Parameter]) -> Update:
        rate_name = self.arguments.get("learning_rate", [None])[0]
        keywords = self.keywords(0.0, members[0].weight_decay)
        with jax.enable_x64(self._is_wide):
            return Update(self.source, keywords, rate_name, _tree(members))

    def _join(self, members: list[Parameter]) -> tuple[str, ...]:
        names = tuple(each.name for each in members)
        self._updates[names] = self._new_update(members)
        rate = float(self.shared.first_rate) * members[0].rate_scale
        self.states[names] = self._updates[names].init(_tree(members), rate)
        return names

    # The step.

    @property
    def uses_closure(self) -> bool:
        return self._evaluates or super().uses_closure

    @property
    def uses_loss(self) -> bool:
        return "value" in self._extras or super().uses_loss

    def their_step(self, rate: float) -> None:
        active = {each.name: each for each in self._active}
        # A line search is over all arrays at once, so the frozen ones join at the start.
        wanted = self._parameters if "value_fn" in self._extras else active
        with jax.enable_x64(self._is_wide):
            if joining := wanted.keys() - set[str]().union(*self.states):
                for members in self.groups(p for name, p in wanted.items() if name in joining):
                    self._join(members)
            if len(self.states) > 1 and "value_fn" in self._extras:
                raise ValueError(
                    f"{type(self).__name__} searches along one direction for all arrays, so none "
                    "can have its own rate or decay"
                )
            for names in self.states:
                if not active.keys().isdisjoint(names):
                    self._step_group(names, active, rate)

    def _step_group(self, names: tuple[str, ...], active: Mapping[str, Any], rate: float) -> None:
        members, before = [self._parameters[name] for name in names], self.states[names]
        frozen = {
            each.name: np.zeros_like(each.array) for each in members if each.name not in active
        }
        weights, given = _tree(members), {each.name: each.gradient for each in members} | frozen
        gradients = {p.name: _outputs_last(p, given[p.name]) for p in members}
        loss = self.loss if "value" in self._extras else 0.0
        start = {n: w.copy() for n, w in weights.items()} if self._evaluates else weights
        moved, after = self._updates[names](
            start, gradients, before, rate * members[0].rate_scale, loss, _Batch(self, members)
        )
        moved = {name: np.asarray(moved[name]) for name in names if name not in frozen}
        self.states[names] = keeping(before, after, frozen) if frozen else after
        for name, values in moved.items():
            weights[name][...] = values

    def their_evaluation_weights(self) -> dict[str, np.ndarray]:
        shown = {}
        # It may be within the state of a chain, or of a partition that gives it only some arrays.
        for state in filter(_is_schedule_free, jax.tree.leaves(self.states, _is_schedule_free)):
            own = {n: z for n, z in state.z.items() if not isinstance(z, optax.MaskedNode)}
            members, state = [self._parameters[name] for name in own], state._replace(z=own)
            with jax.enable_x64(self._is_wide):
                found: Any = optax.contrib.schedule_free_eval_params(state, _tree(members))
            for each in members:
                shown[each.name] = np.empty_like(each.array)
                _outputs_last(each, shown[each.name])[...] = found[each.name]
        return shown

    # Their state.

    def their_state(self) -> Any:
        return [
            {"names": list(names), "leaves": by_place(state, names)}
            for names, state in self.states.items()
        ]

    def load_their_state(self, saved: Any) -> None:
        with jax.enable_x64(self._is_wide):
            for group in saved:
                names = self._join([self._parameters[name] for name in group["names"]])
                self.states[names] = filled(self.states[names], names, group["leaves"])

    def backup_theirs(self) -> Callable[[], None]:
        states = dict(self.states)  # JAX's arrays never change.
        return lambda: vars(self).update(states=dict(states))


class _Batch:
    """The loss as a function of one group's arrays, in optax's layout."""

    def __init__(self, owner: FromOptax, members: list[Parameter]) -> None:
        self.owner, self.members = owner, members

    def value_and_gradients(self, weights: Mapping[str, np.ndarray]) -> Any:
        put_back = closures.backup([each.array for each in self.members], [])
        for each in self.members:
            if each in self.owner._active:
                _outputs_last(each, each.array)[...] = weights[each.name]
        try:
            loss, gradients = self.owner.evaluate()
        finally:
            put_back()
        return loss, self._theirs(gradients)

    def hessian_times(self, vectors: Mapping[str, np.ndarray]) -> Any:
        along = {p.name: np.empty_like(p.array) for p in self.members if p in self.owner._active}
        for name, vector in along.items():
            _outputs_last(self.owner._parameters[name], vector)[...] = vectors[name]
        return self._theirs(self.owner.hessian_times(along))

    def _theirs(self, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {
            each.name: _outputs_last(each, arrays.get(each.name, np.zeros_like(each.array)))
            for each in self.members
        }


def _is_schedule_free(state: Any) -> bool:
    return isinstance(state, optax.contrib.ScheduleFreeState)


def _outputs_last(parameter: Parameter, array: np.ndarray) -> np.ndarray:
    """A view of an array of this parameter's shape, as Flax would lay the layer out."""
    if parameter.role != "weight" or parameter.output_axis in (None, -1):
        return array
    if parameter.output_axis == 0:  # A kernel of (outputs, inputs, …).
        return np.moveaxis(array, (0, 1), (-1, -2))
    return np.moveaxis(array, parameter.output_axis, -1)


def _tree(members: list[Parameter]) -> dict[str, np.ndarray]:
    return {each.name: _outputs_last(each, each.array) for each in members}
