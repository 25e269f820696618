"""What the class's code shows about its two hooks."""

from ...optim import VOptimizer
from .trials import Trial

HOOKS = {"UpdateWeights": "weights", "UpdateBiases": "biases"}


def half_overridden(trial: Trial) -> str | None:
    """`UpdateBiases = UpdateWeights` in a parent does not follow a subclass's override."""
    cls = trial.cls
    owners = {hook: next(base for base in cls.__mro__ if hook in vars(base)) for hook in HOOKS}
    newer, older = sorted(HOOKS, key=lambda hook: cls.__mro__.index(owners[hook]))
    child, parent = owners[newer], owners[older]
    if (
        child is parent
        or parent is VOptimizer
        or getattr(parent, newer) is not getattr(parent, older)
    ):
        return None
    return (
        f"{child.__name__} overrides {newer} alone, so the {HOOKS[older]} still follow "
        f"{parent.__name__}'s rule. If that is not meant, add `{older} = {newer}`"
    )
