"""What the recorded runs cannot show of the rules that use the loss or a closure."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy import optimize

from voptim.nets import DeepNet, train
from voptim.optim import TLBFGS, TMARS, TAdam, TPolyak, TSophia, minimize

from .runs import arrays, bowl, everything, run

HESSIAN = np.array([[4.0, 1.0, -1.0], [1.0, 2.0, 0.5], [-1.0, 0.5, 1.0]])


def on_quadratic(optimizer, steps):
    w = optimizer.parameters["w"]
    for _ in range(steps):
        optimizer.Step(closure=lambda: (w @ HESSIAN @ w / 2, {"w": HESSIAN @ w}))
    return optimizer


def clusters(rows):
    """They overlap, so that no batch tells the whole truth."""
    random = np.random.default_rng(0)
    labels = random.integers(4, size=rows)
    x = 0.5 * random.standard_normal((4, 20))[labels] + random.standard_normal((rows, 20))
    return x.astype(np.float32), labels


def test_polyak_refuses_a_negative_loss_until_it_is_told_the_lowest():
    optimizer = TPolyak({"w": (w := np.zeros(1))}, caution=4.0)
    with pytest.raises(ValueError, match="-3, so TPolyak needs its `lowest_loss`"):
        optimizer.Step({"w": [2.0]}, loss=-3.0)
    assert (optimizer.global_step, w[0]) == (0, 0)
    optimizer.lowest_loss = -7.0
    optimizer.Step({"w": [2.0]}, loss=-3.0)
    assert w[0] == -2 * 4 / (4 * 2**2)


def test_sophia_estimates_the_diagonal_with_signs_that_follow_its_seed():
    def estimate(seed):
        optimizer = TSophia({"w": np.ones(3)}, refresh_every=1, seed=seed)
        return on_quadratic(optimizer, 300).state["w"].h / (1 - 0.99**300)

    assert_allclose(estimate(0), np.diag(HESSIAN), atol=0.35)  # Over three standard errors.
    assert (estimate(0) != estimate(1)).all()


def test_sophia_evaluates_only_when_an_array_is_due():
    optimizer = TSophia(arrays(), frozen="w", refresh_every=5)
    run(optimizer, 3)
    assert optimizer.evaluations == 3 + 2
    optimizer.Step(arrays(1))  # With no closure.
    optimizer.frozen = ()
    run(optimizer, 1)
    assert_allclose(optimizer.state["w"].h, 0.01)  # The bowl's Hessian is the identity.
    assert_allclose(optimizer.state["b"].h, 0.01)


def test_sophias_differences_find_the_curvature_of_a_float32_relu_net():
    x, labels = clusters(256)
    net = DeepNet([20, 16, 4], activation="relu", loss="softmax", seed=0)
    optimizer = TSophia(net, learning_rate=1e-12, refresh_every=1)
    train(net, optimizer, x, labels, epochs=400, batch_size=256, seed=0)
    w1, b1, w2, b2 = net.parameters.values()
    hidden = np.maximum(x @ w1 + b1, 0)
    p = np.exp(hidden @ w2 + b2)
    p /= p.sum(axis=1, keepdims=True)
    # Softmax has the Hessian diag(p) − ppᵀ, and the logits are linear in each single weight.
    by_unit = (hidden > 0) * (p @ w2.T**2 - (p @ w2.T) ** 2)
    exact = x.T**2 @ by_unit / len(x), hidden.T**2 @ (p * (1 - p)) / len(x)
    found = [state.h / (1 - 0.99**400) for state in optimizer.state.values()][::2]
    for estimate, diagonal in zip(found, exact, strict=True):
        assert_allclose(estimate.mean(), diagonal.mean(), rtol=0.15)
    # In the hidden layer, the kinks that a difference crosses blur the single values.
    assert np.corrcoef(found[1].ravel(), exact[1].ravel())[0, 1] > 0.9


def test_mars_is_adam_without_its_correction_and_clipping():
    shared = {"learning_rate": 0.1, "beta1": 0.9, "beta2": 0.99, "epsilon": 1e-3}
    mars = run(TMARS(arrays(), gamma=0, max_norm=None, **shared), 10)
    adam = run(TAdam(arrays(), epsilon_placement="corrected", **shared), 10)
    assert_allclose(mars["w"], adam["w"], rtol=1e-12)


@pytest.mark.parametrize("size", [2, 10])
def test_lbfgs_takes_about_as_many_steps_as_scipys(size):
    start, slope = np.tile([-1.2, 1], size // 2), optimize.rosen_der
    ours = minimize(optimize.rosen, start, TLBFGS, jac=slope)
    theirs = optimize.minimize(optimize.rosen, start, jac=slope, method="L-BFGS-B", tol=1e-12)
    assert ours.success
    assert_allclose(ours.x, 1, atol=1e-4)
    assert ours.nit <= 1.2 * theirs.nit


def test_lbfgs_finds_a_minimum_on_a_bound():
    limits = {"bounds": (-2, 0.5), "maxiter": 100}
    result = minimize(optimize.rosen, [-1.2, 0.3], TLBFGS, jac=optimize.rosen_der, **limits)
    assert result.success
    assert_allclose(result.x, [0.5, 0.25], atol=1e-6)


@pytest.mark.parametrize("batch_size", [1, 8])
def test_lbfgs_stays_steady_on_small_batches(batch_size):
    x, labels = clusters(400)
    net = DeepNet([20, 4], loss="softmax", seed=0)
    train(net, TLBFGS(net), x, labels, epochs=2, batch_size=batch_size, seed=0)
    assert net.score(x, labels)["loss"] < 0.5 * np.log(4)


def test_lbfgs_backs_away_from_where_the_loss_is_not_finite():
    w = np.array([0.5])
    optimizer = TLBFGS({"w": w}, learning_rate=100)
    for _ in range(20):
        optimizer.Step(
            closure=lambda: (9 * w[0] - np.log(w[0]) if w > 0 else np.nan, {"w": 9 - 1 / w})
        )
    assert_allclose(w, 1 / 9)


def test_lbfgs_changes_nothing_if_no_trial_is_finite():
    optimizer = TLBFGS(arrays())
    run(optimizer, 3)
    before, (loss, gradients) = everything(optimizer), bowl(optimizer)()
    with pytest.raises(FloatingPointError, match="the loss is nan"):
        optimizer.Step(gradients, loss=loss, closure=lambda: (np.nan, gradients))
    assert_equal(everything(optimizer), before)


def test_lbfgs_forgets_its_curvature_when_other_arrays_move():
    optimizer = TLBFGS(arrays(), frozen="w")
    run(optimizer, 3)
    optimizer.frozen = ()
    _, gradients = bowl(optimizer)()
    run(optimizer, 1)
    size = sum(np.abs(each).sum() for each in gradients.values())
    assert_allclose(optimizer.state["b"].direction, -gradients["b"] / size)
