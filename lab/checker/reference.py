"""Follow a reference step by step."""

import functools
import inspect
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from ...optim import State, VOptimizer
from ..user_code import from_file, resolve_optimizer
from .mistakes import diagnose
from .report import Failure
from .trials import (
    CHANGING_RATE,
    COLUMNS,
    ORDINARY,
    STEADY,
    STEPS,
    TOLERANCE,
    UNEVEN,
    Trial,
    gaps,
    spelled,
)
from .variations import enabling, own_options, variations

SIGNATURE = "(w, g, state, rate, step)"
_GRADIENTS = {
    "gradients near 1": ORDINARY,
    "gradients of one sign": STEADY,
    "gradients of uneven size": UNEVEN,
    **{f"gradients near {size:g}": size * ORDINARY for size in (1e-3, 1e-6, 1e-9, 1e3, 1e6)},
}


def resolve(against: Any, trial: Trial) -> tuple[str, Trial]:
    """The reference's title and trial. It takes the rate, and the given options that it has."""
    rate = {"learning_rate": trial.settings["learning_rate"]}
    title, library = against, None
    if isinstance(against, str) and ".py:" in against:
        against = from_file(against)
    elif isinstance(against, str) and ":" in against:
        library, _, against = against.partition(":")
    inner = against.func if isinstance(against, functools.partial) else against
    title = title if isinstance(title, str) else getattr(inner, "__name__", repr(inner))
    if callable(inner) and not isinstance(inner, type):
        return title, Trial(_as_class(against), rate)
    found = resolve_optimizer(against)
    options = {name: value for name, value in trial.options.items() if name in found.cls.defaults()}
    options = options | rate | dict(found.options)
    options = options if library is None else found.cls.preset(library, **options)
    found.cls.checked_options(options)
    return title, Trial(found.cls, options)


class _Function(VOptimizer):
    """A reference function, driven as an optimizer."""

    _rule: Callable[..., Any]

    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        new = self._rule(weights.copy(), gradients.copy(), vars(state), self.rate, self.global_step)
        if np.shape(new) != weights.shape:
            raise Failure("the reference function must return the new w")
        weights[...] = new

    UpdateBiases = UpdateWeights


def _as_class(function: Any) -> type[VOptimizer]:
    try:
        inspect.signature(function).bind(*range(5))
    except TypeError:
        raise ValueError(f"a reference function takes {SIGNATURE} and returns the new w") from None
    return type("Reference", (_Function,), {"_rule": staticmethod(function)})


def follows(trial: Trial, reference: Trial, title: str) -> str:
    count = 0
    for changes, (kind, gradients) in itertools.product(
        _option_changes(trial, reference), _GRADIENTS.items()
    ):
        ours, theirs = (
            each.given(**changes).but(gradients=gradients, factors=CHANGING_RATE)
            for each in (trial, reference)
        )
        path, expected = ours.path(), theirs.path()
        if (differs := gaps(path, expected) > TOLERANCE).any():
            circumstances = kind + f" and {spelled(changes)}" * bool(changes)
            place = _first_difference(path, expected, differs, title)
            raise Failure(f"{diagnose(ours, theirs)} With {circumstances}, {place}.")
        count += 1
    return f"each step is within {TOLERANCE:g} of {title}'s, in {count} runs with a changing rate"


def _option_changes(trial: Trial, reference: Trial) -> list[dict[str, Any]]:
    """No change, then one for each option that the two have in common, then all of those."""
    if issubclass(reference.cls, _Function):
        return [{}]
    singles = [
        {key: value for key, value in varied.options.items() if value != trial.settings[key]}
        for name in dict.fromkeys([*own_options(trial.cls), "weight_decay"])
        if name in reference.settings
        for varied in itertools.islice(variations(enabling(trial, name), name), 1)
    ]
    together = {name: value for changes in singles for name, value in changes.items()}
    return [{}] + [
        changes
        for changes in [*singles, together]
        if trial.given(**changes).is_valid() and reference.given(**changes).is_valid()
    ]


def _first_difference(path: Any, expected: Any, differs: np.ndarray, title: str) -> str:
    row, array = np.argwhere(differs)[0]
    name, part = list(COLUMNS.items())[array]
    ours, theirs = (each[row + 1, part] - each[row, part] for each in (path, expected))
    worst = np.abs(ours - theirs).argmax()
    when = f"at step {row + 1}" if row < STEPS else "in the evaluation weights"
    return (
        f"the first difference is {when}: one of the {name} moves by {ours[worst]:.7g}, "
        f"and by {theirs[worst]:.7g} in {title}"
    )
