"""What every optimizer owes its caller, whatever its formula."""

import itertools

import numpy as np

from ...optim import VOptimizer
from ...optim.core import LARGEST, arrays_of
from .report import Failure
from .trials import (
    COLUMNS,
    CONSTANT_RATE,
    ORDINARY,
    START,
    STEADY,
    STEPS,
    Trial,
    advance,
    agree,
    joined,
    listed,
    named,
)


def runs(trial: Trial) -> str:
    if not np.isfinite(trial.path()).all():
        raise Failure("ordinary gradients make the weights NaN or infinite")
    return f"takes {STEPS} steps on weights and biases"


def moves(trial: Trial) -> str:
    change = trial.but(gradients=STEADY).path()[-2] - START
    if still := _arrays_where(change == 0):
        raise Failure(f"the {still} never change. Write `weights -= ...`, not `weights = ...`")
    if uphill := [name for name, part in COLUMNS.items() if change[part] @ STEADY[0, part] >= 0]:
        raise Failure(f"the {listed(uphill)} move up the gradient: is a sign wrong?")
    return "weights and biases move downhill, in place"


def spares_gradients(trial: Trial) -> str:
    optimizer = trial.make()
    for row in ORDINARY:
        optimizer.Step(named(given := row.copy()))
        if not np.array_equal(given, row):
            raise Failure("a step changed the caller's gradients")
    return "the caller's gradients are untouched"


def keeps_instances_apart(trial: Trial) -> str:
    alone = advance(trial.make(), ORDINARY)
    if not np.array_equal(advance(trial.make(), ORDINARY), alone):
        raise Failure(
            "two fresh optimizers differ on the same gradients: "
            "state is kept on the class or in a global, or noise is not seeded"
        )
    one, other = trial.make(), trial.make()
    for row in ORDINARY:
        other.Step(named(-3 * row))
        one.Step(named(row.copy()))
    if not np.array_equal(joined(one.parameters), alone):
        raise Failure("stepping one optimizer changes another: they share state")
    return "two optimizers share no state"


def keeps_arrays_apart(trial: Trial) -> str:
    for (name, a), (other, b) in itertools.combinations(_state(trial.make()).items(), 2):
        if np.shares_memory(a, b):
            raise Failure(f"{name} and {other} are the same memory")
    backwards = dict(reversed(named(START.copy()).items()))
    if not agree(trial.path(backwards), trial.path()):
        raise Failure(
            "the result depends on the order of the arrays: they share state, "
            "or steps are counted in a hook, which runs once per array. Use self.global_step"
        )
    return "arrays share no state, and their order does not matter"


def resumes(trial: Trial) -> str:
    unbroken = advance(trial.make(), ORDINARY)
    for stop in (1, 7, 23):
        first = trial.make()
        second = trial.make(named(advance(first, ORDINARY[:stop])))
        second.load_state_dict(first.state_dict())
        if not np.array_equal(advance(second, ORDINARY[stop:]), unbroken):
            known = vars(_Idle(named(START.copy())))
            own = [f"self.{name}" for name in vars(first) if name not in {*known, *first.options}]
            raise Failure(
                f"a run restored after step {stop} goes another way: state_dict misses some state"
                + f", perhaps {listed(own)}" * bool(own)
                + ". Keep it in `slots` or `initial_shared()`"
            )
    return "state_dict holds all state, and a restored run is the same to the bit"


def obeys_schedule(trial: Trial) -> str:
    halved = np.where(np.arange(STEPS) < STEPS // 2, 1, 0.5)
    if deaf := _arrays_where(trial.but(factors=halved).path()[-1] == trial.path()[-1]):
        raise Failure(f"the {deaf} ignore a change of rate. Read self.rate at every step")
    if not np.allclose(trial.but(factors=0 * CONSTANT_RATE).path(), START, rtol=1e-12, atol=0):
        raise Failure("the weights change while the schedule holds the rate at 0. Use self.rate")
    return "a change of rate is followed, and a rate of 0 moves nothing"


def stays_finite(trial: Trial) -> str:
    for dtype in (np.float64, np.float32):
        huge = LARGEST[np.dtype(dtype).itemsize] / 10
        sizes = {"zero": 0, "tiny": huge**-2, "small": 0.01 / huge, "huge": huge}
        for (title, size), start in itertools.product(sizes.items(), (START, 0 * START)):
            optimizer = trial.make(named(start.astype(dtype)))
            for row in [*size * ORDINARY[:12], *ORDINARY[:3], *size * ORDINARY[:3]]:
                advance(optimizer, row[None])
                for name, array in (optimizer.parameters | _state(optimizer)).items():
                    if not np.isfinite(array).all():
                        raise Failure(
                            f"{title} gradients ({size:g}) in {np.dtype(dtype)}"
                            + ", from weights of zero," * (not start.any())
                            + f" leave NaN or infinity in {name} at step {optimizer.global_step}"
                        )
    return "zero, tiny and huge gradients leave weights and state finite"


def works_in_both_dtypes(trial: Trial) -> str:
    double, single = (advance(trial.make(named(START.astype(t))), ORDINARY) for t in "df")
    rounding = STEPS * np.finfo(np.float32).eps * np.linalg.norm(START)
    error, travel = np.linalg.norm(single - double), np.linalg.norm(double - START)
    if not error <= 0.05 * travel + rounding:
        raise Failure(f"float32 ends {error:.2g} from float64, which travelled {travel:.2g}")
    return "float32 follows float64"


def works_on_views(trial: Trial) -> str:
    def spaced(array: np.ndarray) -> np.ndarray:
        return np.repeat(array, 2, axis=-1)[..., ::2]

    expected = trial.path()
    for title, lay_out in (("transposed", np.asfortranarray), ("strided", spaced)):
        arrays = {name: lay_out(array) for name, array in named(START.copy()).items()}
        if not agree(trial.path(arrays), expected):
            raise Failure(f"{title} arrays go another way. ravel() and reshape() may copy them")
    return "transposed and strided arrays are updated alike"


def _arrays_where(holds: np.ndarray) -> str:
    """The arrays in which something holds for every element."""
    return listed(name for name, part in COLUMNS.items() if holds[part].all())


def _state(optimizer: VOptimizer) -> dict[str, np.ndarray]:
    owners = optimizer.state | {"whole model": optimizer.shared}
    return {
        f"state.{slot} of the {name}": array
        for name, state in owners.items()
        for slot, array in arrays_of(state).items()
    }


class _Idle(VOptimizer):
    """Shows which attributes every optimizer has."""

    def UpdateWeights(self, *_: object) -> None: ...

    UpdateBiases = UpdateWeights
