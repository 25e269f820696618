"""What shows only after many steps: a late phase of the rule, and an array that joins late."""

import numpy as np

from .averages import why_off_at_rest
from .contract import directions, not_finite, require_resuming
from .failures import ERRORS, Failure, raised
from .layouts import TWINS, in_words
from .saved import recount
from .trials import THAW, Run, Trial, steady

OVERSHOOT = 1.5


def lasts(trial: Trial) -> str:
    run = Run(trial.long())
    try:
        # Odd stops fall between the refreshes of a preconditioner, whatever their period.
        for stop in (trial.horizon // 8 | 1, trial.horizon - 19 | 1):
            while run.taken < stop:
                if not np.isfinite(run.step()).all():
                    raise Failure(f"step {run.taken} leaves NaN or infinity in the weights")
            require_resuming(run, stop, min(stop + 19, trial.horizon))
        if spoilt := not_finite(run):
            raise Failure(f"{run.taken} steps leave {spoilt}")
        still, uphill = directions(run, trial)
    except Failure:
        raise
    except ERRORS as error:
        raise Failure(f"after {run.taken} steps, it {raised(error)}") from error
    if (run.values != run.evaluation()).any() and (fault := why_off_at_rest(run.trial)):
        raise Failure(f"after {run.taken} steps, {fault}")
    if uphill:
        raise Failure(f"after {run.taken} steps, the {in_words(uphill)} move up the gradient")
    if still:
        raise Failure(f"after {run.taken} steps, the {in_words(still)} ignore the gradient")
    return (
        f"after {run.taken:,} steps it is finite, resumes and descends. Later ones were not tried"
    )


def thaws(trial: Trial) -> str:
    thawing, twins = trial.thawing(), _twin_columns(trial)
    path = thawing.path()
    if (path[: THAW + 1, twins] != trial.start[twins]).any():
        raise Failure("frozen arrays change")
    if not np.isfinite(path).all():
        raise Failure(f"arrays thawed after {THAW} steps bring NaN or infinity")

    def longest_step(path: np.ndarray) -> float:
        """That of the twins, in as many of the last steps as follow the thaw."""
        steps = np.diff(path[-trial.steps - 2 : -1, twins], axis=0)
        return float(np.linalg.norm(steps, axis=1).max())

    longest = longest_step(path)
    usual = longest_step(trial.but(gradients=steady, pull=True).path())
    if longest == 0 < usual:
        raise Failure(f"arrays thawed after {THAW} steps stay where they are")
    if longest > OVERSHOOT * usual:  # The rule may lengthen all its steps as it goes.
        usual = max(usual, longest_step(thawing.but(thaw=0).path()))
    if longest > OVERSHOOT * usual:
        finding = (
            f"arrays thawed after {THAW} steps move {longest / usual:.2g} times as far in a step "
            "as fresh ones, or ones that were never frozen"
        )
        if longest_step(thawing.but(meddle=_restart_global_step).path()) <= OVERSHOOT * usual:
            advice = trial.advice("Count their steps by self.parameter.step, not global_step")
            raise Failure(finding + advice)
        if _is_independent(trial):  # Otherwise a rate that all arrays share may just have grown.
            raise Failure(finding)
    return f"arrays thawed after {THAW} steps start without a jump"


def _twin_columns(trial: Trial) -> np.ndarray:
    return np.r_[tuple(trial.layout.columns[name] for name in TWINS)]


def _restart_global_step(run: Run) -> None:
    if run.taken == THAW:
        recount(run.optimizer, global_step=0)


def _is_independent(trial: Trial) -> bool:
    """Whether the twins' path has nothing to do with the other arrays' gradients."""
    twins, factors = _twin_columns(trial), np.full(trial.layout.size, -3.0)
    factors[twins] = 1
    return np.array_equal(trial.scaled(factors).path()[:, twins], trial.path()[:, twins])
