import functools
import importlib
import sys

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from voptim.lab.estimators import DenseClassifier, DenseRegressor
from voptim.optim import TSGD, TAdam, VOptimizer


@parametrize_with_checks([DenseClassifier(), DenseRegressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


class TStill(VOptimizer):
    def UpdateWeights(self, weights, gradients, state):
        pass

    UpdateBiases = UpdateWeights


def test_a_grid_search_over_a_pipeline_tells_optimizers_apart():
    pipeline = make_pipeline(StandardScaler(), DenseClassifier(16, random_state=0))
    grid = {
        "denseclassifier__optimizer": [TStill, TAdam],
        "denseclassifier__learning_rate": [1e-7, 0.01],
    }
    search = GridSearchCV(pipeline, grid, cv=3).fit(*load_iris(return_X_y=True))
    assert search.best_params_ == {name: values[1] for name, values in grid.items()}
    assert search.best_score_ > 0.9


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_it_learns_digits_as_well_as_scikit_learns_net():
    x, y = load_digits(return_X_y=True)
    models = DenseClassifier(epochs=40, random_state=0), MLPClassifier(max_iter=40, random_state=0)
    with threadpool_limits(1):  # Its threads would wait for a core that another test is using.
        ours, theirs = (cross_val_score(model, x / 16, y, cv=3).mean() for model in models)
    assert ours > theirs - 0.02


@pytest.mark.parametrize(
    "choice",
    [
        {"optimizer": "sgd", "optimizer_options": {"learning_rate": 0.3}},
        {"optimizer": functools.partial(TSGD, learning_rate=0.3)},
    ],
)
def test_with_no_hidden_layer_it_is_weighted_least_squares(choice):
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=(50, 3)), rng.normal(size=(50, 2)), rng.uniform(size=50)
    ours = DenseRegressor((), **choice).fit(x, y, weights)
    theirs = LinearRegression().fit(x, y, weights)
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x), atol=1e-6)


@pytest.mark.parametrize("cls", [DenseClassifier, DenseRegressor])
def test_patience_stops_a_net_that_is_learning_noise(cls):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(100, 20)), rng.integers(2, size=100)
    model = cls(learning_rate=0.01, patience=3, random_state=0).fit(x, y, [1] * 100)
    assert len(model.history_["validation_loss"]) == model.history_.best_epoch + 3


@pytest.mark.parametrize("cls", [DenseClassifier, DenseRegressor])
@pytest.mark.parametrize("patience", [None, 5])
def test_rows_of_weight_0_count_as_removed(cls, patience):
    x, good = np.random.default_rng(0).normal(size=(200, 6)), np.arange(200) % 2 == 0
    y = np.where(good, x[:, 0] > 0, x[:, 0] < 0).astype(int)
    model = functools.partial(cls, patience=patience, epochs=30, batch_size=32, random_state=0)
    weighted, removed = model().fit(x, y, 1.0 * good), model().fit(x[good], y[good])
    assert weighted.history_.best_epoch == removed.history_.best_epoch
    np.testing.assert_allclose(weighted.net_.forward(x), removed.net_.forward(x), atol=1e-9)


def test_held_out_rows_are_weighted():
    x, y = np.zeros((200, 1)), np.arange(200) % 2
    model = DenseRegressor((), optimizer=TStill, patience=1, random_state=0)
    model.fit(x, y, np.where(y, 1e-9, 1))  # It predicts 0, which is wrong only on the light rows.
    assert model.history_["validation_loss"][0] < 1e-6


def test_a_missing_scikit_learn_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    monkeypatch.delitem(sys.modules, "voptim.lab.estimators")
    with pytest.raises(ImportError, match=r"pip install 'voptim\[sklearn\]'"):
        importlib.import_module("voptim.lab.estimators")
