"""The two hooks as code: which rule each follows, and whether it is compiled, or could be."""

import inspect

from ...optim.bridges import Foreign
from ...optim.core import why_not_fused
from ...optim.wrappers import within
from .classes import undecorated
from .failures import Failure, circumstance
from .gaps import TOLERANCE, differences
from .layouts import listed
from .trials import CHANGING_RATE, Trial, spelled, uneven
from .variations import branches, own_options

HOOKS = {"UpdateWeights": "weights", "UpdateBiases": "biases"}


def fused_follows_body(trial: Trial) -> str | None:
    if (plain := undecorated(trial.cls)) is trial.cls:
        return None
    trial = trial.but(factors=CHANGING_RATE, gradients=uneven)
    runs = {
        "gradients of uneven size": trial,
        "gradients near 1e-9": trial.scaled(1e-9),
        f"a run of {trial.horizon // 4:,} steps": trial.long().but(steps=trial.horizon // 4),
        **{
            spelled({name: each.settings[name]}): each
            for name in own_options(trial.cls)
            for each in branches(trial, name)
        },
    }
    for words, compiled in runs.items():
        with circumstance(f"with {words}"):
            body = compiled.but(cls=plain)
            differs = differences(compiled.path(), body, body.path()).any(axis=1)
        if differs.any():
            raise Failure(
                f"with {words}, the compiled code departs from its plain body at step "
                f"{differs.argmax() + 1}. Without @fused, the body runs as it is written"
            )
    return f"the compiled code is within {TOLERANCE:g} of its plain body, in {len(runs)} runs"


def could_be_fused(trial: Trial) -> str | None:
    found = {
        hook.__qualname__: None
        for optimizer in within(trial.make())
        for hook in (getattr(type(optimizer), name) for name in HOOKS)
        if inspect.isfunction(hook)
        and hook is not Foreign.UpdateWeights  # It is empty: their library takes the step.
        and why_not_fused(optimizer, hook) is None
    }
    if not found:
        return None
    return f"add @fused to compile {listed(found)}, for the same steps in less time"


def half_overridden(trial: Trial) -> str | None:
    """`UpdateBiases = UpdateWeights` in a parent does not follow a subclass's override."""
    for cls in map(type, within(trial.make())):
        owners = {hook: next(base for base in cls.__mro__ if hook in vars(base)) for hook in HOOKS}
        newer, older = sorted(HOOKS, key=lambda hook: cls.__mro__.index(owners[hook]))
        child, parent = owners[newer], owners[older]
        was_one_rule = vars(parent).get(newer) is vars(parent)[older]
        if child is not parent and was_one_rule:
            return (
                f"{child.__name__} overrides {newer} alone, so the {HOOKS[older]} still follow "
                f"{parent.__name__}'s rule. If that is not meant, add `{older} = {newer}`"
            )
    return None
