"""The `state_dict` of an optimizer."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from .options import NonNegative, Whole, checked
from .parameters import Clock, arrays_of
from .plain import from_plain, to_plain

FORMAT = 2


def take(optimizer: Any) -> dict[str, Any]:
    rng = vars(optimizer).get("rng")
    swapped = optimizer._swapped
    return {
        "format": FORMAT,
        "optimizer": type(optimizer).__name__,
        "global_step": optimizer.global_step,
        "evaluations": optimizer.evaluations,
        "rate": optimizer.rate,
        "options": to_plain(optimizer.options),
        "parameters": {name: form(array) for name, array in optimizer.parameters.items()},
        "steps": {name: each.step for name, each in optimizer._parameters.items()},
        "run_seed": optimizer._run_seed,
        "random": rng.bit_generator.state if isinstance(rng, np.random.Generator) else {},
        **copy.deepcopy(
            {
                "state": {name: arrays_of(state) for name, state in optimizer.state.items()},
                "shared": arrays_of(optimizer.shared),
                "training_weights": {name: pair[0] for name, pair in swapped.items()},
                "evaluation_weights": {name: pair[1] for name, pair in swapped.items()},
            }
        ),
    }


def restored(optimizer: Any, saved: Mapping[str, Any], schedules: Mapping[str, Any]) -> Any:
    """A stand-in on the same live arrays, so that a late mismatch leaves the original whole.

    `schedules` has the built-in ones by name.
    """
    title = type(optimizer).__name__
    if not isinstance(saved, Mapping) or saved.get("format") not in range(1, FORMAT + 1):
        raise ValueError(f"this is not an optimizer's state_dict in a format up to {FORMAT}")
    if saved.get("optimizer") != title:
        raise ValueError(f"the state is from {saved.get('optimizer')}, not from {title}")
    try:
        forms = {name: form(array) for name, array in optimizer.parameters.items()}
        require_same("parameter", saved["parameters"], forms)
        if saved["format"] == 1:
            saved = _from_format_1(optimizer, copy.deepcopy(dict(saved)))
        other = _configured(optimizer, saved["options"], schedules)
        _fill(other, saved)
    except KeyError as error:
        raise ValueError(f"the saved state lacks {error}") from None
    except (TypeError, AttributeError) as error:
        raise ValueError(f"the saved state is damaged: {error}") from error
    return other


def _from_format_1(optimizer: Any, saved: dict[str, Any]) -> dict[str, Any]:
    """It had one step count for all arrays, and rules have gained options since."""
    saved["steps"] = dict.fromkeys(saved["parameters"], saved["global_step"])
    saved |= {
        "evaluations": saved["global_step"],
        "random": {},
        "run_seed": 0,
        "evaluation_weights": {},
    }
    saved["options"] = to_plain(optimizer.defaults()) | saved["options"]
    return optimizer.upgraded_state(saved)


def _configured(optimizer: Any, options: Mapping[str, Any], schedules: Mapping[str, Any]) -> Any:
    other, current = object.__new__(type(optimizer)), optimizer.options
    vars(other).update(vars(optimizer), _clock=Clock(), _plan=None, _swapped={})
    vars(other).pop("rng", None)
    other._parameters = {
        name: dataclasses.replace(each, clock=Clock(), steps_missed=0)
        for name, each in optimizer._parameters.items()
    }
    require_same("option", dict.fromkeys(options, "set"), dict.fromkeys(current, "set"))
    other.configure({n: from_plain(v, current[n], n, schedules) for n, v in options.items()})
    return other


def _fill(other: Any, saved: Mapping[str, Any]) -> None:
    other.global_step = checked("global_step", Whole, saved["global_step"])
    other.evaluations = checked("the saved evaluations", Whole, saved["evaluations"])
    other.rate = checked("the saved rate", NonNegative, saved["rate"])
    for name, each in other._parameters.items():
        each.follow(each.clock, checked("a saved step", Whole, saved["steps"][name]))
        copy_into(arrays_of(each.state), saved["state"][name], f"{name}'s slot")
    copy_into(arrays_of(other.shared), saved["shared"], "shared slot")
    other._run_seed = checked("the saved run_seed", Whole, saved["run_seed"])
    if dict(saved["random"]):
        other.rng.bit_generator.state = saved["random"]
    training = {name: np.empty_like(other.parameters[name]) for name in saved["training_weights"]}
    copy_into(training, saved["training_weights"], "the training copy of")
    shown = dict(saved["evaluation_weights"])
    for name, weights in training.items():
        other.parameter = each = other._parameters[name]
        values = shown[name] if shown else other.evaluation_weights(weights, each.state)
        other._swapped[name] = weights, np.array(values, weights.dtype).reshape(weights.shape)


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
