"""`DeepNet`: a stack of layers and a loss."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from ..optim import fused, summed
from ..optim.compiler import tape
from ..optim.compiler.matmul import Picked
from ..optim.core import copy_into, require_same
from .blueprint import Blueprint
from .inputs import as_rows, as_weights
from .kernels import weighted_mean
from .layers.arrays import LiveArrays, Workspace
from .layers.layer import Dense, Layer
from .losses import Loss

VALUES_PER_CHUNK = 2**19  # Of the widest layer, when a whole data set goes through the net.

_penalty = summed(lambda w, l1, l2: l1 * abs(w) + l2 / 2 * w * w)
_add_penalty_gradient = fused(lambda g, w, l1, l2: g + l1 * np.sign(w) + l2 * w)


class DeepNet:
    """A dense net. `widths` runs from the inputs to the outputs, and may hold your own layers.

    Each hidden layer is followed by `activation`, then by `dropout`. `init` is "he", "glorot",
    "normal" (0.01) or a standard deviation. The loss gains l1·Σ|w| + l2·Σw²/2 over the weights.

    >>> net = DeepNet([4, 8, 3], activation="relu", loss="softmax")
    >>> list(net.parameters)
    ['dense1.weights', 'dense1.biases', 'dense2.weights', 'dense2.biases']
    """

    def __init__(
        self,
        widths: Sequence[int | Layer],
        activation: str | Layer | type[Layer] = "relu",
        loss: str | Loss | type[Loss] = "softmax",
        *,
        seed: int = 0,
        dtype: DTypeLike = np.float32,
        bias: bool = True,
        init: str | float = "he",
        dropout: float = 0.0,
        l1: float = 0.0,
        l2: float = 0.0,
    ) -> None:
        plan = Blueprint(widths, activation, loss, seed, dtype, bias, init, dropout, l1, l2)
        self.settings = plan.settings()
        self.dtype, self.l1, self.l2 = np.dtype(dtype), plan.l1, plan.l2
        self.rng = np.random.default_rng(plan.seed)
        self.loss, self.layers = plan.make_loss(), plan.make_layers()
        self.loss.workspace = Workspace(self.dtype)
        self.widths = [plan.inputs]
        for index, layer in enumerate(self.layers.values()):
            self.widths.append(layer.join(self.widths[-1], self.rng, self.dtype, index == 0))
        self.parameters = self._gather("parameters")
        self.gradients = self._gather("gradients")
        self.arrays = LiveArrays(self.parameters | self._gather("state"))
        # What a subclass returns is checked. Our own parts need not be.
        parts = [*self.layers.values(), self.loss]
        self._trusted = all(type(part).__module__.startswith(f"{__package__}.") for part in parts)

    def _gather(self, kind: str) -> LiveArrays:
        return LiveArrays(
            (f"{title}.{name}", array)
            for title, layer in self.layers.items()
            for name, array in getattr(layer, kind).items()
        )

    def forward(self, x: Any) -> np.ndarray:
        """The last layer's output for the rows `x`, without dropout. For softmax, the logits."""
        x = as_rows(x, "x", self.widths[0], self.dtype)
        outputs = np.empty((len(x), self.widths[-1]), self.dtype)
        for rows in self._chunks(len(x)):
            outputs[rows] = self._values(x[rows], training=False)[-1]
        return outputs

    def predict(self, x: Any) -> np.ndarray:
        """Labels for softmax, zeros and ones for sigmoid, and otherwise the outputs."""
        return self.loss.predict(self.forward(x))

    def probabilities(self, x: Any) -> np.ndarray:
        return self.loss.probabilities(self.forward(x))

    def backward(self, x: Any, y: Any, sample_weights: Any = None) -> float:
        """Fill `gradients` from one batch. Return mean(weights·losses) plus the penalty."""
        x, targets = self.examples(x, y)
        weights = None if sample_weights is None else as_weights(sample_weights, len(x))
        self._backpropagate(x, targets, weights, mean := np.zeros(1))
        return mean.item() + self.penalty()

    def evaluate(self, x: Any, y: Any) -> dict[str, float]:
        """The mean "loss", without dropout or penalty, and the "accuracy" if there is one."""
        return self.score(*self.examples(x, y))

    def examples(self, x: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Check rows and targets once, for any number of calls to `backward_on` and `score`."""
        x = as_rows(x, "x", self.widths[0], self.dtype)
        targets = self.loss.targets(y, self.widths[-1], self.dtype)
        if len(x) != len(targets) or not len(x):
            raise ValueError(f"x has {len(x)} rows and y has {len(targets)}")
        return x, targets

    def backward_on(self, x: Any, rows: Any, targets: Any, weights: Any) -> Callable[[], float]:
        """`backward` on x[rows] of checked `examples`. Refill the other three between calls.

        Built-in layers do all their work through calls that `tape` can record. On a small net,
        repeating those takes half the time of going through the layers again.
        """
        # A dense layer reads the rows where they lie, which saves copying them.
        in_place = type(next(iter(self.layers.values()))) is Dense
        mean, calls = np.zeros(1), []

        def backward() -> float:
            if calls:
                for call in calls:
                    call()
            elif self._trusted and in_place:
                with tape.record() as recorded:
                    self._backpropagate(Picked(x, rows), targets, weights, mean)
                calls.extend(recorded)
            else:
                self._backpropagate(
                    Picked(x, rows) if in_place else x[rows], targets, weights, mean
                )
            return mean.item() + self.penalty()

        return backward

    def _backpropagate(self, x: Any, targets: np.ndarray, weights: Any, mean: Any) -> None:
        values = self._values(x, training=True)
        gradient = self._loss(values[-1], targets, weights, mean)
        y = values.pop()
        for layer in reversed(self.layers.values()):
            x = values.pop()
            gradient = layer.backward(x, y, gradient)
            if values and not self._trusted:
                gradient = self._conform(gradient, x.shape, layer)
            y = x
        for name in self._penalised():
            _add_penalty_gradient(self.gradients[name], self.parameters[name], self.l1, self.l2)

    def score(
        self, x: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None
    ) -> dict[str, float]:
        """`evaluate`, for checked `examples`."""
        totals, loss = dict[str, float](), np.zeros(1)
        for rows in self._chunks(len(x)):
            outputs = self._values(x[rows], training=False)[-1]
            accuracy = self.loss.accuracy(outputs, targets[rows])
            self._loss(outputs, targets[rows], None if weights is None else weights[rows], loss)
            for name, mean in (("loss", loss.item()), ("accuracy", accuracy)):
                if mean is not None:
                    totals[name] = totals.get(name, 0.0) + mean * len(outputs)
        return {name: total / len(x) for name, total in totals.items()}

    def penalty(self) -> float:
        if not (self.l1 or self.l2):
            return 0.0
        return sum(_penalty(self.parameters[name], self.l1, self.l2) for name in self._penalised())

    def _penalised(self) -> list[str]:
        return [name for name, a in self.parameters.items() if a.ndim > 1 and (self.l1 or self.l2)]

    def _values(self, x: np.ndarray, training: bool) -> list[np.ndarray]:
        """The input, then each layer's output."""
        values = [x]
        for layer in self.layers.values():
            x = layer.forward(x, training)
            if not self._trusted:
                x = self._conform(x, (len(values[0]), self.widths[len(values)]), layer)
            values.append(x)
        return values

    def _loss(
        self, outputs: np.ndarray, targets: np.ndarray, weights: Any, mean: Any
    ) -> np.ndarray:
        """Set mean[0] to the batch's loss, and return its gradient in the outputs."""
        losses, gradient = self.loss(outputs, targets)
        if not self._trusted:
            losses = self._conform(losses, (len(outputs),), self.loss)
            gradient = self._conform(gradient, outputs.shape, self.loss).copy()
        weighted_mean(losses, gradient, weights, mean)
        return gradient

    def _conform(self, result: Any, shape: tuple[int, ...], source: object) -> np.ndarray:
        if np.shape(result) != shape:
            raise ValueError(f"{type(source).__name__} gave shape {np.shape(result)}, not {shape}")
        return np.require(result, self.dtype, ["C", "A", "W"])

    def _chunks(self, rows: int) -> Iterator[slice]:
        size = max(64, VALUES_PER_CHUNK // max(self.widths[1:]))
        return (slice(start, start + size) for start in range(0, rows, size))

    def state_dict(self) -> dict[str, Any]:
        """A copy of the settings, the arrays and the random state."""
        state = {"settings": self.settings, "arrays": dict(self.arrays)}
        return copy.deepcopy(state | {"random": self.rng.bit_generator.state})

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        """Write a `state_dict` into the live arrays. Its net may differ from this one in seed."""
        require_same("the net's", saved["settings"] | {"seed": 0}, self.settings | {"seed": 0})
        copy_into(self.arrays, saved["arrays"], "array")
        self.rng.bit_generator.state = saved["random"]

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def __repr__(self) -> str:
        return f"DeepNet({', '.join(f'{name}={value!r}' for name, value in self.settings.items())})"
