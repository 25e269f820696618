"""Layers: each maps a batch of rows forward, and the loss's gradient backward."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from ...optim import fused
from ...optim.compiler.matmul import matmul
from ...optim.compiler.memory import aligned_zeros
from ...optim.compiler.tape import call
from ..kernels import add_up_rows
from .arrays import LiveArrays, Workspace

# The standard deviation of the initial weights, from a layer's inputs and outputs.
INITIALISERS: dict[str, Callable[[int, int], float]] = {
    "he": lambda inputs, _: (2 / inputs) ** 0.5,
    "glorot": lambda inputs, outputs: (2 / (inputs + outputs)) ** 0.5,
    "normal": lambda *_: 0.01,
}


class Layer(ABC):
    """Subclass this for a layer of your own. A net works on its own copy of the one it is given.

    The net provides `self.rng`, which is saved in checkpoints, and `self.workspace`.
    """

    def build(self, inputs: int) -> int:
        """Make any arrays with `add_parameter` and `add_state`, and return the output's width."""
        return inputs

    @abstractmethod
    def forward(self, x: np.ndarray, training: bool) -> np.ndarray:
        """The output for the rows `x`, which must be left as they are."""

    @abstractmethod
    def backward(self, x: np.ndarray, y: np.ndarray, dy: np.ndarray) -> np.ndarray:
        """Fill `self.gradients` and return dx. `y` came from `forward`; `dy` may be overwritten."""

    def add_parameter(self, name: str, values: np.ndarray) -> np.ndarray:
        """Make a trained array, which is also `self.parameters[name]`. Change it only in place."""
        array, gradient = (aligned_zeros(np.shape(values), self.dtype) for _ in range(2))
        array[...] = values
        self.parameters.update({name: array})
        self.gradients.update({name: gradient})
        return array

    def add_state(self, name: str, values: np.ndarray) -> np.ndarray:
        """Make an array that is saved but not trained, such as a running mean."""
        self.state.update({name: np.array(values, self.dtype)})
        return self.state[name]

    def join(self, inputs: int, rng: np.random.Generator, dtype: np.dtype, is_first: bool) -> int:
        """Become part of a net."""
        self.rng, self.dtype, self.is_first = rng, dtype, is_first
        self.parameters, self.gradients, self.state = LiveArrays(), LiveArrays(), LiveArrays()
        self.workspace = Workspace(dtype)
        return self.build(inputs)


class Dense(Layer):
    """y = x·weights + biases."""

    def __init__(self, outputs: int, bias: bool = True, init: str | float = "he") -> None:
        self.outputs, self.bias, self.init = outputs, bias, init

    def build(self, inputs: int) -> int:
        init = self.init
        spread = INITIALISERS[init](inputs, self.outputs) if isinstance(init, str) else init
        self.add_parameter("weights", self.rng.normal(0, spread, (inputs, self.outputs)))
        if self.bias:
            self.add_parameter("biases", np.zeros(self.outputs))
        return self.outputs

    def forward(self, x: np.ndarray, training: bool) -> np.ndarray:
        y = self.workspace.get("y", (len(x), self.outputs))
        return matmul(x, self.parameters["weights"], y, self.parameters.get("biases"))

    def backward(self, x: np.ndarray, y: np.ndarray, dy: np.ndarray) -> Any:
        matmul(x.T, dy, self.gradients["weights"])
        if self.bias:
            add_up_rows(dy, self.gradients["biases"])
        if self.is_first:
            return None  # Nothing needs the gradient of the data.
        return matmul(dy, self.parameters["weights"].T, self.workspace.get("dx", x.shape))


@fused
def _to_mask(noise: float, _: float, rate: float) -> float:
    return 0 if noise < rate else 1 / (1 - rate)


class Dropout(Layer):
    """In training, zero each value with chance `rate`, and scale the others to keep the mean."""

    def __init__(self, rate: float) -> None:
        self.rate = rate

    def forward(self, x: np.ndarray, training: bool) -> np.ndarray:
        if not training:
            return x
        mask = self.workspace.get("mask", x.shape)
        _to_mask(call(self.rng.random, dtype=self.dtype, out=mask), None, self.rate)
        return call(np.multiply, x, mask, out=self.workspace.get("y", x.shape))

    def backward(self, x: np.ndarray, y: np.ndarray, dy: np.ndarray) -> np.ndarray:
        return call(np.multiply, dy, self.workspace.get("mask", x.shape), out=dy)
