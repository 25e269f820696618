"""Facts about a rule that are neither right nor wrong, to hold against what its author expects."""

import numpy as np

from .layouts import USUAL, Layout
from .saved import pieces
from .trials import Run, Trial

_KINDS = {"weights": USUAL.columns["tall weights"], "biases": USUAL.columns["biases"]}


def first_step(trial: Trial) -> str:
    run = Run(trial.given(weight_decay=0).but(gradients=lambda table: np.sign(table[:1])))
    sizes = np.abs(run.advance(trial.stride) - trial.start) / trial.settings["learning_rate"]
    moves = " and ".join(f"{kind} by {sizes[part].mean():.3g}" for kind, part in _KINDS.items())
    pace = f", once in {trial.stride} steps" if trial.stride > 1 else ""
    return f"a gradient of ±1 moves {moves} times the rate{pace}"


def scale_invariance(trial: Trial) -> str:
    trial = trial.given(weight_decay=0)
    usual, scaled = (Run(trial.scaled(k)).advance() - trial.start for k in (1, 1000))
    if not usual.any():
        return "it does not move"
    if np.linalg.norm(scaled - usual) < 0.01 * np.linalg.norm(usual):
        return "invariant: gradients 1,000 times larger give the same steps"
    ratio = np.linalg.norm(scaled) / np.linalg.norm(usual)
    return f"not invariant: gradients 1,000 times larger move it {ratio:,.2f} times as far"


def coasting(trial: Trial) -> str:
    stride = trial.stride
    stop = (trial.steps // stride - 1) * stride
    run = Run(trial.given(weight_decay=0, l2=0).scaled((np.arange(trial.steps) < stop)[:, None]))
    places = [run.advance(until) for until in (stop - stride, stop, stop + stride)]
    before, after = np.linalg.norm(np.diff(places, axis=0), axis=1)
    if after == 0:
        return "none: it stops as soon as the gradient is zero"
    return f"when the gradient drops to zero, the next step is {after / before:.2g} of the last"


def memory(trial: Trial) -> str:
    run = Run(trial.but(layout=Layout({"weights": (100, 100)}), steps=2))
    weights = run.advance()  # Some rules make their state at the first step.
    size = sum(piece.array.nbytes for piece in pieces(run.optimizer.state_dict()))
    return f"the state of a 100×100 matrix takes {size / weights.nbytes:.3g} times its memory"


def reddi(trial: Trial) -> str:
    """The online problem in the experiments of Reddi, Kale and Kumar, arXiv:1904.09237."""
    period = np.array([[1010.0]] + [[-10.0]] * 100)
    run = Run(trial.but(layout=Layout({"x": (1,)}), start_scale=0, gradients=lambda _: period))
    before, after = (run.advance(periods * len(period))[0] for periods in (31, 40))
    drift = after - before
    way = "drifts the right way" if drift < 0 else "drifts the wrong way" if drift else "stalls"
    return f"{way} when one gradient of 1010 must outweigh a hundred of -10"
