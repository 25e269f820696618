"""Many steps in one call give what single steps in Python give."""

import signal
import sys
import threading

import numpy as np
import pytest
from custom_parts import Gain
from processes import python, wait_until

from voptim.nets import DeepNet, Diverged, Tanh, read_checkpoint, train
from voptim.optim import SAM, TSGD, TAdam, TAdamW, TLamb
from voptim.optim.schedules import Cosine

RNG = np.random.default_rng(0)
X, WEIGHTS = RNG.normal(size=(203, 70)), RNG.random(203)
Y = X[:, :3].argmax(1)


class InPython(DeepNet):
    def backward(self, x, y, sample_weights=None):
        return super().backward(x, y, sample_weights)


def python_calls(work):
    events = []
    sys.setprofile(lambda _, event, __: events.append(event))
    try:
        work()
    finally:
        sys.setprofile(None)
    return len(events)


def test_more_steps_take_no_more_python():
    optimizer = TAdam(net := DeepNet([70, 8, 3], dropout=0.1, l2=0.1), clip_norm=1)
    calls = [
        python_calls(lambda size=size: train(net, optimizer, X[:200], Y[:200], batch_size=size))
        for size in (1, 100, 100, 1)
    ]
    assert calls[3] - calls[2] < 198  # The number of steps more.


@pytest.mark.parametrize(
    ("net", "cls", "options"),
    [
        ({}, TAdam, {}),
        ({"dropout": 0.3, "l1": 0.01, "l2": 0.1}, TAdamW, {"schedule": Cosine(20), "clip_norm": 1}),
        ({"widths": [70, Tanh(), 3]}, TSGD, {"schedule": lambda step: 1 / (1 + step), "l2": 0.1}),
        ({"widths": [70, 1], "loss": "mse"}, TLamb, {"frozen": "*.biases"}),
    ],
)
def test_the_same_bits_as_in_python(net, cls, options):
    outcomes = []
    for kind in (DeepNet, InPython):
        optimizer = cls(model := kind(**{"widths": [70, 20, 3]} | net), **options)
        history = train(model, optimizer, X, Y, epochs=2, batch_size=17, sample_weights=WEIGHTS)
        outcomes.append([model.arrays, model.rng.random(), optimizer.state_dict(), history])
    np.testing.assert_equal(*outcomes)


def test_divergence_within_a_call_is_reported_as_in_python():
    messages = []
    for kind in (DeepNet, InPython):
        optimizer = TSGD(net := kind([70, 1], loss="mse"), learning_rate=1)
        with pytest.raises(Diverged, match=r"step \d+ \(epoch 1\).*'dense1\.") as caught:
            train(net, optimizer, X, Y, batch_size=2)
        messages.append(str(caught.value))
        assert f"step {optimizer.global_step + 1} " in messages[-1]
        assert optimizer.global_step > 2
    assert messages[0] == messages[1]


def test_ctrl_c_from_another_thread_stops_within_an_epoch_and_resumes_exactly(tmp_path):
    x, y = np.tile(X, (200, 1)), np.tile(Y, 200)

    def run(folder, watch=lambda optimizer: None):
        watch(optimizer := TAdam(net := DeepNet([70, 40, 3], dropout=0.1)))
        history = train(net, optimizer, x, y, batch_size=1, checkpoint=folder, resume=True)
        return net.arrays, history

    def interrupt(optimizer):
        wait_until(lambda: optimizer.global_step)
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        run(
            tmp_path,
            lambda each: threading.Thread(target=interrupt, args=[each], daemon=True).start(),
        )
    assert 0 < read_checkpoint(tmp_path)["place"]["row"] < len(x)
    np.testing.assert_equal(run(tmp_path), run(tmp_path / "unbroken"))


def test_training_fits_in_a_small_stack(tmp_path):
    program = """
        import threading, numpy as np
        from voptim.nets import DeepNet, train
        from voptim.optim import TAdam

        def work():
            net = DeepNet([800, 300, 10], dtype=float)
            print(train(net, TAdam(net), np.ones((128, 800)), [0] * 128)["steps"])

        work()  # On ARM64, numba itself needs a larger stack to load or compile any code.
        threading.stack_size(256 * 1024)
        (thread := threading.Thread(target=work)).start()
        thread.join()
    """
    assert python(program, tmp_path).split() == ["[2]", "[2]"]


@pytest.mark.parametrize("widths", [[70, 9, 3], [70, 9, Gain(), 3]])
def test_a_closure_repeats_the_batch_and_leaves_no_trace(widths):
    seen = []

    class Curious(TSGD):
        def before_step(self, parameters):
            own = {each.name: each.gradient.copy() for each in parameters}
            seen.append([(self.loss, own), self.evaluate()])
            kept = parameters[0].array.copy()
            parameters[0].array[...] = 0
            assert self.evaluate()[0] != self.loss
            parameters[0].array[...] = kept

    net, twin = DeepNet(widths, dropout=0.5), DeepNet(widths, dropout=0.5)
    history = train(net, Curious(net), X, Y, epochs=2)
    plain = train(twin, TSGD(twin), X, Y, epochs=2)
    np.testing.assert_equal(*zip(*seen, strict=True))
    np.testing.assert_equal(net.state_dict(), twin.state_dict())
    assert history["gradient_norm"] == plain["gradient_norm"]
    assert (history["evaluations"], plain["evaluations"]) == ([12, 24], [4, 8])


def test_sam_takes_its_step_from_the_far_gradient():
    net = DeepNet([1, 1], loss="mse", bias=False, init=0)
    train(net, SAM(TSGD)(net, learning_rate=0.25, radius=0.5), [[1]], [3])
    assert net.parameters["dense1.weights"].item() == pytest.approx(0.25 * 2 * 3.5)
