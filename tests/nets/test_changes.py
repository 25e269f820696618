"""The code that a net has is the code that runs and is saved, or the change is refused."""

import functools

import numpy as np
import pytest
from custom_parts import Gain, Leaky

from voptim.nets import (
    Callback,
    DeepNet,
    Dense,
    Dropout,
    Loss,
    MeanSquaredError,
    ReLU,
    SoftmaxCrossEntropy,
    Tanh,
    load_net,
    save_net,
    train,
)
from voptim.optim import TAdam

X = np.random.default_rng(0).normal(size=(40, 4))
Y = X[:, :3].argmax(1)


def new_net(cls=DeepNet):
    return cls([4, 6, 3], dropout=0.2)


class Doubled(SoftmaxCrossEntropy):
    def __call__(self, outputs, targets):
        losses, gradient = super().__call__(outputs, targets)
        return 2 * losses, gradient * (1 + targets[:, None])


class OneHot(Loss):
    def targets(self, y, width, dtype):
        return np.eye(width, dtype=dtype)[y]

    def __call__(self, outputs, targets):
        return ((outputs - targets) ** 2).sum(1), 2 * (outputs - targets)


def wrap_forward(net, _):
    forward = net.layers["relu1"].forward
    net.layers["relu1"].forward = functools.wraps(forward)(lambda *given: forward(*given) + 1)


def patch_class(_, patch):
    backward = Dense.backward
    patch.setattr(Dense, "backward", lambda self, x, y, dy: backward(self, x, y, dy + 1))


def subclass(net, _):
    class Noisy(DeepNet):
        def backward(self, x, y, sample_weights=None):
            return super().backward(x + 1, y, sample_weights)

    net.__class__ = Noisy


def computed_rate(net, _):
    class Growing(Dropout):
        rate = property(lambda self: min(0.9, 5 * abs(net.arrays["dense2.biases"][0].item())))

    net.layers["dropout1"].__class__ = Growing


CHANGES = {
    "own layer": lambda net, _: net.layers.update(relu1=Leaky()),
    "built-in layer": lambda net, _: net.layers.update(relu1=Tanh()),
    "one layer fewer": lambda net, _: net.layers.pop("relu1"),
    "own loss": lambda net, _: setattr(net, "loss", Doubled()),
    "other targets": lambda net, _: setattr(net, "loss", OneHot()),
    "wrapped method": wrap_forward,
    "patched class": patch_class,
    "subclass": subclass,
    "computed rate": computed_rate,
    "dropout": lambda net, _: setattr(net, "dropout", 0.7),
    "one rate": lambda net, _: setattr(net.layers["dropout1"], "rate", 0.7),
    "l2": lambda net, _: setattr(net, "l2", 0.5),
}


@pytest.mark.parametrize("when", ["before", "after an epoch", "after a step"])
@pytest.mark.parametrize("name", CHANGES)
def test_a_change_takes_effect_at_once(name, when, monkeypatch):
    step = {"before": 0, "after an epoch": 4, "after a step": 5}[when]

    def by_hand(change):
        optimizer = TAdam(net := new_net(), learning_rate=0.01)
        for number in range(12):
            if number == step:
                change(net, monkeypatch)
            rows = slice(number % 4 * 10, number % 4 * 10 + 10)
            net.backward(X[rows], Y[rows])
            optimizer.Step()
        monkeypatch.undo()
        return net.arrays["dense1.weights"]

    def look(run):
        if run.optimizer.global_step == step:
            CHANGES[name](run.net, monkeypatch)

    watcher, net = Callback(), new_net()
    setattr(watcher, "on_step" if when == "after a step" else "on_epoch", look)
    if not step:
        CHANGES[name](net, monkeypatch)
    keywords = {"epochs": 3, "batch_size": 10, "shuffle": False, "callbacks": [watcher]}
    train(net, TAdam(net, learning_rate=0.01), X, Y, **keywords)
    monkeypatch.undo()
    np.testing.assert_array_equal(net.arrays["dense1.weights"], by_hand(CHANGES[name]))
    assert not np.allclose(net.arrays["dense1.weights"], by_hand(lambda *_: None))


def test_a_layer_is_not_trusted_for_where_it_is_defined():
    class Inside(Leaky):
        __module__ = ReLU.__module__

    net, twin = DeepNet([4, 6, 3], Inside), DeepNet([4, 6, 3], Leaky)
    for each in (net, twin):
        train(each, TAdam(each), X, Y, batch_size=10)
    np.testing.assert_equal(net.arrays, twin.arrays)


def test_a_subclass_gives_its_own_penalty_and_scores():
    class Strict(DeepNet):
        def penalty(self):
            return 100.0

        def evaluate(self, x, y):
            return {"loss": 7.0}

    history = train(net := new_net(Strict), TAdam(net), X, Y, validation=(X, Y))
    assert history["train_loss"][0] > 100
    assert history["validation_loss"] == [7]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda net: setattr(net, "activation", "tanh"), "make a new net"),
        (lambda net: setattr(net, "rng", np.random.default_rng(1)), "make a new net"),
        (lambda net: setattr(net, "loss", "mse"), "instance of a Loss"),
        (lambda net: setattr(net, "l2", -1), "l2 must be"),
        (lambda net: setattr(net.layers["dropout1"], "rate", 1), "dropout must be"),
        (lambda net: setattr(DeepNet([4, 3]), "dropout", 0.5), "no dropout layers"),
        (lambda net: net.layers.update(relu1=Gain()), "relu1.gain"),
        (lambda net: net.layers.update(dense2=Dense(3)), "dense2.weights"),
        (lambda net: net.layers.update(relu1=Tanh), "instance of a Layer"),
        (lambda net: net.layers.update(relu1=new_net().layers["relu1"]), "another net"),
        (lambda net: net.layers.update(dropout1=net.layers["relu1"]), "stands twice"),
    ],
)
def test_a_change_that_cannot_work_is_refused(change, message):
    optimizer = TAdam(net := new_net())
    with pytest.raises((AttributeError, TypeError, ValueError), match=message):
        change(net)
        train(net, optimizer, X, Y)


def test_a_saved_net_has_the_parts_that_were_put_into_it(tmp_path):
    net = new_net()
    net.layers["relu1"], net.loss, net.l1, net.dropout = Tanh(), MeanSquaredError(), 0.1, 0.6
    save_net(tmp_path, net)
    assert load_net(tmp_path).backward(X, X[:, :3]) == net.backward(X, X[:, :3])
    net.layers["relu1"] = Leaky(0.4)
    save_net(tmp_path, net)
    np.testing.assert_array_equal(load_net(tmp_path, [Leaky]).forward(X), net.forward(X))
    with pytest.raises(ValueError, match="your own Leaky"):
        load_net(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (wrap_forward, "your own ReLU with forward"),
        (lambda net, _: setattr(net, "forward", lambda x: x), r"its own forward\(\)"),
    ],
)
def test_a_saved_net_is_not_loaded_without_its_patches(tmp_path, change, message):
    change(net := new_net(), None)
    save_net(tmp_path, net)
    with pytest.raises(ValueError, match=message):
        load_net(tmp_path)


class Centred(Leaky):
    """Keeps its state in plain attributes, and a batch in another."""

    def build(self, inputs):
        self.mean, self.batches = np.zeros(inputs), 0
        return inputs

    def forward(self, x, training):
        self.batches, self.latest = self.batches + 1, x
        self.mean = self.mean + (x.mean(0) - self.mean) / self.batches
        return super().forward(x - self.mean, training)


def changing_run(folder, epochs, start=lambda net: None, activation="relu"):
    def change(run):
        if run.epoch == 1:
            run.net.l2, run.net.dropout = 0.1, 0.5
            run.net.layers["relu1" if activation == "relu" else "last"] = Tanh()

    start(net := DeepNet([4, 6, 3], activation, dropout=0.2))
    keywords = {"checkpoint": folder, "resume": True, "callbacks": [change], "batch_size": 10}
    train(net, TAdam(net), X, Y, epochs=epochs, **keywords)
    return net.state_dict()


@pytest.mark.parametrize("activation", ["relu", Centred])
def test_a_run_resumes_with_what_it_had_changed(tmp_path, activation):
    changing_run(tmp_path / "broken", 2, activation=activation)
    resumed = changing_run(tmp_path / "broken", 4, activation=activation)
    np.testing.assert_equal(resumed, changing_run(tmp_path / "whole", 4, activation=activation))
    assert "latest" not in str(resumed["makeup"])


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (lambda net: setattr(net, "l2", 0.3), "'l2' was 0.0 when saved, but is 0.3"),
        (lambda net: net.layers.update(relu1=Leaky()), "'relu1' was ReLU"),
        (lambda net: subclass(net, None), "backward"),
    ],
)
def test_a_run_that_starts_from_another_net_is_refused(tmp_path, start, message):
    changing_run(tmp_path, 2)
    with pytest.raises(ValueError, match=f"cannot resume.*{message}"):
        changing_run(tmp_path, 4, start)
