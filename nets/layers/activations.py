"""Activations: layers that treat each value alone."""

from typing import Any

import numpy as np

from ...optim import fused
from ...optim.compiler.tape import call
from .layer import Layer

_GELU_SCALE, _GELU_CUBIC = (2 / np.pi) ** 0.5, 0.044715


class Activation(Layer):
    """Subclass this with `forward` and `backward`, and give it to `DeepNet` as `activation`."""


class Identity(Activation):
    """x."""

    def forward(self, x: np.ndarray, training: bool) -> np.ndarray:
        return x

    def backward(self, x: np.ndarray, y: np.ndarray, dy: np.ndarray) -> np.ndarray:
        return dy


# A fused rule writes to its first array, so `_` stands for the output.
_relu = fused(lambda _, x: 0 if x < 0 else x)
_relu_backward = fused(lambda dy, y: dy if y > 0 else 0)


class ReLU(Activation):
    """max(x, 0)."""

    def forward(self, x: np.ndarray, training: bool) -> np.ndarray:
        _relu(y := self.workspace.get("y", x.shape), x)
        return y

    def backward(self, x: np.ndarray, y: np.ndarray, dy: np.ndarray) -> np.ndarray:
        _relu_backward(dy, y)
        return dy


_minus_size = fused(lambda _, x: -abs(x))
_sigmoid_from_exp = fused(lambda e, x: (e if x < 0 else 1) / (1 + e))
_sigmoid_backward = fused(lambda dy, y: dy * y * (1 - y))


def sigmoid(x: np.ndarray, out: np.ndarray) -> np.ndarray:
    """1 / (1 + e⁻ˣ), by way of e^−|x|, which cannot overflow."""
    _minus_size(out, x)
    _sigmoid_from_exp(call(np.exp, out, out), x)
    return out


class Sigmoid(Activation):
    """1 / (1 + e⁻ˣ)."""

    def forward(self, x: np.ndarray, training: bool) -> np.ndarray:
        return sigmoid(x, self.workspace.get("y", x.shape))

    def backward(self, x: np.ndarray, y: np.ndarray, dy: np.ndarray) -> np.ndarray:
        _sigmoid_backward(dy, y)
        return dy


_tanh_backward = fused(lambda dy, y: dy * (1 - y * y))


class Tanh(Activation):
    """tanh x."""

    def forward(self, x: np.ndarray, training: bool) -> np.ndarray:
        return call(np.tanh, x, out=self.workspace.get("y", x.shape))

    def backward(self, x: np.ndarray, y: np.ndarray, dy: np.ndarray) -> np.ndarray:
        _tanh_backward(dy, y)
        return dy


_softsign = fused(lambda _, x: x / (1 + abs(x)))
_softsign_backward = fused(lambda dy, x: dy / (1 + abs(x)) ** 2)


class Softsign(Activation):
    """x / (1 + |x|)."""

    def forward(self, x: np.ndarray, training: bool) -> np.ndarray:
        _softsign(y := self.workspace.get("y", x.shape), x)
        return y

    def backward(self, x: np.ndarray, y: np.ndarray, dy: np.ndarray) -> np.ndarray:
        _softsign_backward(dy, x)
        return dy


_gelu_argument = fused(lambda _, x: _GELU_SCALE * x * (1 + _GELU_CUBIC * x * x))


@fused
def _gelu(_: float, x: float, tanh: float) -> Any:
    return x * (1 + tanh) / 2, tanh


@fused
def _gelu_backward(dy: float, x: float, tanh: float) -> Any:
    bend = (1 - tanh * tanh) * x * _GELU_SCALE
    return dy * (1 + tanh + bend + bend * 3 * _GELU_CUBIC * x * x) / 2, tanh


class GELU(Activation):
    """x·(1 + tanh(√(2/π)·(x + 0.044715x³)))/2: the tanh form, which is JAX's default."""

    def forward(self, x: np.ndarray, training: bool) -> np.ndarray:
        _gelu_argument(tanh := self.workspace.get("tanh", x.shape), x)
        _gelu(y := self.workspace.get("y", x.shape), x, call(np.tanh, tanh, out=tanh))
        return y

    def backward(self, x: np.ndarray, y: np.ndarray, dy: np.ndarray) -> np.ndarray:
        _gelu_backward(dy, x, self.workspace.get("tanh", x.shape))
        return dy


ACTIVATIONS = {cls.__name__.lower(): cls for cls in (Identity, ReLU, Sigmoid, Tanh, Softsign, GELU)}
