"""Steps down the sum of cosh(w), with a closure."""

import numpy as np


def steps(optimizer, count):
    live = optimizer.parameters

    def closure():
        return sum(np.cosh(a).sum() for a in live.values()), {n: np.sinh(live[n]) for n in live}

    for _ in range(count):
        optimizer.Step(closure=closure)
    return np.concatenate([each.ravel() for each in live.values()])
