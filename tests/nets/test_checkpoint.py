import contextlib
import errno
import functools
import tempfile
from pathlib import Path

import numpy as np
import pytest
from custom_parts import Gain, Leaky
from hypothesis import given, settings
from hypothesis import strategies as st

from voptim.nets import Callback, DeepNet, load_net, read_checkpoint, replacing, save_net, train
from voptim.nets.files import write_archive
from voptim.optim import TSGD, TAdam, TScheduleFreeAdamW, builtin_optimizers
from voptim.optim.schedules import Cosine, ReduceOnPlateau, StepDecay, WarmUp

X = np.random.default_rng(0).normal(size=(60, 4))
Y = X[:, :3].argmax(1)


class StopAt(Callback):
    def __init__(self, step):
        self.step, self.seen = step, 0

    def on_step(self, run):
        self.seen += 1
        if self.seen == self.step:
            run.stop()

    def state_dict(self):
        return {"seen": self.seen}

    def load_state_dict(self, saved):
        self.seen = saved["seen"]


def session(place, cls=TAdam, stop=None, net=(), options=(), **keywords):
    """Build everything afresh and train, as a rerun of one script would. An epoch is 5 steps."""
    net = DeepNet(**{"widths": [4, 6, 3], "dropout": 0.2} | dict(net))
    schedule = WarmUp(3, ReduceOnPlateau(patience=0, factor=0.5, threshold=0.2))
    optimizer = cls(net, **{"schedule": schedule} | dict(options))
    defaults = {"x": X[:45], "y": Y[:45], "validation": (X[45:], Y[45:]), "patience": 2}
    defaults |= {"epochs": 4, "batch_size": 10, "checkpoint": place, "resume": bool(place)}
    history = train(net, optimizer, callbacks=[StopAt(stop)], **defaults | keywords)
    return net, {"net": net.state_dict(), "optimizer": optimizer.state_dict(), "history": history}


@functools.cache
def unbroken(cls):
    return session(None, cls)[1]


@pytest.mark.parametrize("cls", builtin_optimizers().values())
@settings(max_examples=4)
@given(stops=st.sets(st.integers(1, 20), min_size=1, max_size=3))
def test_a_resumed_run_is_identical_to_an_unbroken_one(cls, stops):
    with tempfile.TemporaryDirectory() as folder:
        for stop in sorted(stops):
            session(folder, cls, stop)
        net, resumed = session(folder, cls)
        np.testing.assert_equal(resumed, unbroken(cls))
        np.testing.assert_equal(load_net(folder).arrays, net.arrays)


def test_schedule_free_is_scored_saved_and_left_at_its_evaluation_weights(tmp_path):
    net = DeepNet([4, 3])
    optimizer = TScheduleFreeAdamW(net, learning_rate=0.1)
    history = train(net, optimizer, X, Y, batch_size=5, test=(X, Y), checkpoint=tmp_path)
    assert history["test_loss"] == [load_net(tmp_path).evaluate(X, Y)["loss"]]
    assert history["test_loss"] == [net.evaluate(X, Y)["loss"]]
    optimizer.use_training_weights()
    assert history["test_loss"] != [net.evaluate(X, Y)["loss"]]


def test_more_epochs_are_fine_and_stretch_the_schedule(tmp_path):
    session(tmp_path / "a", epochs=2)
    np.testing.assert_equal(session(tmp_path / "a")[1], session(None)[1])
    session(tmp_path, epochs=2, options={"schedule": Cosine(10)})
    rates = session(tmp_path, options={"schedule": Cosine(20)})[1]["history"]["learning_rate"]
    assert rates[2] == pytest.approx(0.001 * (1 + np.cos(np.pi * 14 / 20)) / 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": X[:45] + 1}, "training data"),
        ({"y": Y[1:46]}, "training data"),
        ({"validation": (X[:9], Y[:9])}, "validation data"),
        ({"sample_weights": np.arange(45)}, "weights"),
        ({"batch_size": 9}, "'batch_size' was 10 when saved, but is 9 now"),
        ({"seed": 1}, "seed"),
        ({"epochs": 1}, "reached epoch 2"),
        ({"cls": TSGD}, "TAdam"),
        ({"net": {"dropout": 0.3}}, "dropout"),
        ({"options": {"beta1": 0.8}}, "beta1"),
        ({"options": {"schedule": StepDecay(3)}, "epochs": 9}, "schedule"),
    ],
)
def test_resuming_another_run_is_refused_by_name(tmp_path, change, message):
    session(tmp_path, stop=7)
    before = (tmp_path / "checkpoint.npz").read_bytes()
    with pytest.raises(ValueError, match=f"cannot resume.*{message}"):
        session(tmp_path, **change)
    assert (tmp_path / "checkpoint.npz").read_bytes() == before


def test_a_checkpoint_is_not_overwritten_by_a_new_run(tmp_path):
    session(tmp_path)
    with pytest.raises(FileExistsError, match="resume"):
        session(tmp_path, resume=False)


def test_own_parts_are_named_again(tmp_path):
    own = {"widths": [4, 6, Gain(), 3], "activation": Leaky(0.3)}
    keywords = {"net": own, "options": {"schedule": lambda step: 1 / (1 + step)}}
    session(tmp_path, stop=7, **keywords)
    net, resumed = session(tmp_path, **keywords)
    np.testing.assert_equal(resumed, session(None, **keywords)[1])
    np.testing.assert_equal(load_net(tmp_path, [Gain, Leaky(0.3)]).forward(X), net.forward(X))
    with pytest.raises(ValueError, match=r"your own Leaky\(slope=0\.3\)"):
        load_net(tmp_path, [Gain, Leaky])


@pytest.fixture(scope="module")
def good_file(tmp_path_factory):
    session(folder := tmp_path_factory.mktemp("good"))
    return folder / "checkpoint.npz"


@settings(max_examples=150)
@given(place=st.floats(0, 1, exclude_max=True), flip=st.integers(0, 255))
def test_damage_is_refused_or_harmless(good_file, place, flip):
    """A flip of 0 cuts the file short. Some bytes of a zip file, such as dates, mean nothing."""
    content = bytearray(good_file.read_bytes())
    index = int(place * len(content))
    content[index] ^= flip
    damaged = Path(good_file).with_name("damaged.npz")
    damaged.write_bytes(content if flip else content[:index])
    try:
        saved = read_checkpoint(damaged)
    except ValueError as error:
        assert "damaged" in str(error)
    else:
        np.testing.assert_equal(saved, read_checkpoint(good_file))


def test_a_full_disk_leaves_the_last_checkpoint(tmp_path, monkeypatch):
    def half_written(file, **arrays):
        file.write(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    session(tmp_path, stop=7)
    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"could not save.*No space"):
        patch.setattr(np, "savez", half_written)
        session(tmp_path)
    assert [path.name for path in tmp_path.iterdir() if path.suffix != ".lock"] == [
        "checkpoint.npz"
    ]
    np.testing.assert_equal(session(tmp_path)[1], session(None)[1])


def test_pickles_and_other_formats_are_refused(tmp_path):
    np.savez(tmp_path / "pickled.npz", content=np.array([{}], object))
    with pytest.raises(ValueError, match="not a voptim file"):
        load_net(tmp_path / "pickled.npz")
    write_archive(tmp_path / "newer.npz", {"format": 3})
    with pytest.raises(ValueError, match="format 3"):
        load_net(tmp_path / "newer.npz")


def test_a_net_alone(tmp_path):
    save_net(tmp_path / "net.npz", net := DeepNet([4, 5, 2], "gelu", "mse", dtype=float, seed=3))
    np.testing.assert_equal(load_net(tmp_path / "net.npz").state_dict(), net.state_dict())


def test_a_net_alone_does_not_replace_a_run(tmp_path):
    net, _ = session(tmp_path, stop=7)
    with pytest.raises(FileExistsError, match="can resume"):
        save_net(tmp_path, net)
    assert read_checkpoint(tmp_path)["optimizer"]["global_step"] == 7


def test_a_checkpoint_has_one_writer_who_clears_old_drafts(tmp_path):
    class Intruder(StopAt):
        def on_epoch(self, run):
            for intrude in (lambda: session(tmp_path), lambda: save_net(tmp_path, run.net)):
                with pytest.raises(BlockingIOError, match="another run is writing"):
                    intrude()
            self.seen = "tried"

    (tmp_path / ".checkpoint.npz.killed.part").touch()
    net = DeepNet([4, 3])
    train(net, TSGD(net), X, Y, checkpoint=tmp_path, callbacks=[Intruder(None)])
    assert read_checkpoint(tmp_path)["callbacks"] == [{"seen": "tried"}]
    assert not list(tmp_path.glob(".*.part"))


def test_two_drafts_of_one_file_both_arrive(tmp_path):
    with replacing(tmp_path / "a") as slow:
        with replacing(tmp_path / "a") as quick:
            quick.write(b"first")
        slow.write(b"last")
    assert (tmp_path / "a").read_bytes() == b"last"


@pytest.mark.parametrize("error", [None, ZeroDivisionError, KeyboardInterrupt])
def test_short_epochs_are_seldom_written_and_none_is_lost(tmp_path, monkeypatch, error):
    def fail(run):
        if error and run.epoch == 200:
            raise error

    def run(folder, *callbacks):
        net = DeepNet([4, 3])
        keywords = {"epochs": 300, "checkpoint": folder, "resume": True, "callbacks": callbacks}
        return train(net, TAdam(net), X, Y, **keywords), net.arrays

    writes, savez = [], np.savez
    monkeypatch.setattr(
        np, "savez", lambda *given, **arrays: writes.append(savez(*given, **arrays))
    )
    with pytest.raises(error) if error else contextlib.nullcontext():
        run(tmp_path, fail)
    saved = read_checkpoint(tmp_path)
    assert saved["place"]["epoch"] == len(saved["history"]["steps"]) == (199 if error else 300)
    assert len(writes) < 100
    np.testing.assert_equal(run(tmp_path), run(tmp_path / "unbroken"))


def test_an_option_that_the_saved_run_lacks_had_its_default(tmp_path):
    session(tmp_path, stop=7)
    saved = read_checkpoint(tmp_path)
    for options in (saved["first_options"], saved["last_options"], saved["optimizer"]["options"]):
        del options["beta1"]
    saved["format"] = saved["optimizer"]["format"] = 1
    write_archive(tmp_path / "checkpoint.npz", saved)
    with pytest.raises(ValueError, match=r"'beta1' was 0\.9 when saved"):
        session(tmp_path, options={"beta1": 0.8})
    np.testing.assert_equal(session(tmp_path)[1], session(None)[1])
