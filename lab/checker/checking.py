"""`check_optimizer`: run every check, and gather the verdicts."""

import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...optim.core import checked, unknown
from ..user_code import resolve_optimizer
from . import averages, behaviour, contract, hooks, influence, late, rates, traits
from .classes import for_any_names
from .failures import ERRORS, BadReference, Failure, raised
from .reference import follows, resolve
from .report import Report, Verdict
from .trials import HORIZON, STEPS, Trial, paced

# A check that does not apply to the rule returns None, and is left out of the report.
Check = Callable[[Trial], str | None]

CHECKS: dict[str, dict[str, Check]] = {
    "Contract": {
        "moves": contract.moves,
        "shapes": contract.takes_any_shape,
        "gradients": contract.spares_gradients,
        "instances": contract.keeps_instances_apart,
        "arrays": contract.keeps_arrays_apart,
        "resume": contract.resumes,
        "schedule": rates.obeys_schedule,
        "evaluation": averages.evaluates_soundly,
        "options": influence.options_matter,
        "state": influence.state_matters,
        "finite": contract.stays_finite,
        "dtypes": contract.works_in_both_dtypes,
        "views": contract.works_on_views,
        "fused": hooks.fused_follows_body,
        "thaw": late.thaws,
        "late": late.lasts,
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
    "Hints": {
        "hooks": hooks.half_overridden,
        "speed": hooks.could_be_fused,
    },
}
_NOTES = ("Traits", "Hints")
_INTERFACE = (
    "A hook takes (self, weights, gradients, state). The rate is self.rate, and each name in "
    "`slots` is an array, state.NAME. Options are annotated attributes, so no __init__ is needed"
)
_UNCOMPARED = (
    "That shows a well-behaved optimizer, not that it is the formula you meant: an Adam with no "
    "bias correction passes too. Compare it with a reference, using `against`, to test the formula."
)


def check_optimizer(
    cls: Any,
    against: Any = None,
    *,
    expected_failures: Mapping[str, str] | None = None,
    horizon: int = HORIZON,
    only: Collection[str] | None = None,
    **options: Any,
) -> Report:
    """Check an optimizer class, made with `options`. The report is true if all checks pass.

    `against` adds a step-by-step comparison with a built-in ("adam"), another library's form of
    one ("torch:adam"), a class, or a function `(w, g, state, rate, step) -> new w`. The function is
    called for each array at each step, from step 1, and `state` is its own dict for that array.
    `expected_failures` maps the names of checks that may fail to the reasons. `horizon` is the
    number of steps in the long runs. `only` names the checks to run, beside the comparison.

    >>> from voptim.optim import TAdam
    >>> check_optimizer(TAdam, against="keras:adam").passed
    True
    """
    trial, sections = _trial(cls, options, horizon), _chosen(only)
    if against is not None:
        title, reference = resolve(against, trial)
        comparison = functools.partial(follows, reference=reference, title=title)
        sections[f"Against {title}"] = {"reference": comparison}
    reasons = _reasons(expected_failures or {})

    with np.errstate(all="ignore"):  # The checks look for NaN themselves.
        try:
            first = Verdict("Contract", "runs", "pass", contract.runs(trial))
            trial, title = paced(trial), repr(trial.make())
        except ERRORS as error:
            first = _failed("Contract", "runs", error)
            advice = (
                trial.advice(_INTERFACE) if isinstance(error, AttributeError | TypeError) else ""
            )
            caveat = f"The others need a rule that runs{advice}."
            return Report(trial.cls.__name__, (first,), caveat)
        found = [
            _judge(section, name, check, trial)
            for section, checks in sections.items()
            for name, check in checks.items()
        ]
    verdicts = [first, *(_excused(each, reasons.get(each.name)) for each in found if each)]
    caveat = "" if only is None else "The others were left out. "
    if against is None and all(each.status != "FAIL" for each in verdicts):
        caveat += _UNCOMPARED
    return Report(title, tuple(verdicts), caveat)


def _trial(cls: Any, options: Mapping[str, Any], horizon: int) -> Trial:
    found, horizon = resolve_optimizer(cls), checked("`horizon`", int, horizon)
    trial = Trial(for_any_names(found.cls), {**found.options, **options}, horizon)
    if given := trial.options.keys() & {"schedule", "frozen", "overrides"}:
        name = min(given)
        raise ValueError(f"the checker brings its own arrays and schedules, so it takes no {name}")
    if trial.horizon < 2 * STEPS:
        raise ValueError(f"`horizon` must be at least {2 * STEPS} steps, not {horizon}")
    found.cls.checked_options(trial.options)
    return trial


def _chosen(only: Collection[str] | None) -> dict[str, dict[str, Check]]:
    known = [name for checks in CHECKS.values() for name in checks]
    names = known if only is None else [only] if isinstance(only, str) else only
    if strange := set(names) - {*known, "runs", "reference"}:
        raise ValueError(unknown("check", min(strange), known))
    return {
        section: {name: check for name, check in checks.items() if name in names}
        for section, checks in CHECKS.items()
    }


def _reasons(given: Mapping[str, str]) -> Mapping[str, str]:
    names = [*CHECKS["Contract"], *CHECKS["Behaviour"], "reference"]
    if not isinstance(given, Mapping):
        raise TypeError('expected failures are given with reasons, as {"noise": "it needs..."}')
    for name, reason in given.items():
        if name not in names:
            raise ValueError(f"cannot expect a failure: {unknown('check', name, names)}")
        if not (isinstance(reason, str) and reason.strip()):
            raise ValueError(f"give a reason why {name!r} is expected to fail")
    return given


def _judge(section: str, name: str, check: Check, trial: Trial) -> Verdict | None:
    try:
        detail = check(trial)
    except ERRORS as error:
        return _failed(section, name, error)
    status = "note" if section in _NOTES else "pass"
    return None if detail is None else Verdict(section, name, status, detail)


def _failed(section: str, name: str, error: BaseException) -> Verdict:
    detail = str(error) if isinstance(error, Failure) else f"it {raised(error)}"
    status = "note" if section in _NOTES and not isinstance(error, SystemExit) else "FAIL"
    return Verdict(section, name, status, detail, isinstance(error, BadReference))


def _excused(verdict: Verdict, reason: str | None) -> Verdict:
    if reason is None:
        return verdict
    if verdict.status == "pass":
        return replace(verdict, detail=f"{verdict.detail}. It was expected to fail: {reason}")
    return replace(verdict, status="xfail", detail=f"expected: {reason}. Found: {verdict.detail}")
