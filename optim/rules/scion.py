"""Scion: each array steps to the edge of a ball, in a norm that suits its layer."""

import math
from typing import Literal

import numpy as np

from ..base import VOptimizer
from ..core import (
    Coefficients,
    Count,
    Epsilon,
    Fraction,
    Layout,
    Positive,
    State,
    add_scaled,
    matrices,
    orthogonalise,
)


class TScion(VOptimizer):
    """d ← μd + (1−μ)g;  w ← w − αρ·lmo(d), where lmo(d) is the point of norm 1 farthest along d.

    For weights it is √(outputs/inputs)·orthogonalise(d), or sign(d)/inputs with `norm="sign"`,
    and a kernel's is divided by the size of its window. For a bias, a gain or a row of an
    embedding it is d/(RMS d + ε). ρ is `radius`, and `layout` is as in Muon.

    This is the unconstrained form. `weight_decay=1, decay_biases=True` gives the constrained one,
    w ← (1−α)w − αρ·lmo(d), which keeps each array in its ball. Pethick et al., arXiv:2502.07529.

    >>> w, b = np.zeros((2, 1)), np.zeros(2)
    >>> optimizer = TScion({"w": w, "b": b}, learning_rate=1.0, norm="sign")
    >>> optimizer.Step({"w": [[3.0], [-40.0]], "b": [1.0, 7.0]})
    >>> w.round(6).T, b.round(6)
    (array([[-0.5,  0.5]]), array([-0.2, -1.4]))
    """

    learning_rate: float = 0.01
    momentum: Fraction = 0.9
    radius: Positive = 1.0
    norm: Literal["spectral", "sign"] = "spectral"
    iterations: Count = 5
    coefficients: Coefficients = "original"
    layout: Layout = "auto"
    epsilon: Epsilon = 1e-8

    slots = ("d",)

    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        if weights.ndim < 2 or not weights.size:
            self.UpdateBiases(weights, gradients, state)
            return
        add_scaled(state.d, gradients, self.momentum, 1 - self.momentum)
        axis = matrices.output_axis(self.parameter, self.layout)
        d = matrices.as_matrix(state.d, axis)
        # The inputs lie next to the outputs: (outputs, inputs, *window) or the reverse.
        outputs, inputs = d.shape[1], weights.shape[axis - 1 if axis else 1]
        window = len(d) // inputs
        if self.norm == "sign":
            step, scale = np.sign(d), 1 / inputs
        else:
            step = orthogonalise(d, self.iterations, self.coefficients, self.epsilon)
            scale = math.sqrt(outputs / inputs)
        step = matrices.from_matrix(step, axis, weights.shape)
        add_scaled(weights, step, 1.0, -self.rate * self.radius * scale / window)

    def UpdateBiases(self, biases: np.ndarray, gradients: np.ndarray, state: State) -> None:
        add_scaled(state.d, gradients, self.momentum, 1 - self.momentum)
        d = np.atleast_1d(state.d)
        rms = np.sqrt(np.einsum("...i,...i", d, d)[..., None] / (d.shape[-1] or 1))
        step = (d / (rms + self.epsilon)).reshape(biases.shape)
        add_scaled(biases, step, 1.0, -self.rate * self.radius)
