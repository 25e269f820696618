"""Arrays that are thawed late, and weights that someone else sets."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from voptim import optim
from voptim.data import load
from voptim.nets import DeepNet, train
from voptim.optim import TProdigy, TScheduleFreeAdamW

from .runs import arrays, everything, run

COUNTING = "TAdam TAdamW TAdamax TAdEMAMix TLamb TNAdam TRAdam TScheduleFreeAdamW TProdigy"


@pytest.mark.parametrize("name", COUNTING.split())
def test_a_thawed_array_starts_as_a_new_one(name):
    cls = getattr(optim, name)
    late, new = cls(arrays(), frozen="w"), cls(arrays())
    for seed in range(50):
        late.Step(arrays(seed))
    late.frozen = ()
    late.parameters["b"][...] = arrays()["b"]
    for seed in range(12):
        late.Step(arrays(seed))
        new.Step(arrays(seed))
    assert_equal(late.parameters["w"], new.parameters["w"])
    assert late.state_dict()["steps"] == {"w": 12, "b": 62}


def test_each_arrays_own_count_is_saved(cls):
    unbroken = cls(arrays(), frozen="w")
    run(unbroken, 3)
    unbroken.frozen = "b"
    run(unbroken, 2)
    saved, weights = everything(unbroken)
    resumed = cls(weights)
    resumed.load_state_dict(saved)
    unbroken.frozen = resumed.frozen = ()
    assert_equal(run(resumed, 4), run(unbroken, 4))


def test_prodigy_does_not_blow_up_when_a_layer_is_thawed():
    data, net = load("mnist-sample"), DeepNet([784, 32, 10])
    x, y, optimizer = data.x_train[:4000], data.y_train[:4000], TProdigy(net, frozen="dense1.*")
    train(net, optimizer, x, y, epochs=30)
    before, optimizer.frozen = net.evaluate(x, y)["loss"], ()
    train(net, optimizer, x, y)
    assert net.evaluate(x, y)["loss"] < before


def test_prodigys_estimate_ignores_an_array_once_it_is_frozen():
    optimizer = TProdigy({"large": np.zeros(1000), "small": np.zeros(1)})
    for _ in range(9):
        optimizer.Step({"large": np.ones(1000), "small": [1.0]})
    before, optimizer.frozen = float(optimizer.shared.d), "large"
    optimizer.Step({"small": [1.0]})
    assert optimizer.shared.d < 10 * before  # The large array's share of r would make it 1,000.


def test_training_goes_on_from_weights_that_were_set_between_calls(cls):
    x = np.random.default_rng(0).normal(size=(64, 3))
    net = DeepNet([3, 2])
    optimizer = cls(net)
    train(net, optimizer, x, x[:, 0] > 0, epochs=2)
    net.parameters["dense1.weights"] = np.full((3, 2), 50.0)
    train(net, optimizer, x, x[:, 0] > 0)
    assert_allclose(net.parameters["dense1.weights"].mean(), 50, atol=1)


def test_only_the_edited_evaluation_weights_are_kept():
    optimizer = TScheduleFreeAdamW(arrays(), learning_rate=0.5)
    expected = run(optimizer, 9)["w"].copy()
    optimizer.use_evaluation_weights()
    optimizer.beta1 = 0.5  # It changes what the evaluation weights would be, but is no edit.
    optimizer.parameters["w"][0] = expected[0] = 0
    optimizer.use_training_weights()
    assert_equal(optimizer.parameters["w"], expected)
    optimizer.use_evaluation_weights()
    assert_equal(optimizer.parameters["w"][0], 0)
