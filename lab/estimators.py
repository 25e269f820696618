"""scikit-learn estimators: a `DeepNet`, trained by `train` with any optimizer."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from ..data import split_indices
from ..nets import DeepNet, as_weights, train
from ..optim import TAdam, VOptimizer
from .user_code import resolve_optimizer

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "voptim's estimators need scikit-learn: pip install 'voptim[sklearn]'"
    ) from error

_DTYPES = [np.float64, np.float32]  # Any other becomes the first.
_Rows = tuple[np.ndarray, np.ndarray, np.ndarray | None]  # x, y and any weights.


class _DenseEstimator(BaseEstimator):
    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (100,),
        activation: Any = "relu",
        *,
        optimizer: Any = TAdam,
        learning_rate: float | None = None,
        optimizer_options: Mapping[str, Any] | None = None,
        epochs: int = 200,
        batch_size: int = 200,
        dropout: float = 0.0,
        patience: int | None = None,
        validation_fraction: float = 0.1,
        random_state: Any = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.optimizer_options = optimizer_options
        self.epochs = epochs
        self.batch_size = batch_size
        self.dropout = dropout
        self.patience = patience
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    def _train(self, x: Any, y: np.ndarray, weights: Any, outputs: int, loss: str) -> Self:
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        widths = [x.shape[1], *np.atleast_1d(self.hidden_layer_sizes), outputs]
        net = DeepNet(
            widths,
            self.activation,
            loss,
            seed=seed,
            dtype=x.dtype,
            init="glorot",
            dropout=self.dropout,
        )
        validation = None
        if self.patience is not None:
            training, validation = self._split(x, y, weights, seed, stratify=loss == "softmax")
            x, y, weights = training
        self.history_ = train(
            net,
            self._optimizer_for(net, seed),
            x,
            y,
            sample_weights=weights,
            validation=validation,
            epochs=self.epochs,
            batch_size=self.batch_size,
            seed=seed,
            patience=self.patience,
        )
        self.net_ = net
        return self

    def _optimizer_for(self, net: DeepNet, seed: int) -> VOptimizer:
        spec = resolve_optimizer(self.optimizer)
        options = {**spec.options, **(self.optimizer_options or {})}
        if self.learning_rate is not None:
            options["learning_rate"] = self.learning_rate
        optimizer = spec.cls(net, **options)
        optimizer.reseed(seed)
        return optimizer

    def _split(self, x: Any, y: np.ndarray, weights: Any, seed: int, stratify: bool) -> list[_Rows]:
        """The rows to train on and those to validate on. A row of weight 0 is in neither."""
        if not self.validation_fraction:
            raise ValueError("patience needs a validation_fraction above 0")
        weights = None if weights is None else as_weights(weights, len(x))
        used = np.arange(len(x)) if weights is None else np.flatnonzero(weights)
        if not used.size:
            raise ValueError("the weights are all zero")
        parts = split_indices(y[used], self.validation_fraction, seed=seed, stratify=stratify)
        return [
            (x[rows], y[rows], None if weights is None else weights[rows])
            for rows in (used[part] for part in parts)
        ]

    def _rows(self, x: Any) -> Any:
        """Call this before reading `net_`, so that an unfitted model raises `NotFittedError`."""
        check_is_fitted(self, "net_")
        return validate_data(self, x, dtype=_DTYPES, reset=False)


class DenseClassifier(ClassifierMixin, _DenseEstimator):
    """A dense net with a softmax loss. After `fit` it has `classes_`, `net_` and `history_`.

    `optimizer` is a class or a name, as "sam+adam", made with `optimizer_options` and, unless it is
    None, `learning_rate`. `patience` stops early, on a `validation_fraction` of the rows.

    >>> model = DenseClassifier(optimizer="rmsprop", random_state=0)
    >>> model.fit([[-1.0], [1.0]], ["cold", "hot"]).predict([[2.0]]).tolist()
    ['hot']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=_DTYPES)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class, so there is nothing to tell apart")
        return self._train(X, labels, sample_weight, len(self.classes_), "softmax")

    def predict(self, X: Any) -> np.ndarray:
        rows = self._rows(X)
        return self.classes_[self.net_.predict(rows)]

    def predict_proba(self, X: Any) -> np.ndarray:
        rows = self._rows(X)
        return self.net_.probabilities(rows)


class DenseRegressor(RegressorMixin, _DenseEstimator):
    """A dense net with a squared-error loss, for one target or several. See `DenseClassifier`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=_DTYPES, multi_output=True, y_numeric=True)
        self._target_shape = y.shape[1:]
        return self._train(X, y, sample_weight, y[0].size, "mse")

    def predict(self, X: Any) -> np.ndarray:
        rows = self._rows(X)
        return self.net_.predict(rows).reshape(len(rows), *self._target_shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
