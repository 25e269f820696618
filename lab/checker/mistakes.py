"""Name the mistake behind a difference, by experiment.

Each suspected mistake is made on purpose in the reference, or undone in the rule. It is named only
if the two then take the same steps.
"""

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...optim import VOptimizer
from .trials import (
    COLUMNS,
    CONSTANT_RATE,
    ORDINARY,
    STEPS,
    TOLERANCE,
    Meddler,
    Trial,
    advance,
    agree,
    gaps,
    spelled,
)
from .variations import own_options, variations

Suspects = Iterator[tuple[str, Trial]]
_USUAL_BETAS = (0.9, 0.999)


def diagnose(rule: Trial, reference: Trial) -> str:
    """A sentence on why two trials differ."""
    path, expected = rule.path(), reference.path()
    in_reference = itertools.chain(
        _decay(reference),
        _swaps(reference),
        _defaults(reference, rule),
        _bias_correction(reference, rule),
        _lost_state(reference),
        _rate(reference, path, expected),
        _other_options(reference),
    )
    experiments = itertools.chain(
        ((mistake, trial, expected) for mistake, trial in _swaps(rule)),
        ((mistake, trial, path) for mistake, trial in in_reference),
    )
    near, nearest = None, gaps(path, expected).max().clip(max=1) / 1000
    for mistake, trial, goal in experiments:
        with contextlib.suppress(Exception):  # Not every rule survives every experiment.
            gap = gaps(trial.path(), goal).max()
            if gap <= min(TOLERANCE, nearest):
                return f"Likely mistake: {mistake}."
            if gap < nearest:
                near, nearest = mistake, gap
    if near:
        return f"Likely mistake: {near}. A much smaller difference remains."
    return _circumstantial(rule, reference, gaps(path, expected) > TOLERANCE)


def _decay(trial: Trial) -> Suspects:
    decay, l2 = trial.settings["weight_decay"], trial.settings["l2"]
    if decay:
        coupled = trial.given(weight_decay=0, l2=l2 + decay)
        for each in (coupled, coupled.given(decay_biases=True)):
            yield "weight decay is coupled: it is added to the gradient, as `l2` is", each
        yield "weight decay is missing", trial.given(weight_decay=0)
        yield "weight decay reaches the biases", trial.given(decay_biases=True)


def _swaps(trial: Trial) -> Suspects:
    settings = trial.settings
    for a, b in itertools.combinations(_betas(trial), 2):
        yield f"{a} and {b} are swapped", trial.given(**{a: settings[b], b: settings[a]})
    for name in own_options(trial.cls):
        if isinstance(pair := settings[name], tuple) and len(pair) == 2:
            yield f"the two {name} are swapped", trial.given(**{name: pair[::-1]})


def _defaults(reference: Trial, rule: Trial) -> Suspects:
    theirs = reference.settings
    ours = {
        name: value for name, value in rule.settings.items() if theirs.get(name, value) != value
    }
    if ours and "epsilon_placement" not in ours:
        yield (
            f"only the defaults differ, with {spelled(ours)} for the reference's "
            f"{spelled({name: theirs[name] for name in ours})}. Options that you pass go to both",
            reference.given(**ours),
        )


def _bias_correction(reference: Trial, rule: Trial) -> Suspects:
    def clock(start: int, speed: int) -> Trial:
        def meddle(optimizer: VOptimizer, taken: int, _: Any) -> None:
            optimizer.global_step = start + speed * taken

        return reference.but(meddle=meddle)

    yield "bias correction is missing", clock(2**30, 1)
    yield "bias correction is a step late: it uses t + 1, and global_step starts at 1", clock(1, 1)
    yield "bias correction is stuck at the first step", clock(0, 0)
    for beta in sorted({*_betas(reference).values(), *_betas(rule).values(), *_USUAL_BETAS}):
        bias = 1 - beta ** np.arange(1, STEPS + 1)
        for mistake, factors in {
            f"the first moment's bias correction, 1 − {beta:g}ᵗ, is missing": bias,
            f"the second moment's bias correction, 1 − {beta:g}ᵗ, is missing": bias**-0.5,
            f"the bias correction 1 − {beta:g}ᵗ lacks its square root": bias**0.5,
        }.items():
            yield mistake, reference.but(factors=reference.factors * factors)


def _lost_state(reference: Trial) -> Suspects:
    def overwrite(slot: str, share: float) -> Meddler:
        def meddle(optimizer: VOptimizer, _: int, gradients: Mapping[str, np.ndarray]) -> None:
            for name, state in optimizer.state.items():
                vars(state)[slot] = share * gradients[name]

        return meddle

    advance(optimizer := reference.make(), ORDINARY[:1])
    unused = "the first moment is unused: the step follows the raw gradient"
    for slot in vars(optimizer.parameter.state):
        yield unused, reference.but(meddle=overwrite(slot, 1))  # The average of g and g is g.
        lost = f"the reference's {slot!r} is not carried from step to step"
        yield lost, reference.but(meddle=overwrite(slot, 0))
    if "beta1" in reference.settings:
        yield unused, reference.given(beta1=0)


def _rate(reference: Trial, path: np.ndarray, expected: np.ndarray) -> Suspects:
    factors, rate = reference.factors, reference.settings["learning_rate"]
    yield "the schedule is ignored: use self.rate", reference.but(factors=CONSTANT_RATE)
    yield "the rate is applied twice", reference.but(factors=rate * factors**2)
    ours, theirs = path[1] - path[0], expected[1] - expected[0]
    ratio = ours @ theirs / (theirs @ theirs)
    if ratio > 0:
        yield f"every step is {ratio:.4g} times as long", reference.but(factors=ratio * factors)
    yield "the sign of the step is reversed", reference.but(gradients=-reference.gradients)


def _other_options(reference: Trial) -> Suspects:
    for name in own_options(reference.cls):
        for varied in variations(reference, name):
            if isinstance(value := varied.settings[name], bool | str):
                lead = "epsilon is misplaced: " * (name == "epsilon_placement")
                yield f"{lead}it acts as the reference does with {name}={value!r}", varied
        if (default := reference.cls.defaults()[name]) != reference.settings[name]:
            yield f"{name} is fixed at {default!r}", reference.given(**{name: default})


def _circumstantial(rule: Trial, reference: Trial, differs: np.ndarray) -> str:
    """No experiment reproduces the rule, but the circumstances may still narrow the search."""

    def paths(**fields: Any) -> tuple[np.ndarray, np.ndarray]:
        return rule.but(**fields).path(), reference.but(**fields).path()

    if agree(*paths(factors=CONSTANT_RATE)):
        # Only a rule with the rate inside its velocity moves on when the rate drops to 0.
        halted = paths(factors=1.0 * (np.arange(STEPS) < STEPS - 1))
        ours, theirs = ((path[-2] != path[-3]).any() for path in halted)
        if ours and not theirs:
            return "Likely mistake: the rate is inside the velocity, not applied after it."
        if theirs and not ours:
            return "Likely mistake: the rate is applied after the velocity, not inside it."
        return "The cause is unclear, but they agree while the rate is constant."
    if agree(*(each.given(weight_decay=0).path() for each in (rule, reference))):
        return "Likely mistake: weight decay, without which they agree. Step() already applies it."
    if agree(*paths(gradients=1e12 * rule.gradients)):
        return "Likely mistake: epsilon is misplaced or of another size: large gradients agree."
    differing = [name for name, steps in zip(COLUMNS, differs.T, strict=True) if steps.any()]
    for kind in ("weights", "biases"):
        if all(kind in name for name in differing):
            return f"The cause is unclear, but only the {kind} differ."
    return "The cause is unclear: no common mistake reproduces these steps."


def _betas(trial: Trial) -> dict[str, float]:
    """The options that could be the decay of a running mean."""
    own = {name: trial.settings[name] for name in own_options(trial.cls)}
    return {name: v for name, v in own.items() if isinstance(v, float) and 0.1 < v < 1}
