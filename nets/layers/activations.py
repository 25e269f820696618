"""Activations: layers that treat each value alone."""

from typing import Any

import numpy as np

from ...optim import compiler
from ...optim.compiler import AT_ONCE, Elementwise, Program
from ..kernels import compilable
from .layer import Layer

_GELU_SCALE, _GELU_CUBIC = (2 / np.pi) ** 0.5, 0.044715


class Activation(Layer):
    """Subclass this with `forward` and `backward`, and give it to `DeepNet` as `activation`."""


def _compiled(value: Any, slope: Any) -> tuple[Any, Any]:
    """`forward` and `backward`, from the formulas y = value(x) and dx = slope(x, y, dy)."""
    value, slope = Elementwise(value), Elementwise(slope)

    @compilable
    def forward(self: Layer, x: Any, training: bool, program: Program = AT_ONCE) -> np.ndarray:
        return value(program, self.workspace.get("y", x.shape), self.as_own(x))

    @compilable
    def backward(self: Layer, x: Any, y: Any, dy: Any, program: Program = AT_ONCE) -> np.ndarray:
        dy = self.as_own(dy)
        return slope(program, dy, self.as_own(x), self.as_own(y), dy)

    return forward, backward


class Identity(Activation):
    """x."""

    @compilable
    def forward(self, x: np.ndarray, training: bool, program: Program = AT_ONCE) -> np.ndarray:
        return x

    @compilable
    def backward(self, x: Any, y: Any, dy: np.ndarray, program: Program = AT_ONCE) -> np.ndarray:
        return dy


class ReLU(Activation):
    """max(x, 0)."""

    forward, backward = _compiled(
        lambda x: compiler.where(x < 0, 0, x), lambda x, y, dy: compiler.where(y > 0, dy, 0)
    )


class Sigmoid(Activation):
    """1 / (1 + e⁻ˣ)."""

    forward, backward = _compiled(lambda x: compiler.sigmoid(x), lambda x, y, dy: dy * y * (1 - y))


class Tanh(Activation):
    """tanh x."""

    forward, backward = _compiled(lambda x: compiler.tanh(x), lambda x, y, dy: dy * (1 - y * y))


class Softsign(Activation):
    """x / (1 + |x|)."""

    forward, backward = _compiled(
        lambda x: x / (1 + compiler.magnitude(x)),
        lambda x, y, dy: dy / ((1 + compiler.magnitude(x)) * (1 + compiler.magnitude(x))),
    )


def _gelu(x: Any) -> Any:
    return x * (1 + compiler.tanh(_GELU_SCALE * x * (1 + _GELU_CUBIC * x * x))) / 2


def _gelu_slope(x: Any, y: Any, dy: Any) -> Any:
    t = compiler.tanh(_GELU_SCALE * x * (1 + _GELU_CUBIC * x * x))
    bend = (1 - t * t) * x * _GELU_SCALE
    return dy * (1 + t + bend + bend * 3 * _GELU_CUBIC * x * x) / 2


class GELU(Activation):
    """x·(1 + tanh(√(2/π)·(x + 0.044715x³)))/2: the tanh form, which is JAX's default."""

    forward, backward = _compiled(_gelu, _gelu_slope)


ACTIVATIONS = {cls.__name__.lower(): cls for cls in (Identity, ReLU, Sigmoid, Tanh, Softsign, GELU)}
