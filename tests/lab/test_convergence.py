import warnings

import numpy as np
import pytest
from sklearn import datasets
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, root_mean_squared_error
from sklearn.neural_network import MLPClassifier

from voptim.data import from_arrays
from voptim.lab import Results, compare, fit
from voptim.nets import Callback

IRIS = from_arrays(*datasets.load_iris(return_X_y=True))
X, Y = datasets.load_diabetes(return_X_y=True)
DIABETES = from_arrays(X[:340], Y[:340], X[340:], Y[340:])
QUIET = {"progress": False}
pytestmark = pytest.mark.filterwarnings("error:The run ended")


class StopAt(Callback):
    def __init__(self, step):
        self.step = step

    def on_step(self, run):
        if run.optimizer.global_step == self.step:
            run.stop()


@pytest.mark.parametrize("optimizer", ["adam", "sgd", "lion"])
def test_a_linear_net_becomes_scikit_learns_logistic_regression(optimizer):
    model = fit(IRIS, optimizer, **QUIET)
    ours = model.net.loss.probabilities(model.net.forward(IRIS.x_test))
    theirs = LogisticRegression().fit(IRIS.x_train, IRIS.y_train).predict_proba(IRIS.x_test)
    np.testing.assert_allclose(ours, theirs, atol=0.05)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_hidden_layers_keep_up_with_scikit_learns_mlp():
    x, y = datasets.make_moons(2300, noise=0.2, random_state=0)
    data = from_arrays(x[:300], y[:300], x[300:], y[300:])
    peer = MLPClassifier([32], random_state=0, max_iter=600).fit(data.x_train, data.y_train)
    accuracy = (fit(data, hidden=32, **QUIET).predict(x[300:]) == y[300:]).mean()
    assert accuracy > peer.score(data.x_test, data.y_test) - 0.02


def test_a_regression_is_scored_in_its_own_units(tmp_path):
    model = fit(DIABETES, out=tmp_path, **QUIET)
    predicted, (row,) = model.predict(X[340:]), Results.load(tmp_path).summary()
    assert row["r2"] == pytest.approx(r2_score(Y[340:], predicted))
    assert row["rmse"] == pytest.approx(root_mean_squared_error(Y[340:], predicted))
    assert f"{row['r2']:.4f}" in str(model.results) and "test RMSE" in str(model.results)
    ridge = Ridge().fit(DIABETES.x_train, DIABETES.y_train)
    assert row["r2"] == pytest.approx(ridge.score(DIABETES.x_test, DIABETES.y_test), abs=0.02)


@pytest.mark.parametrize(
    "given", [{"epochs": 20}, {"learning_rate": 1e-3}, {"learning_rate": 1e-6}]
)
def test_a_run_that_ends_too_soon_says_so(given):
    with pytest.warns(UserWarning, match="still improving.*last 5 of 20 epochs"):
        (run,) = fit(IRIS, **given, **QUIET).results.runs
    assert run["learning_rate"] == given.get("learning_rate", 1e-3)


def test_a_run_that_has_levelled_off_says_nothing():
    fit(DIABETES, epochs=100, learning_rate=0.01, **QUIET)


def test_the_users_own_settings_stand():
    config = fit(DIABETES, l2=0.0, batch_size=32, **QUIET).results.config
    assert (config["net"]["l2"], config["batch_size"]) == (0, 32) and config["until_converged"]


def test_compare_and_images_keep_the_labs_defaults():
    images = from_arrays(np.zeros((20, 2, 2), np.uint8), [0, 1] * 10)
    with warnings.catch_warnings(action="ignore"):
        both = compare(IRIS, "adam", **QUIET), fit(images, **QUIET).results
    for results in both:
        assert (results.config["epochs"], results.config["net"]["l2"]) == (20, 0)
        assert results.runs[0]["learning_rate"] == 1e-3


def test_resuming_is_exact_and_a_finished_run_stays_as_it_is(tmp_path):
    whole = fit(DIABETES, **QUIET)
    (expected,) = whole.results.runs
    assert len(set(expected["history"]["learning_rate"])) > 1
    late = int(expected["history"]["steps"][-1]) - 20
    fit(DIABETES, out=tmp_path, callbacks=[StopAt(late)], **QUIET)
    for _ in range(2):
        resumed = fit(DIABETES, out=tmp_path, resume=True, **QUIET)
        assert resumed.results.runs[0]["history"] == expected["history"]
        assert np.array_equal(resumed.predict(X), whole.predict(X))
