import copy
import math
import pickle

import numpy as np
import pytest
from custom_parts import Gain, Leaky, LogCosh
from scipy.special import softmax

from voptim.nets import DeepNet, ReLU, SoftmaxCrossEntropy, inputs, train
from voptim.nets.layers import ACTIVATIONS
from voptim.nets.losses import LOSSES
from voptim.optim import TSGD, TAdam

RNG = np.random.default_rng(0)
X, WEIGHTS = RNG.normal(size=(7, 5)), RNG.random(7)
PARTS = [
    *[{"activation": each} for each in [*ACTIVATIONS, Leaky]],
    *[{"loss": each} for each in [*LOSSES, LogCosh]],
    {"dropout": 0.3},
    {"bias": False},
    {"l1": 0.1, "l2": 0.2},
    {"widths": [5, Gain(), 6, Gain(), 3]},
]


def small_net(part):
    net = DeepNet(**{"widths": [5, 6, 4, 3], "activation": "tanh", "dtype": float} | part)
    for array in net.parameters.values():
        array += 0.1  # Off ReLU's corner, where a row of dead units would otherwise sit.
    is_softmax = net.settings["loss"] == "softmax"
    return net, np.arange(7) % 3 if is_softmax else np.linspace(0, 1, 21).reshape(7, 3)


@pytest.mark.parametrize("part", PARTS, ids="-".join)
def test_gradients_match_finite_differences(part):
    net, y = small_net(part)
    random_state = net.rng.bit_generator.state

    def loss():
        net.rng.bit_generator.state = random_state
        return net.backward(X, y, WEIGHTS)

    loss()
    for name, gradient in copy.deepcopy(net.gradients).items():
        array, slopes = net.parameters[name], np.zeros_like(gradient)
        for index in np.ndindex(array.shape):
            for sign in (1, -1):
                array[index] += sign * 1e-6
                slopes[index] += sign * loss() / 2e-6
                array[index] -= sign * 1e-6
        np.testing.assert_allclose(gradient, slopes, atol=1e-8, err_msg=name)


@pytest.mark.parametrize("part", PARTS, ids="-".join)
def test_train_equals_a_loop_of_backward_and_step(part):
    """This fails if a part that is declared compilable does work outside its program."""
    (net, y), (twin, _) = small_net(part), small_net(part)
    train(net, TAdam(net), X, y, epochs=2, batch_size=2, shuffle=False, sample_weights=WEIGHTS)
    optimizer, weights = TAdam(twin), WEIGHTS / WEIGHTS.mean()
    for rows in [slice(start, start + 2) for start in range(0, 7, 2)] * 2:
        twin.backward(X[rows], y[rows], weights[rows])
        optimizer.Step()
    np.testing.assert_equal(net.arrays, twin.arrays)


def passing_through(width, **keywords):
    net = DeepNet([width, width, width] if "activation" in keywords else [width] * 2, **keywords)
    for name in net.parameters:
        net.parameters[name] = np.eye(width) if "weights" in name else 0
    return net


FORMULAS = {
    "identity": lambda x: x,
    "relu": lambda x: max(x, 0),
    "sigmoid": lambda x: (1 + math.tanh(x / 2)) / 2,
    "tanh": math.tanh,
    "softsign": lambda x: x / (1 + abs(x)),
    "gelu": lambda x: x * (1 + math.erf(x / 2**0.5)) / 2,
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_follow_their_formulas(name):
    x = np.array([-1e4, -3, -0.5, 0, 0.7, 2, 1e4])
    outputs = passing_through(1, activation=name, loss="mse").forward(x[:, None])[:, 0]
    tolerance = 5e-4 if name == "gelu" else 1e-6  # The tanh form is that close to the exact one.
    np.testing.assert_allclose(outputs, list(map(FORMULAS[name], x)), atol=tolerance)


def test_extreme_logits():
    net = passing_through(3)
    assert net.backward([[1000, 0, -1000]], [2]) == 2000
    np.testing.assert_allclose(net.gradients["dense1.biases"], [1, 0, -1], atol=1e-20)
    np.testing.assert_allclose(net.probabilities([[-1000] * 3]), 1 / 3)
    assert net.backward([[-1000] * 3], [0]) == pytest.approx(math.log(3))
    sigmoid = passing_through(3, loss="sigmoid")
    assert sigmoid.backward([[1000, 0, -1000]], [[0, 1, 0]]) == pytest.approx(
        (1000 + math.log(2)) / 3
    )


def test_a_label_that_slips_past_a_subclass_is_still_refused():
    class Trusting(SoftmaxCrossEntropy):
        def targets(self, y, width, dtype):
            return np.array(y)

    with pytest.raises(ValueError, match="below the number of outputs"):
        DeepNet([1, 2], loss=Trusting).backward([[1]], [2])


def test_checked_examples_that_do_not_match_are_refused():
    net = DeepNet([5, 3])
    x, targets = net.examples(X, np.arange(7) % 3)
    for wrong in [(targets[:3], None), (-targets, None), (targets, WEIGHTS[:3])]:
        with pytest.raises(ValueError, match="row"):
            net.backpropagate(x, *wrong, np.zeros(1))


@pytest.mark.parametrize("classes", [2, 7, 16, 37, 1000])
def test_softmax_follows_its_formula(classes):
    logits, labels = 5 * RNG.normal(size=(9, classes)), np.arange(9) * 5 % classes
    net, chances = passing_through(classes, dtype=float), softmax(logits, axis=1)
    assert net.backward(logits, labels) == pytest.approx(-np.log(chances[range(9), labels]).mean())
    expected = logits.T @ (chances - np.eye(classes)[labels]) / 9
    np.testing.assert_allclose(net.gradients["dense1.weights"], expected, atol=1e-13)


def test_a_layer_cannot_write_into_its_input():
    class InPlace(Leaky):
        def forward(self, x, training):
            x *= 2
            return x

    rows = X.copy()
    with pytest.raises(ValueError, match="read-only"):
        DeepNet([5, InPlace(), 3], dtype=float).predict(rows)
    np.testing.assert_array_equal(rows, X)


def test_a_column_of_targets_does_not_broadcast():
    net = passing_through(1, loss="mse")
    assert net.backward([[1], [2]], [2, 5]) == net.backward([[1], [2]], [[2], [5]]) == 5


def test_penalties_spare_the_biases():
    net = DeepNet([1, 1], loss="mse", l1=0.5, l2=0.25)
    net.parameters["dense1.weights"], net.parameters["dense1.biases"] = -2, 3
    assert net.backward([[0]], [3]) == 0.5 * 2 + 0.25 * 4 / 2
    assert net.evaluate([[0]], [3]) == {"loss": 0}


def test_dropout_keeps_the_mean_and_is_off_outside_training():
    net, ones = (
        passing_through(1, activation="identity", loss="mse", dropout=0.2),
        np.ones((40_000, 1)),
    )
    assert net.backward(ones, ones) == pytest.approx(0.2 / 0.8, rel=0.03)  # The mask's variance.
    assert (net.forward(ones) == 1).all()


@pytest.mark.parametrize(
    ("init", "variance"), [("he", 2 / 300), ("glorot", 2 / 400), ("normal", 1e-4), (0.5, 0.25)]
)
def test_initial_variance(init, variance):
    weights = DeepNet([300, 100], init=init).parameters["dense1.weights"]
    assert weights.var() == pytest.approx(variance, rel=0.03)


def test_outputs_are_the_callers_own_and_large_inputs_match_numpy():
    net, x = DeepNet([4, 3000, 2]), RNG.normal(size=(1000, 4))
    outputs = net.forward(x)
    net.forward(-x)
    w1, b1, w2, b2 = net.parameters.values()
    np.testing.assert_allclose(outputs, np.maximum(x @ w1 + b1, 0) @ w2 + b2, atol=1e-4)


def test_a_subclass_of_a_built_in_part_is_not_skipped():
    calls = []

    class Counted(ReLU):
        def forward(self, x, training):
            calls.append(len(x))
            return super().forward(x, training)

    net = DeepNet([5, 4, 3], Counted)
    train(net, TSGD(net), X, np.arange(7) % 3, batch_size=2)
    assert calls == [2, 2, 2, 1]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_trains_alone_and_alike(clone):
    net, y = small_net({"dropout": 0.2, "widths": [5, 6, Gain(), 3]})
    train(net, optimizer := TAdam(net), X, y)
    twin, twins_optimizer = clone((net, optimizer))
    before = net.state_dict()
    train(twin, twins_optimizer, X, y)
    np.testing.assert_equal(net.state_dict(), before)
    train(net, optimizer, X, y)
    np.testing.assert_equal(net.state_dict(), twin.state_dict())


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X, [0, 1, 2, 7, 0, 0, 0], r"y\[3\] is 7"),
        (X, [-1] * 7, r"y\[0\] is -1"),
        (X, [0.5] * 7, "whole numbers"),
        (X, ["cat"] * 7, "'cat'"),
        (X, np.eye(7, 3), "one label per row"),
        (X, [0] * 6, "7 rows and y has 6"),
        (X[:, :4], [0] * 7, r"\(rows, 5\)"),
        (np.where(X[2, 3] == X, np.nan, X), [0] * 7, r"x\[2, 3\] is nan"),
        (X * 1e50, [0] * 7, "inf in float32"),
    ],
)
def test_bad_examples_are_refused(x, y, message):
    with pytest.raises(ValueError, match=message):
        DeepNet([5, 3]).backward(x, y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"widths": [5]}, "at least one layer"),
        ({"widths": [5, 0, 3]}, "width must be at least 1"),
        ({"widths": [784, 100_000_000, 10]}, "limit is 1,000,000,000"),
        ({"activation": "rleu"}, "Did you mean 'relu'"),
        ({"loss": "hinge"}, "unknown loss"),
        ({"dtype": "float16"}, "float32 or float64"),
        ({"dropout": 1}, "dropout must be"),
        ({"widths": [5, 3], "dropout": 0.5}, "has none"),
    ],
)
def test_bad_nets_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        DeepNet(**{"widths": [5, 4, 3]} | arguments)


@pytest.mark.parametrize(
    ("groups", "file"),
    [("0::/a/b", "a/memory.max"), ("5:cpu:/\n4:memory:/a", "memory/memory.limit_in_bytes")],
)
def test_a_net_beyond_a_containers_memory_is_refused(tmp_path, monkeypatch, groups, file):
    (tmp_path / "cgroup").write_text(groups)
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / file).parent.mkdir()
    (tmp_path / file).write_text("1000000000\n")
    monkeypatch.setattr(inputs, "_GROUPS", tmp_path)
    monkeypatch.setattr(inputs, "_OWN_GROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(inputs, "_total_memory", inputs._total_memory.__wrapped__)
    with pytest.raises(MemoryError, match=r"the limit here is 1\.0 GB"):
        DeepNet([10_000, 10_000])
