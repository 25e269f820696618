"""The `state_dict` of an optimizer."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .options import NonNegative, Whole, checked
from .parameters import State, arrays_of
from .plain import from_plain, to_plain

if TYPE_CHECKING:
    from ..base import VOptimizer

FORMAT = 1


def take(optimizer: "VOptimizer") -> dict[str, Any]:
    return {
        "format": FORMAT,
        "optimizer": type(optimizer).__name__,
        "global_step": optimizer.global_step,
        "rate": optimizer.rate,
        "options": to_plain(optimizer.options),
        "parameters": {name: form(array) for name, array in optimizer.parameters.items()},
        **copy.deepcopy(
            {
                "state": {name: arrays_of(state) for name, state in optimizer.state.items()},
                "shared": arrays_of(optimizer.shared),
                "training_weights": optimizer._training_weights,
            }
        ),
    }


def restore(optimizer: "VOptimizer", saved: Mapping[str, Any], built_in: Mapping[str, Any]) -> None:
    title = type(optimizer).__name__
    if not isinstance(saved, Mapping) or saved.get("format") != FORMAT:
        raise ValueError(f"this is not an optimizer's state_dict in format {FORMAT}")
    if saved.get("optimizer") != title:
        raise ValueError(f"the state is from {saved.get('optimizer')}, not from {title}")
    try:
        vars(optimizer).update(vars(_restored(optimizer, saved, built_in)))
    except KeyError as error:
        raise ValueError(f"the saved state lacks {error}") from None
    except (TypeError, AttributeError) as error:
        raise ValueError(f"the saved state is damaged: {error}") from error


def _restored(
    optimizer: "VOptimizer", saved: Mapping[str, Any], built_in: Mapping[str, Any]
) -> "VOptimizer":
    """A stand-in on the same live arrays, so that a late mismatch leaves the original whole."""
    arrays, current = optimizer.parameters, optimizer.options
    require_same("parameter", saved["parameters"], {name: form(a) for name, a in arrays.items()})
    other = object.__new__(type(optimizer))
    vars(other).update(vars(optimizer), global_step=0)
    other._parameters = {n: dataclasses.replace(p) for n, p in optimizer._parameters.items()}
    other.parameter = other._parameters[optimizer.parameter.name]
    require_same("option", dict.fromkeys(saved["options"], "set"), dict.fromkeys(current, "set"))
    other.configure(
        {n: from_plain(v, current[n], n, built_in) for n, v in saved["options"].items()}
    )
    for name, state in other.state.items():
        _fill(state, saved["state"][name], f"{name}'s slot")
    _fill(other.shared, saved["shared"], "shared slot")
    other._training_weights = {n: np.empty_like(arrays[n]) for n in saved["training_weights"]}
    copy_into(other._training_weights, saved["training_weights"], "the training copy of")
    other.global_step = checked("global_step", Whole, saved["global_step"])
    for each in other._parameters.values():
        each.step = other.global_step
    other.rate = checked("the saved rate", NonNegative, saved["rate"])
    return other


def _fill(state: State, saved: Mapping[str, Any], what: str) -> None:
    copy_into(arrays_of(state), saved, what)


def form(array: Any) -> str:
    return f"{np.asarray(array).dtype}{list(np.shape(array))}"


def require_same(what: str, saved: Mapping[str, Any], current: Mapping[str, Any]) -> None:
    """Raise a ValueError that names the first entry in which the two differ."""
    for name in [*current, *saved]:
        before, now = saved.get(name, "absent"), current.get(name, "absent")
        if before != now:
            raise ValueError(f"{what} {name!r} was {before} when saved, but is {now} now")


def copy_into(live: Mapping[str, np.ndarray], saved: Mapping[str, Any], what: str) -> None:
    """Copy arrays by name, after checking all their names, shapes and dtypes."""
    require_same(what, *({n: form(a) for n, a in arrays.items()} for arrays in (saved, live)))
    for name, array in live.items():
        array[...] = saved[name]
