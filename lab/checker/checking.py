"""`check_optimizer`: run every check, and gather the verdicts."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..user_code import resolve_optimizer, users_frame
from . import behaviour, contract, influence, traits
from .reference import follows, resolve
from .report import Failure, Report, Verdict
from .trials import Trial

Check = Callable[[Trial], str]

CHECKS: dict[str, dict[str, Check]] = {
    "Contract": {
        "moves": contract.moves,
        "gradients": contract.spares_gradients,
        "instances": contract.keeps_instances_apart,
        "arrays": contract.keeps_arrays_apart,
        "resume": contract.resumes,
        "schedule": contract.obeys_schedule,
        "options": influence.options_matter,
        "state": influence.state_matters,
        "finite": contract.stays_finite,
        "dtypes": contract.works_in_both_dtypes,
        "views": contract.works_on_views,
    },
    "Behaviour": {
        "convergence": behaviour.converges,
        "identity": behaviour.recovers_k,
        "quadratic": behaviour.solves_quadratic,
        "rosenbrock": behaviour.follows_rosenbrock,
        "noise": behaviour.tolerates_noise,
    },
    "Traits": {
        "first step": traits.first_step,
        "scale": traits.scale_invariance,
        "momentum": traits.coasting,
        "memory": traits.memory,
        "reddi": traits.reddi,
    },
}
_UNCOMPARED = (
    "That shows a well-behaved optimizer, not that it is the formula you meant: an Adam with no "
    "bias correction passes too. Compare it with a reference, using `against`, to test the formula."
)


def check_optimizer(cls: Any, against: Any = None, **options: Any) -> Report:
    """Check an optimizer class, made with `options`. The report is true if all checks pass.

    `against` adds a step-by-step comparison with a built-in ("adam"), another library's form of
    one ("torch:adam"), a class, or a function `(w, g, state, rate, step) -> new w`. The function is
    called for each array at each step, from step 1, and `state` is its own dict for that array.

    >>> from voptim.optim import TAdam
    >>> check_optimizer(TAdam, against="keras:adam").passed
    True
    """
    found = resolve_optimizer(cls)
    trial = Trial(found.cls, {**found.options, **options})
    for name in trial.options.keys() & {"schedule", "frozen", "overrides"}:
        raise ValueError(f"the checker brings its own arrays and schedules, so it takes no {name}")
    found.cls.checked_options(trial.options)
    sections, caveat = dict(CHECKS), _UNCOMPARED
    if against is not None:
        title, reference = resolve(against, trial)
        comparison = functools.partial(follows, reference=reference, title=title)
        sections[f"Against {title}"] = {"reference": comparison}
        caveat = ""

    with np.errstate(all="ignore"):  # The checks look for NaN themselves.
        first = _judge("Contract", "runs", contract.runs, trial)
        if first.status == "FAIL":
            return Report(found.cls.__name__, (first,), "The others need a rule that runs.")
        verdicts = [first] + [
            _judge(section, name, check, trial)
            for section, checks in sections.items()
            for name, check in checks.items()
        ]
    failed = any(each.status == "FAIL" for each in verdicts)
    return Report(repr(trial.make()), tuple(verdicts), "" if failed else caveat)


def _judge(section: str, name: str, check: Check, trial: Trial) -> Verdict:
    try:
        passed, detail = True, check(trial)
    except Failure as failure:
        passed, detail = False, str(failure)
    except Exception as error:
        passed, detail = False, _cause(error)
    status = "note" if section == "Traits" else "pass" if passed else "FAIL"
    return Verdict(section, name, status, detail)


def _cause(error: Exception) -> str:
    """The error, and the last line of the user's own code that it passed through."""
    message = " ".join(str(error).split())[:300]
    cause = f"it raises {type(error).__name__}: {message}"
    if frame := users_frame(error):
        return f"{cause} ({Path(frame.filename).name}, line {frame.lineno}: {frame.line})"
    return cause
