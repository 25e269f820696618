"""Does each option, and each piece of state, have any say in the weights?

Some act only on certain gradients or beside another option, so all those are tried before blame.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...optim import VOptimizer
from ...optim.core import arrays_of
from .report import Failure
from .trials import CHANGING_RATE, ORDINARY, STEADY, UNEVEN, Trial, advance, listed
from .variations import enabling, own_options, variations

_GRADIENTS = (UNEVEN, STEADY, 1e-9 * ORDINARY, 1e4 * ORDINARY)


def options_matter(trial: Trial) -> str:
    names = own_options(trial.cls)
    varied = [name for name in names if any(variations(enabling(trial, name), name))]
    for name in varied:
        if isinstance(trial.settings[name], bool | str):
            for each in variations(enabling(trial, name), name):
                each.path()  # Every branch must run.
    if idle := [name for name in varied if not _option_matters(enabling(trial, name), name)]:
        raise Failure(f"changing {listed(idle)} changes nothing: is it unused, or hard-coded?")
    verdict = f"each changes the result: {listed(varied)}" if varied else "there are none to vary"
    untried = listed(name for name in names if name not in varied)
    return verdict + f" (no other value is known for {untried})" * bool(untried)


def state_matters(trial: Trial) -> str:
    kept = [slot for slot in _slots(trial.make()) if _accumulates(trial, slot)]
    if idle := [slot for slot in kept if not _slot_matters(trial, slot)]:
        raise Failure(
            f"{listed(idle)} is kept up to date, but never reaches the weights: "
            "does the step use the raw gradient in its place?"
        )
    return f"what builds up reaches the weights: {listed(kept)}" if kept else "none builds up"


def _circumstances(trial: Trial) -> Iterator[Trial]:
    """The trial on several kinds of gradient, then at a high rate and with each option changed."""
    trial = trial.but(factors=CHANGING_RATE)
    fast = trial.but(factors=1000 * CHANGING_RATE)
    changed = (
        varied
        for name in dict.fromkeys([*own_options(trial.cls), "weight_decay"])
        for varied in itertools.islice(variations(enabling(trial, name), name), 2)
    )
    for each in itertools.chain([trial, fast], changed):
        for gradients in _GRADIENTS:
            yield each.but(gradients=gradients)


def _option_matters(trial: Trial, name: str) -> bool:
    for each in _circumstances(trial):
        usual = _outcome(each)
        if any(_outcome(varied) != usual for varied in variations(each, name)):
            return True
    return False


def _accumulates(trial: Trial, slot: str) -> bool:
    """Whether a step builds on the slot. It may instead overwrite it, or leave it alone."""
    fresh, usual, disturbed = (trial.make() for _ in range(3))
    advance(usual, ORDINARY[:13])
    advance(disturbed, ORDINARY[:12])
    _disturb(disturbed, slot, 1)
    advance(disturbed, ORDINARY[12:13])
    return not any(
        all(map(np.array_equal, _slots(usual)[slot], _slots(other)[slot]))
        for other in (fresh, disturbed)
    )


def _slot_matters(trial: Trial, slot: str) -> bool:
    def meddle(optimizer: VOptimizer, taken: int, _: Any) -> None:
        _disturb(optimizer, slot, (-1) ** taken)

    return any(
        _outcome(each.but(meddle=meddle)) != _outcome(each) for each in _circumstances(trial)
    )


def _disturb(optimizer: VOptimizer, slot: str, sign: int) -> None:
    for array in _slots(optimizer).get(slot, []):
        array[...] = ~array if array.dtype == bool else sign * (2 * array + 1)


def _outcome(trial: Trial) -> bytes | None:
    try:
        return trial.path().tobytes()
    except Exception:  # A rule may choke on a far-fetched value, which shows that it reads it.
        return None


def _slots(optimizer: VOptimizer) -> dict[str, list[np.ndarray]]:
    """Each slot, with its array for every parameter that has one."""
    found = {f"shared.{slot}": [array] for slot, array in arrays_of(optimizer.shared).items()}
    for state in optimizer.state.values():
        for slot, array in arrays_of(state).items():
            found.setdefault(f"state.{slot}", []).append(array)
    return found
