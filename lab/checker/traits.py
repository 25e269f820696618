"""Facts about a rule that are neither right nor wrong, to hold against what its author expects."""

import numpy as np

from ...optim.core import arrays_of
from .trials import COLUMNS, ORDINARY, START, STEPS, Trial

_KINDS = {"weights": COLUMNS["tall weights"], "biases": COLUMNS["biases"]}


def first_step(trial: Trial) -> str:
    step = trial.but(gradients=np.sign(ORDINARY[:1])).given(weight_decay=0).path()[1] - START
    sizes = np.abs(step) / trial.settings["learning_rate"]
    moves = " and ".join(f"{kind} by {sizes[part].mean():.3g}" for kind, part in _KINDS.items())
    return f"a gradient of ±1 moves {moves} times the rate"


def scale_invariance(trial: Trial) -> str:
    trial = trial.given(weight_decay=0)
    usual, scaled = (trial.but(gradients=k * ORDINARY).path()[-1] - START for k in (1, 1000))
    if np.linalg.norm(scaled - usual) < 0.01 * np.linalg.norm(usual):
        return "invariant: gradients 1,000 times larger give the same steps"
    ratio = np.linalg.norm(scaled) / np.linalg.norm(usual)
    return f"not invariant: gradients 1,000 times larger move it {ratio:,.2f} times as far"


def coasting(trial: Trial) -> str:
    gradients = ORDINARY * (np.arange(STEPS) < STEPS - 1)[:, None]
    path = trial.but(gradients=gradients).given(weight_decay=0, l2=0).path()
    before, after = np.linalg.norm(np.diff(path[-4:-1], axis=0), axis=1)
    if after == 0:
        return "none: it stops as soon as the gradient is zero"
    return f"when the gradient drops to zero, the next step is {after / before:.2g} of the last"


def memory(trial: Trial) -> str:
    weights = np.zeros((100, 100))
    state = trial.make({"weights": weights}).state["weights"]
    share = sum(array.nbytes for array in arrays_of(state).values()) / weights.nbytes
    return f"the state of a 100×100 matrix takes {share:.3g} times its memory"


def reddi(trial: Trial) -> str:
    """The online problem in the experiments of Reddi, Kale and Kumar, arXiv:1904.09237."""
    optimizer = trial.make({"x": (x := np.zeros(1))})
    period, places = np.array([[1010.0]] + [[-10.0]] * 100), []
    for _ in range(40):
        for gradient in period:
            optimizer.Step({"x": gradient})
        places.append(x[0])
    drift = places[-1] - places[-10]
    way = "drifts the right way" if drift < 0 else "drifts the wrong way" if drift else "stalls"
    return f"{way} when one gradient of 1010 must outweigh a hundred of −10"
