"""`Wrapper`: an optimizer that holds other optimizers, on the same arrays."""

import glob
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from ..base import VOptimizer
from ..compiler import fused
from ..core import Parameter, Plan, State, matching, names_used, require_same
from .classes import Wrapping


class Wrapper(VOptimizer, metaclass=Wrapping):
    """Subclass this with options and slots, like any optimizer.

    A step calls `before_step`, then `inner_step`, in which the wrapped rule moves the weights, and
    then the two hooks. Override any of them. The wrapper checks and clips the gradients and follows
    the schedule, and the rule within does the weight decay.
    """

    rules: ClassVar[Mapping[str, Any]] = {}
    """Pattern of names -> the wrapped class. `optimizers` has the instances, by pattern too."""
    takes_many: ClassVar[bool] = False
    clips_within: ClassVar[bool] = False
    """Whether clipping and `l2` are left to the rule within."""

    def inner_step(self, parameters: list[Parameter]) -> None:
        """Have the wrapped rule take a step along each parameter's `gradient`."""
        loss = vars(self).get("loss")  # `self.loss` raises an error if the step was given none.
        for inner in self.optimizers.values():
            gradients = {p.name: p.gradient for p in parameters if self._owners[p.name] is inner}
            inner._step_at(self._rate_for(inner), gradients, loss, _InnerClosure(self, inner))

    @fused
    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        """Change `weights` further, after the wrapped rule has."""

    UpdateBiases = UpdateWeights

    @fused
    def update_array(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        update = self.UpdateBiases if self.parameter.is_bias else self.UpdateWeights
        update(weights, gradients, state)

    # What a rule does for `self.parameter`, the wrapped rule does.

    def decay(self, weights: np.ndarray, weight_decay: float) -> None:
        """What the wrapped rule's decay would do, at this step's rate. `Step` does not call it."""
        inner = self._owner()
        last, inner.rate = inner.rate, self._rate_for(inner)
        inner.decay(weights, inner.parameter.weight_decay)
        inner.rate = last

    def weight_decay_of(self, parameter: Parameter, options: Mapping[str, Any]) -> float:
        return 0.0

    def evaluation_weights(self, weights: np.ndarray, state: State) -> np.ndarray | None:
        inner = self._owner()
        return inner.evaluation_weights(weights, inner.parameter.state)

    def after_edit(self, weights: np.ndarray, edited: np.ndarray, state: State) -> None:
        inner = self._owner()
        inner.after_edit(weights, edited, inner.parameter.state)

    def _owner(self) -> VOptimizer:
        inner = self._owners[self.parameter.name]
        inner.parameter = inner._parameters[self.parameter.name]
        return inner

    def _rate_for(self, inner: VOptimizer) -> float:
        """Several rules keep the ratios of their default rates."""
        return self.rate * self._rate_ratio(type(inner))

    @classmethod
    def _rate_ratio(cls, rule: type[VOptimizer]) -> float:
        first = next(iter(cls.rules.values()))
        return rule.learning_rate / first.learning_rate if first.learning_rate else 1.0

    # Options.

    @classmethod
    def rules_from(cls, given: Any) -> dict[str, Any]:
        return {"*": given}

    def names_by_pattern(self) -> dict[str, list[str]]:
        return {"*": list(self._parameters)}

    @classmethod
    def preset(cls, library: str, **options: Any) -> dict[str, Any]:
        if cls.takes_many:
            return super().preset(library, **options)
        (rule,) = cls.rules.values()
        its_own = {name: value for name, value in options.items() if name in rule.defaults()}
        return options | rule.preset(library, **its_own)

    @classmethod
    def checked_options(cls, options: Mapping[str, Any]) -> dict[str, Any]:
        options = super().checked_options(options)
        for rule in cls.rules.values():
            rule.checked_options(cls._share_of(rule, options))
        return options

    @classmethod
    def _share_of(cls, rule: type[VOptimizer], options: Mapping[str, Any]) -> dict[str, Any]:
        """The options for one of the rules within."""
        share = {}
        for name, default in rule.defaults().items():
            is_left_to_rule = options[name] is None and getattr(cls, name) is None
            share[name] = default if is_left_to_rule else options[name]
        share["schedule"] = None
        share["learning_rate"] = options["learning_rate"] * cls._rate_ratio(rule)
        if not cls.clips_within:
            share |= {"l2": 0, "clip_norm": None, "clip_value": None}
        return share

    def configure(self, options: Mapping[str, Any]) -> None:
        options, before = self.checked_options(options), self.options
        had_optimizers = hasattr(self, "optimizers")
        super().configure(options)
        try:
            self._configure_rules(options)
        except TypeError, ValueError:
            if had_optimizers:  # All options or none.
                super().configure(before)
                self._configure_rules(before)
            raise

    def _configure_rules(self, options: Mapping[str, Any]) -> None:
        """Pass options on to the optimizers within. The first call makes them."""
        frozen = matching(options["frozen"], self._parameters)
        existing: dict[str, VOptimizer] = getattr(self, "optimizers", {})
        found: dict[str, VOptimizer] = {}
        for pattern, names in self.names_by_pattern().items():
            rule = self.rules[pattern]
            share = self._share_of(rule, options)
            share["frozen"] = [glob.escape(name) for name in names if name in frozen]
            share["overrides"] = self._overrides_for(names, options["overrides"] or {})
            if pattern in existing:
                found[pattern] = existing[pattern]
                found[pattern].configure(share)
            else:
                found[pattern] = rule([self._parameters[name] for name in names], **share)
        self.optimizers = found
        self._owners = {name: inner for inner in found.values() for name in inner._parameters}
        if not existing:
            self.reseed(0)

    def _overrides_for(self, names: list[str], overrides: Mapping[str, Any]) -> Any:
        kept = {
            pattern: {k: v for k, v in changes.items() if k != "l2" or self.clips_within}
            for pattern, changes in overrides.items()
            if not matching(pattern, self._parameters).isdisjoint(names)
        }
        return kept or None

    def _settings(self, options: Mapping[str, Any]) -> dict[str, Any]:
        settings = super()._settings(options)
        if self.clips_within:
            return {name: own | {"l2": 0.0} for name, own in settings.items()}
        return settings

    # The rest passes through to the rules within.

    @property
    def uses_closure(self) -> bool:
        return super().uses_closure or any(each.uses_closure for each in self.optimizers.values())

    @property
    def uses_loss(self) -> bool:
        return super().uses_loss or any(each.uses_loss for each in self.optimizers.values())

    def reseed(self, run_seed: int) -> None:
        super().reseed(run_seed)
        for place, inner in enumerate(self.optimizers.values(), start=1):
            inner.reseed(1000 * run_seed + place)

    def backup(self, with_weights: bool = True) -> Callable[[], None]:
        parts = [super().backup(with_weights)]
        parts += [inner.backup(with_weights=False) for inner in self.optimizers.values()]

        def restore() -> None:
            for part in parts:
                part()

        return restore

    def state_dict(self) -> dict[str, Any]:
        within = {pattern: inner.state_dict() for pattern, inner in self.optimizers.items()}
        return super().state_dict() | {"within": within}

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        # All goes into a new optimizer first, so that a refusal changes nothing in this one.
        fresh = type(self)(list(self._parameters.values()), **self.options)
        VOptimizer.load_state_dict(fresh, saved)
        within = saved.get("within")
        if not isinstance(within, Mapping):
            raise ValueError("the saved state lacks 'within', the state of the wrapped rule")
        patterns = dict.fromkeys(fresh.optimizers, "set")
        require_same("the rule for", dict.fromkeys(within, "set"), patterns)
        for pattern, inner in fresh.optimizers.items():
            inner.load_state_dict(within[pattern])
        vars(self).pop("rng", None)
        vars(self).update(vars(fresh), _net=self._net)

    def _clipping(self) -> tuple[float | None, float | None]:
        return (None, None) if self.clips_within else super()._clipping()

    def _is_compiled(self, plan: Plan) -> bool:
        return False

    def _update_all(self, rate: float, loss: float | None) -> None:
        self.inner_step(self._active)
        super()._update_all(rate, loss)

    def _names_used(self) -> frozenset[str]:
        return names_used(self, Wrapper)


def within(optimizer: VOptimizer) -> Iterator[VOptimizer]:
    """The optimizer, and all that it wraps."""
    yield optimizer
    if isinstance(optimizer, Wrapper):
        for inner in optimizer.optimizers.values():
            yield from within(inner)


class _InnerClosure:
    """A wrapped rule evaluates through its wrapper, which clips, adds `l2` and keeps count."""

    def __init__(self, wrapper: Wrapper, inner: VOptimizer) -> None:
        self.wrapper, self.names = wrapper, inner._parameters

    def __call__(self) -> tuple[float, dict[str, np.ndarray]]:
        loss, gradients = self.wrapper.evaluate()
        return loss, self._own(gradients)

    def hessian_times(self, vectors: Mapping[str, Any]) -> dict[str, np.ndarray]:
        return self._own(self.wrapper.hessian_times(vectors))

    def _own(self, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: array for name, array in arrays.items() if name in self.names}
