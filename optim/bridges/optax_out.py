"""One of our rules as an optax transformation. All its state travels in JAX's arrays."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.core
import numpy as np
import optax

from ..base import VOptimizer
from ..core import NonNegative, Parameter, checked, matching
from ..wrappers import within
from .host import as_words, from_words, on_host
from .optax_state import is_key
from .traits import may_evaluate, may_read_loss


class RuleState(NamedTuple):
    """`saved` has the numbers of the rule's `state_dict`."""

    count: Any
    saved: Any


class Transformation(optax.GradientTransformationExtraArgs):
    evaluation_params: Any
    """`(state, params)` -> the weights to evaluate, for a rule that trains on others."""


def transformation(
    cls: type[VOptimizer],
    learning_rate: Any = None,
    roles: Mapping[str, Any] | None = None,
    output_axis: int = -1,
    **options: Any,
) -> Transformation:
    if options.get("schedule") is not None:
        raise TypeError("there is no `schedule` in optax: give `learning_rate` an optax schedule")
    rate = cls.learning_rate if learning_rate is None else learning_rate
    with jax.ensure_compile_time_eval():
        first: Any = rate(0) if callable(rate) else rate
    if not isinstance(first, jax.core.Tracer):  # As it is under `inject_hyperparams`.
        options["learning_rate"] = float(first) or cls.learning_rate
    cls.checked_options(options)
    rule = _Rule(cls, options, rate, roles or {}, output_axis, [])
    made = Transformation(rule.init, rule.update)
    made.evaluation_params = rule.evaluation_params
    return made


class _Rule(NamedTuple):
    """Each call is a pure function: it runs an optimizer that has the state that it is given."""

    cls: type[VOptimizer]
    options: Mapping[str, Any]
    rate: Any
    roles: Mapping[str, Any]
    output_axis: int
    last: list[tuple[VOptimizer, Any]]
    """The last step's optimizer and its numbers, from which the next step mostly goes on."""

    def init(self, params: Any) -> RuleState:
        weights, count = _named(params), jax.numpy.zeros((), np.int32)
        if not weights:
            return RuleState(count, {})
        like = _numbers(self._made({n: np.zeros(w.shape, w.dtype) for n, w in weights.items()}))
        return RuleState(count, on_host(lambda w: _numbers(self._made(w)), like, weights))

    def update(
        self, updates: Any, state: Any, params: Any = None, *,
        value: Any = None, value_fn: Any = None, **_: Any,
    ) -> Any:  # fmt: skip
        title = self.cls.__name__
        if params is None:
            raise ValueError(f"{title} may read the weights: call update(grads, state, params)")
        if may_evaluate(self.cls) and value_fn is None:
            raise ValueError(f"{title} evaluates its batch again: give update() a `value_fn`")
        weights = _named(params)
        if not weights:
            return updates, state
        if value is None and value_fn is not None and may_read_loss(self.cls):
            value = value_fn(params)
        batch = _Batch(value_fn, params) if may_evaluate(self.cls) else None
        rate = self.rate(state.count) if callable(self.rate) else self.rate
        fixed = rate if isinstance(rate, int | float) else None  # Or JAX would round it.

        def step(weights: Any, gradients: Any, saved: Any, rate: Any, loss: Any, held: Any) -> Any:
            optimizer = self._resumed(weights, saved)
            rate = checked("learning_rate", NonNegative, float(rate if fixed is None else fixed))
            closure = batch and _Closure(batch, held, optimizer.parameters)
            optimizer._step_at(rate, gradients, loss, closure)
            moves = {name: new - weights[name] for name, new in optimizer.parameters.items()}
            self.last[:] = [(optimizer, numbers := _numbers(optimizer))]
            return moves, numbers

        given = weights, _named(updates), state.saved, rate, value, batch and batch.held
        moves, saved = on_host(step, (weights, state.saved), *given)
        return _like(params, moves), RuleState(optax.safe_increment(state.count), saved)

    def evaluation_params(self, state: RuleState, params: Any) -> Any:
        def shown(weights: Any, saved: Any) -> Any:
            optimizer = self._made(weights, saved)
            optimizer.use_evaluation_weights()
            return optimizer.parameters

        weights = _named(params)
        return _like(params, on_host(shown, weights, weights, state.saved))

    def _resumed(self, weights: Mapping[str, np.ndarray], numbers: Any) -> VOptimizer:
        try:
            optimizer, its_numbers = self.last.pop()  # So that no other thread has it too.
        except IndexError:
            return self._made(weights, numbers)
        live = optimizer.parameters
        if _forms(live) != _forms(weights) or not _are_equal(its_numbers, numbers):
            return self._made(weights, numbers)
        for name, array in live.items():
            array[...] = weights[name]
        return optimizer

    def _made(self, weights: Mapping[str, np.ndarray], numbers: Any = None) -> VOptimizer:
        roles = {n: role for each, role in self.roles.items() for n in matching(each, weights)}
        parameters = [
            Parameter(name, np.array(array, order="C"), roles.get(name), self.output_axis)
            for name, array in weights.items()
        ]
        optimizer = self.cls(parameters, **self.options)
        # A generator joins the state once it is used, but a pytree must keep its structure.
        for each in within(optimizer):
            _ = each.rng
        if numbers is not None:
            optimizer.load_state_dict(_filled(optimizer.state_dict(), numbers))
        return optimizer


class _Batch:
    """`value_fn`, apart from the arrays that it closes over, which may be traced."""

    def __init__(self, value_fn: Any, params: Any) -> None:
        blank = jax.eval_shape(lambda: params)
        traced = jax.make_jaxpr(lambda weights: value_fn(_like(blank, weights)))(_named(params))
        self.jaxpr = traced.jaxpr
        self.key_kinds = [jax.random.key_impl(c) if is_key(c) else None for c in traced.consts]
        self.held = [jax.random.key_data(c) if is_key(c) else c for c in traced.consts]

    def loss(self, weights: Any, held: Any) -> Any:
        pairs = zip(held, self.key_kinds, strict=True)
        held = [jax.random.wrap_key_data(c, impl=kind) if kind else c for c, kind in pairs]
        return jax.core.eval_jaxpr(self.jaxpr, held, *jax.tree.leaves(weights))[0]


class _Closure:
    def __init__(self, batch: _Batch, held: Any, live: dict[str, np.ndarray]) -> None:
        self.loss, self.live = lambda weights: batch.loss(weights, held), live

    def __call__(self) -> Any:
        return jax.tree.map(np.asarray, jax.value_and_grad(self.loss)(self._weights()))

    def hessian_times(self, vectors: dict[str, np.ndarray]) -> Any:
        along = {name: vectors.get(name, np.zeros_like(w)) for name, w in self.live.items()}
        return jax.jvp(jax.grad(self.loss), (self._weights(),), (along,))[1]

    def _weights(self) -> Any:
        return jax.tree.map(jax.numpy.array, self.live)


def _names(tree: Any) -> list[str]:
    found: dict[str, None] = {}
    for path, _ in jax.tree.leaves_with_path(tree):
        name = jax.tree_util.keystr(path, simple=True, separator=".")
        found[f"{name}#{len(found)}" if name in found else name] = None
    return list(found)


def _named(tree: Any) -> dict[str, Any]:
    """The leaves, as "dense.kernel", and in float32 at least."""
    found = {}
    for name, leaf in zip(_names(tree), jax.tree.leaves(tree), strict=True):
        leaf = jax.numpy.asarray(leaf)
        if not jax.numpy.issubdtype(leaf.dtype, np.floating):
            raise TypeError(f"{name!r} is {leaf.dtype}, and a rule takes arrays of floats")
        found[name] = leaf.astype(jax.numpy.promote_types(leaf.dtype, np.float32))
    return found


def _like(tree: Any, named: Mapping[str, Any]) -> Any:
    """Undo `_named`."""
    leaves, structure = jax.tree.flatten(tree)
    pairs = zip(_names(tree), leaves, strict=True)
    return structure.unflatten([named[n].astype(jax.numpy.result_type(leaf)) for n, leaf in pairs])


def _forms(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    return {name: (array.shape, array.dtype) for name, array in arrays.items()}


def _are_equal(tree: Any, other: Any) -> bool:
    (leaves, structure), (others, its_structure) = map(jax.tree.flatten, (tree, other))
    return structure == its_structure and all(map(np.array_equal, leaves, others, strict=True))


def _numbers(saved: Any) -> Any:
    """The arrays and numbers of a `state_dict`. JAX may lack 64 bits, so those go as words."""
    if isinstance(saved, VOptimizer):
        saved = saved.state_dict()
    if isinstance(saved, Mapping):
        return {key: _numbers(item) for key, item in saved.items() if not _is_fixed(saved, key)}
    if isinstance(saved, int):  # A generator's state has 128 bits.
        return np.frombuffer(saved.to_bytes(16, "little"), np.uint32)
    return as_words(np.asarray(saved))


def _filled(fresh: Any, numbers: Any) -> Any:
    """Undo `_numbers`, with the rest from a fresh `state_dict`."""
    if isinstance(fresh, Mapping):
        return {**fresh, **{key: _filled(fresh[key], item) for key, item in numbers.items()}}
    if isinstance(fresh, int):
        return int.from_bytes(numbers.tobytes(), "little")
    array = from_words(numbers, np.asarray(fresh))
    return float(array) if isinstance(fresh, float) else array


def _is_fixed(saved: Mapping[str, Any], key: str) -> bool:
    return isinstance(saved[key], str) or (key == "options" and "format" in saved)
