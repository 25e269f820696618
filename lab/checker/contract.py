"""What every optimizer owes its caller, whatever its formula."""

import itertools

import numpy as np

from ...optim.core import LARGEST, arrays_of
from ...optim.wrappers import within
from .failures import Failure, circumstance
from .gaps import agree_in_any_order
from .layouts import UNUSUAL, Arrays, in_words, listed
from .saved import draws_random_numbers, pieces
from .trials import Run, Trial, steady


def runs(trial: Trial) -> str:
    if not np.isfinite(trial.path()).all():
        raise Failure("ordinary gradients make the weights NaN or infinite")
    return f"takes {trial.steps} steps on weights and biases"


def moves(trial: Trial) -> str:
    still, uphill = directions(Run(trial), trial)
    if still:
        advice = trial.advice("A hook must write in place: `weights -= ...`, not `weights = ...`")
        raise Failure(f"the {in_words(still)} never change with the gradient{advice}")
    if uphill:
        raise Failure(f"the {in_words(uphill)} move up the gradient")
    return "weights and biases move downhill, in place"


def directions(run: Run, trial: Trial) -> tuple[list[str], list[str]]:
    """The arrays that ignore a steady gradient from here on, and those that climb it.

    Taking the difference from the opposite gradient cancels noise, decay and old momentum.
    """
    ends, slope = [], steady(run.table)
    for sign in (1, -1):
        fork = run.restored(pull=False) if run.taken else Run(trial)
        fork.table = sign * slope
        ends.append(fork.advance(run.taken + trial.steps))
    change = ends[0] - ends[1]
    uphill = [
        name for name, part in run.layout.columns.items() if change[part] @ slope[0, part] > 0
    ]
    return run.layout.where(change == 0), uphill


def takes_any_shape(trial: Trial) -> str:
    for title, layout in UNUSUAL.items():
        on, each = f"on {title}, {next(iter(layout.shapes.values()))}", trial.but(layout=layout)
        with circumstance(on):
            if not np.isfinite(each.path()).all():
                raise Failure(f"{on}, ordinary gradients give NaN or infinity")
            still, uphill = directions(Run(each), each)
        # Gradient centralisation leaves nothing of a row or a column of one element.
        if uphill or (still and 1 not in next(iter(layout.shapes.values()))):
            raise Failure(f"{on}, it {'moves up' if uphill else 'ignores'} the gradient")
    return "it also steps on arrays of three and four axes, and of one row, column or element"


def spares_gradients(trial: Trial) -> str:
    run = Run(trial)
    for row in run.table:
        run.step()
        if not np.array_equal(run.given, row):
            raise Failure("a step changed the caller's gradients")
    return "the caller's gradients are untouched"


def keeps_instances_apart(trial: Trial) -> str:
    alone = Run(trial).advance()
    if not np.array_equal(Run(trial).advance(), alone):
        raise Failure(
            "two fresh optimizers differ on the same gradients: "
            "state is kept on the class or in a global, or noise is not seeded, as self.rng is"
        )
    one, other = Run(trial), Run(trial.scaled(-3))
    for _ in range(trial.steps):
        other.step()
        one.step()
    if not np.array_equal(one.values, alone):
        raise Failure("stepping one optimizer changes another: they share state")
    return "two optimizers share no state"


def keeps_arrays_apart(trial: Trial) -> str:
    optimizer = trial.make()
    live = {f"the {name}": array for name, array in optimizer.parameters.items()} | {
        f"state.{slot} of the {name}": array
        for each in within(optimizer)
        for name, state in (each.state | {"whole model": each.shared}).items()
        for slot, array in arrays_of(state).items()
    }
    for (name, a), (other, b) in itertools.combinations(live.items(), 2):
        if np.shares_memory(a, b):
            raise Failure(f"{name} and {other} are the same memory")
    if agree_in_any_order(trial.but(arrange=_backwards), trial):
        return "arrays share no state, and their order does not matter"
    if draws_random_numbers(trial):
        return "arrays share no memory. Their order was not judged, as it changes the random draws"
    raise Failure(
        "the result depends on the order of the arrays, as when they share state, "
        "or when steps are counted in a hook, which runs once per array"
    )


def _backwards(arrays: Arrays) -> Arrays:
    return dict(reversed(list(arrays.items())))


def resumes(trial: Trial) -> str:
    for stop in (1, 7, 23):
        require_resuming(Run(trial), stop, trial.steps)
    return "state_dict holds all state, and a restored run is the same to the bit"


def require_resuming(run: Run, stop: int, end: int) -> None:
    """Take `run` to `end`. A copy restored at `stop` must get to the same place."""
    run.advance(stop)
    restored = run.restored()
    ends = [(each.advance(end), each.evaluation()) for each in (restored, run)]
    if np.array_equal(*ends, equal_nan=True):
        return
    unsaved = [
        f"self.{name}"
        for used, fresh in zip(within(run.optimizer), within(run.trial.make()), strict=True)
        for name, value in vars(used).items()
        if name[0] != "_" and name not in (*_KEPT_BY_STEP, *used.options)
        if repr(value) != repr(vars(fresh).get(name))
    ]
    finding = f"a run restored after step {stop} goes another way: state_dict misses some state"
    if unsaved:
        finding += f", perhaps {listed(unsaved)}"
    raise Failure(finding + run.trial.advice("Keep it in `slots` or `initial_shared()`"))


_KEPT_BY_STEP = ("rate", "parameter", "shared", "rng", "optimizers")


def stays_finite(trial: Trial) -> str:
    for dtype in (np.float64, np.float32):
        # Other libraries often keep norms and moments in float32, whatever the weights are.
        huge = LARGEST[4 if trial.is_foreign else np.dtype(dtype).itemsize] / 10
        sizes = {"zero": 0, "tiny": huge**-2, "small": 0.01 / huge, "huge": huge}
        for (title, size), start_scale in itertools.product(sizes.items(), (1, 0)):
            phases = trial.stride * np.array([12, 3, 3])
            factors = np.repeat([size, 1, size], phases)[:, None]
            each = trial.but(dtype=dtype, start_scale=start_scale, steps=len(factors))
            each = each.but(curvature=0.01)  # Or Step() would refuse the Hessian as too large.
            given = f"{title} gradients ({size:g}) in {np.dtype(dtype)}"
            given += "" if start_scale else ", from weights of zero"
            with circumstance(f"with {given}"):
                run = Run(each.scaled(factors))
                for until in (1, *phases.cumsum()):
                    run.advance(until)
                    if spoilt := not_finite(run):
                        raise Failure(f"with {given}, there is {spoilt} by step {until}")
    return "zero, tiny and huge gradients leave weights and state finite"


def not_finite(run: Run) -> str | None:
    state = {str(piece): piece.array for piece in pieces(run.optimizer.state_dict())}
    for name, array in ({f"the {name}": a for name, a in run.arrays.items()} | state).items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            return f"NaN or infinity in {name}"
    return None


def works_in_both_dtypes(trial: Trial) -> str:
    double, single = (Run(trial.but(dtype=dtype)).advance() for dtype in (np.float64, np.float32))
    rounding = trial.steps * np.finfo(np.float32).eps * np.linalg.norm(trial.start)
    error, travel = np.linalg.norm(single - double), np.linalg.norm(double - trial.start)
    if error <= 0.05 * travel + rounding:
        return "float32 follows float64"
    if draws_random_numbers(trial):  # A generator gives other numbers in another dtype.
        redrawn = Run(trial)
        redrawn.optimizer.reseed(1)
        if error <= 0.05 * travel + 2 * np.linalg.norm(redrawn.advance() - double):
            return "float32 is as close to float64 as a run with other random draws is"
    if trial.make().uses_closure:  # A line search may take another branch for a rounding error.
        rounded = Run(trial.but(meddle=_round_weights)).advance()
        if error <= 0.05 * travel + 2 * np.linalg.norm(rounded - double):
            return "float32 is as close to float64 as a run that only rounds its weights is"
    raise Failure(f"float32 ends {error:.2g} from float64, which travelled {travel:.2g}")


def _round_weights(run: Run) -> None:
    for array in run.arrays.values():
        array[...] = array.astype(np.float32)


def works_on_views(trial: Trial) -> str:
    def transposed(arrays: Arrays) -> Arrays:
        return {name: np.asfortranarray(array) for name, array in arrays.items()}

    def strided(arrays: Arrays) -> Arrays:
        return {name: np.repeat(array, 2, axis=-1)[..., ::2] for name, array in arrays.items()}

    for arrange in (transposed, strided):
        if not agree_in_any_order(trial.but(arrange=arrange), trial):
            if trial.is_foreign and draws_random_numbers(trial):  # torch fills in memory's order.
                return "it takes transposed arrays. Their steps were not judged, as it draws noise"
            raise Failure(
                f"{arrange.__name__} arrays go another way. ravel() and reshape() may copy them"
            )
    return "transposed and strided arrays are updated alike"
