"""Every optimizer, at its defaults, trains a small dense net on minibatches."""

import numpy as np

from voptim.nets import DeepNet, train


def test_the_defaults_learn_separable_clusters(cls):
    random = np.random.default_rng(0)
    labels = random.integers(4, size=512)
    x = (random.standard_normal((4, 20))[labels] + random.standard_normal((512, 20))).astype("f4")
    net = DeepNet([20, 32, 4], activation="relu", loss="softmax", seed=0)
    train(net, cls(net), x, labels, epochs=60, batch_size=16, seed=0)
    score = net.score(x, labels)
    assert score["accuracy"] > 0.9
    assert score["loss"] < 0.3
