"""Between torch's parameter groups and our options."""

import difflib
from collections.abc import Mapping
from typing import Any

from ..base import VOptimizer
from ..core import NonNegative, checked, unknown

PER_ARRAY = ("lr", "weight_decay", "l2")
"""Groups that differ only in these are stepped together."""
_IN_TORCH = {
    "schedule": "a torch.optim.lr_scheduler",
    "overrides": "parameter groups",
    "frozen": "requires_grad_(False)",
}
_ALIASES = {"learning_rate": "lr", "eps": "epsilon"}
_USUAL_IN_TORCH = ("betas", "momentum", "epsilon", "maximize", "nesterov", "amsgrad", "dampening")


def defaults_of(cls: type[VOptimizer], given: Mapping[str, Any]) -> dict[str, Any]:
    """torch's `defaults`. Schedulers cycle `betas` if it is there, and otherwise `momentum`."""
    ours = {k: v for k, v in cls.defaults().items() if k not in _IN_TORCH}
    defaults = {"lr": ours.pop("learning_rate")} | ours
    if {"beta1", "beta2"} <= defaults.keys() and "momentum" not in defaults:
        defaults["betas"] = defaults.pop("beta1"), defaults.pop("beta2")
    given = respelled(given, defaults)
    for name in given.keys() - defaults.keys():
        raise TypeError(f"{cls.__name__}: {unknown('option', name, defaults)}")
    return defaults | given


def respelled(given: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """A group with its options named as in `defaults`. Other keys are the user's own notes."""
    group = {k if k in defaults else _ALIASES.get(k, k): v for k, v in given.items()}
    if "betas" in defaults and not group.keys().isdisjoint(("beta1", "beta2")):
        first, second = group.get("betas", defaults["betas"])
        group["betas"] = group.pop("beta1", first), group.pop("beta2", second)
    elif "betas" in group and "betas" not in defaults and "beta2" in defaults:
        group["beta1"], group["beta2"] = group.pop("betas")
    for name in group.keys() - defaults.keys():
        if name in _IN_TORCH:
            raise TypeError(f"there is no `{name}` in torch: use {_IN_TORCH[name]}")
        if name in _USUAL_IN_TORCH or difflib.get_close_matches(str(name), defaults, cutoff=0.85):
            raise TypeError(unknown("option", name, defaults))
    return group


def shared_options(
    cls: Any, group: Mapping[str, Any], defaults: Mapping[str, Any]
) -> dict[str, Any]:
    """Those that all the arrays of one of our optimizers have in common."""
    options = {name: group[name] for name in defaults if name not in PER_ARRAY}
    if "betas" in options and not hasattr(cls, "betas"):
        first, second = options.pop("betas")
        options |= {"beta1": group.get("beta1", first), "beta2": group.get("beta2", second)}
    return options


def rate_of(group: Mapping[str, Any]) -> float:
    return checked("lr", NonNegative, float(group["lr"]))
