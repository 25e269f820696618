"""Does each option, and each piece of state, have any say in the weights?

Some act only on certain gradients, beside another option or late, so all are tried before blame.
"""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from .batches import CoupledBatch
from .classes import undecorated
from .failures import Failure, circumstance
from .layouts import KERNEL, UNUSUAL, listed
from .saved import disturb, slots
from .trials import CHANGING_RATE, Run, Trial, spelled, steady, uneven
from .variations import all_switched_on, branches, enabling, own_options, telling, variations

Changes = Callable[[Trial, str], Iterable[Trial]]
"""Gives a trial with the named option or slot changed, in one way or several."""


def options_matter(trial: Trial) -> str:
    trial, names = _uncompiled(trial), own_options(trial.cls)
    varied = [name for name in names if any(variations(enabling(trial, name), name))]
    for name in varied:
        for each in branches(trial, name):
            with circumstance(f"with {spelled({name: each.settings[name]})}"):
                each.path()
    if idle := _idle_options(trial, varied):
        raise Failure(f"changing {listed(idle)} changes nothing: is it unused, or hard-coded?")
    verdict = f"each changes the result: {listed(varied)}" if varied else "there are none to vary"
    untried = listed(name for name in names if name not in varied)
    return f"{verdict} (no other value is known for {untried})" if untried else verdict


def state_matters(trial: Trial) -> str:
    kept = _accumulating(trial := _uncompiled(trial))
    circumstances = itertools.chain(_likely(trial), _unlikely(trial))
    if idle := _idle(kept, _disturbed, circumstances):
        raise Failure(f"{listed(idle)} is kept up to date, but never reaches the weights")
    return f"what builds up reaches the weights: {listed(kept)}" if kept else "none builds up"


def _uncompiled(trial: Trial) -> Trial:
    """Each mix of options would be compiled anew, and `fused` has a check of its own."""
    return trial.but(cls=undecorated(trial.cls))


def _likely(trial: Trial) -> Iterator[Trial]:
    """Other gradients, rates and shapes, the likeliest to show an effect first."""
    trial = _busy(trial)
    yield trial.but(batch=CoupledBatch)
    yield from _on_each_kind(trial)
    yield from _on_each_kind(trial.but(factors=1000 * np.array(CHANGING_RATE)))
    yield from _on_each_kind(all_switched_on(trial))
    yield from (trial.but(layout=layout) for layout in UNUSUAL.values())
    yield from (trial.but(layout=UNUSUAL[KERNEL], output_axis=axis) for axis in (0, -1))


def _unlikely(trial: Trial) -> Iterator[Trial]:
    """A long run, and each option at its other values."""
    trial, names = _busy(trial), dict.fromkeys([*own_options(trial.cls), "weight_decay"])

    def changed(name: str) -> Iterator[Trial]:
        return variations(enabling(trial, name), name)

    yield from (each for name in names for each in branches(trial, name))
    yield trial.long()
    for name in names:  # A threshold may have to move a long way.
        yield from itertools.islice(changed(name), 2, None)
    for name in names:
        for mildly in itertools.islice(changed(name), 2):
            yield from _on_each_kind(mildly)


def _busy(trial: Trial) -> Trial:
    if trial.is_foreign and not trial.settings["weight_decay"]:  # Their options for it need it on.
        trial = trial.given(weight_decay=0.1)
    return trial.but(factors=CHANGING_RATE)


def _on_each_kind(trial: Trial) -> list[Trial]:
    tables = [trial.but(gradients=uneven), trial.but(gradients=steady)]
    return [*tables, trial.scaled(1e-9), trial.scaled(1e4), trial.but(layout=UNUSUAL[KERNEL])]


def _idle_options(trial: Trial, names: list[str]) -> list[str]:
    groups: dict[Trial, list[str]] = {}
    for name in names:
        groups.setdefault(enabling(trial, name), []).append(name)
    # Another library may leave a result in the state for its user to read, such as an average.
    idle, with_state = [], trial.is_foreign
    for enabled, group in groups.items():
        left = _idle(group, variations, _likely(enabled), with_state)
        idle += _idle(left, telling, _unlikely(enabled), with_state)
    return sorted(idle, key=names.index)


def _accumulating(trial: Trial) -> list[str]:
    """The slots that build up from the gradients. Others count steps, or are scratch space."""
    middle, end = 12 * trial.stride, 24 * trial.stride

    def reached(trial: Trial, disturbed: str | None = None) -> dict[str, bytes]:
        run = Run(trial)
        run.advance(middle)
        try:
            if disturbed:
                disturb(run.optimizer, disturbed)
            run.advance(end)
        except Exception:  # A rule may choke on a far-fetched state, which shows that it reads it.
            return {}
        found = slots(run.optimizer)
        return {slot: b"".join(array.tobytes() for array in found[slot]) for slot in found}

    usual, otherwise = reached(trial), reached(trial.scaled(-3))
    return [
        slot
        for slot, value in usual.items()
        if value != otherwise.get(slot) and value != reached(trial, slot).get(slot)
    ]


def _disturbed(trial: Trial, slot: str) -> list[Trial]:
    def meddle(run: Run) -> None:
        if run.taken % 7 in (1, 2):
            disturb(run.optimizer, slot, (-1) ** run.taken)

    return [trial.but(meddle=meddle)]


def _idle(
    names: list[str], changes: Changes, circumstances: Iterator[Trial], with_state: bool = False
) -> list[str]:
    """The names whose changes make no difference in any of the circumstances."""
    while names and (trial := next(circumstances, None)):
        usual = list(_course(trial, with_state))
        names = [
            name
            for name in names
            if all(_is_same(_course(each, with_state), usual) for each in changes(trial, name))
        ]
    return names


def _course(trial: Trial, with_state: bool) -> Iterator[bytes | None]:
    """The values after each step, as it is taken, and what is left at the end. None is an error."""
    try:
        run = Run(trial)
        for _ in range(trial.steps):
            yield run.step().tobytes()
        ends = [run.evaluation()]
        if with_state:
            ends += itertools.chain(*slots(run.optimizer).values())
        yield b"".join(each.tobytes() for each in ends)
    except Exception:  # A rule may choke on a far-fetched value, which shows that it reads it.
        yield None


def _is_same(course: Iterator[bytes | None], usual: list[bytes | None]) -> bool:
    """It stops at the first difference. Two runs that both end in an error show nothing."""
    if usual[-1] is None:
        return None in course
    return all(map(operator.eq, course, usual, strict=False))
