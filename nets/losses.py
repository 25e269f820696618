"""Losses: each gives the loss of every row, and its gradient in the net's outputs."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ..optim.compiler.tape import call
from ..optim.core.arithmetic import scale
from .inputs import as_rows
from .kernels import finish_softmax, shift_logits
from .layers.activations import sigmoid
from .layers.arrays import Workspace


class Loss(ABC):
    """Subclass this with `__call__`. The net takes the weighted mean, and gives `workspace`."""

    workspace: Workspace

    @abstractmethod
    def __call__(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The loss of each row, and the gradient of each row's loss, shaped like `outputs`."""

    def targets(self, y: Any, width: int, dtype: np.dtype) -> np.ndarray:
        """Check the targets. By default they are numbers, one per output."""
        y = np.asarray(y)
        return as_rows(y[:, None] if y.ndim == 1 else y, "y", width, dtype)

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        """What the outputs say: by default, themselves."""
        return outputs

    def accuracy(self, outputs: np.ndarray, targets: np.ndarray) -> float | None:
        """The share of right answers, where there is such a thing."""

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        raise ValueError(f"{type(self).__name__} gives no probabilities")


class MeanSquaredError(Loss):
    """The mean of (output − target)² over a row."""

    def __call__(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        error = call(np.subtract, outputs, targets, out=self.workspace.get("error", outputs.shape))
        losses = call(np.vecdot, error, error, out=self.workspace.get("losses", (len(error),)))
        scale(losses, None, 1 / error.shape[1])
        scale(error, None, 2 / error.shape[1])
        return losses, error


class SoftmaxCrossEntropy(Loss):
    """−log softmax(outputs)[label]. Labels are whole numbers from 0."""

    def __call__(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        losses = self.workspace.get("losses", targets.shape)
        gradient = self.workspace.get("gradient", outputs.shape)
        shift_logits(outputs, targets, gradient, losses)
        call(np.exp, gradient, gradient)
        finish_softmax(gradient, targets, losses)
        return losses, gradient

    def targets(self, y: Any, width: int, dtype: np.dtype) -> np.ndarray:
        y = np.asarray(y)
        y = y[:, 0] if y.shape[1:] == (1,) else y
        if width < 2:
            raise ValueError("softmax needs an output per class; for one output, use 'sigmoid'")
        if y.ndim != 1:
            raise ValueError(f"softmax takes one label per row, not y of shape {y.shape}")
        fits = (
            (y >= 0) & (y < width) & (y == y // 1) if y.dtype.kind in "biuf" else np.zeros(len(y))
        )
        if not fits.all():
            row = int(fits.argmin())
            raise ValueError(
                f"y[{row}] is {y[row : row + 1].tolist()[0]!r}, but labels must be whole numbers "
                f"from 0 to {width - 1}. voptim.data.from_arrays maps other labels to these."
            )
        return np.ascontiguousarray(y, np.int64)

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(axis=1)

    def accuracy(self, outputs: np.ndarray, targets: np.ndarray) -> float:
        return float(np.mean(self.predict(outputs) == targets))

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        odds = np.exp(outputs - outputs.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


class SigmoidCrossEntropy(Loss):
    """The mean over a row of the cross-entropy of sigmoid(output) against a target in [0, 1]."""

    def __call__(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        terms, gradient = (
            self.workspace.get(name, outputs.shape) for name in ("terms", "gradient")
        )
        call(np.logaddexp, 0, outputs, out=terms)
        call(np.subtract, terms, call(np.multiply, targets, outputs, out=gradient), out=terms)
        call(np.subtract, sigmoid(outputs, gradient), targets, out=gradient)
        scale(gradient, None, 1 / outputs.shape[1])
        return call(np.mean, terms, 1, out=self.workspace.get("losses", (len(terms),))), gradient

    def targets(self, y: Any, width: int, dtype: np.dtype) -> np.ndarray:
        y = super().targets(y, width, dtype)
        if y.min(initial=0) < 0 or y.max(initial=1) > 1:
            raise ValueError(f"sigmoid takes targets from 0 to 1, not {y.min():g} to {y.max():g}")
        return y

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return (outputs > 0).astype(np.int64)

    def accuracy(self, outputs: np.ndarray, targets: np.ndarray) -> float:
        return float(np.mean(self.predict(outputs) == (targets > 0.5)))

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        return sigmoid(outputs, np.empty_like(outputs))


LOSSES = {"mse": MeanSquaredError, "softmax": SoftmaxCrossEntropy, "sigmoid": SigmoidCrossEntropy}
