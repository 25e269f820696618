"""NorMuon: Muon, with each neuron's share of the step evened out."""

import math

import numpy as np

from ..core import Epsilon, Fraction, State, add_scaled, matrices, norm
from .muon import TMuon


class TNorMuon(TMuon):
    """O = orthogonalise(g + μm), as in Muon;  n ← βn + (1−β)·mean(O²) over each neuron's inputs;
    U = O/(√n+ε);  w ← w − 0.2α·U/RMS(U).  The rest: AdamW.

    β is `neuron_beta`. With any `scaling` but "adamw", the step is as long as Muon's, as in the
    authors' code. Li et al., arXiv:2510.05491.

    >>> w = np.zeros((1, 2))
    >>> TNorMuon({"w": w}, learning_rate=1.0).Step({"w": [[1.0, -50.0]]})
    >>> w.round(6)  # Both neurons move as far, where Muon would move one 50 times as far.
    array([[-0.2,  0.2]])
    """

    neuron_beta: Fraction = 0.95
    beta2: Fraction = 0.95
    epsilon: Epsilon = 1e-10

    slots = ("m", "v", "neurons")
    shaping_options = ("matrices_only", "layout")
    presets = {}

    def _direction(self, x: np.ndarray, state: State) -> np.ndarray:
        step, beta = super()._direction(x, state), self.neuron_beta
        squares = np.einsum("ij,ij->j", step, step)
        add_scaled(state.neurons, squares, beta, (1 - beta) / (len(step) or 1))
        # An exactly orthogonal matrix has this length, which "adamw" scales to an RMS of 0.2.
        length = math.sqrt(min(x.shape)) if self.scaling == "adamw" else norm(step)
        step /= np.sqrt(state.neurons) + self.epsilon
        step *= length / (norm(step) or 1)
        return step

    def initial_state(self, array: np.ndarray) -> dict[str, np.ndarray | None]:
        state = super().initial_state(array) | {"neurons": None}
        if state["v"] is None:
            outputs = array.shape[matrices.output_axis(self.parameter, self.layout)]
            state["neurons"] = np.zeros(outputs, array.dtype)
        return state
