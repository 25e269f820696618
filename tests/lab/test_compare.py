import json
import os
from functools import partial

import numpy as np
import pytest
from made_up import untimed
from scipy.special import log_softmax

from voptim.data import from_arrays, load
from voptim.lab import Results, compare
from voptim.lab.experiments.jobs import Job
from voptim.lab.experiments.schedules import SCHEDULES, make_schedule
from voptim.nets import load_net
from voptim.nets.training import Batches
from voptim.optim import TSGD, TAdam, builtin_optimizers

pytestmark = pytest.mark.usefixtures("blank_plots")

X = np.random.default_rng(0).normal(size=(400, 6))
LABELS = (X[:, :3] + X[:, 3:] / 2).argmax(1)
DATA = from_arrays(X, LABELS, validation=0.2)
quick = partial(compare, DATA, epochs=3, batch_size=16, progress=False, workers=1)


class TExplode(TSGD):
    def UpdateWeights(self, weights, gradients, state):
        weights *= 1e4


def test_all_get_the_same_weights_and_batches_within_a_seed():
    runs = quick({"a": TAdam, "b": TAdam}, seeds=2, hidden=[5], dropout=0.2).runs
    a0, a1, b0, b1 = (run["history"] for run in runs)
    assert a0 == b0 != a1 == b1


def test_the_history_is_the_loss_of_the_saved_net(tmp_path):
    (run,) = quick("adam", out=tmp_path).runs
    w, b = load_net(next(tmp_path.glob("jobs/*.npz"))).parameters.values()
    chances = log_softmax(DATA.x_train @ w + b, axis=1)
    expected = -np.take_along_axis(chances, DATA.y_train[:, None], 1).mean()
    assert run["history"]["train_loss"][-1] == pytest.approx(expected, rel=1e-5)
    right = (DATA.x_test @ w + b).argmax(1) == DATA.y_test
    assert run["history"]["test_accuracy"][-1] == pytest.approx(right.mean())


def test_one_diverges_through_its_own_hook_and_the_others_finish(tmp_path):
    quick([TExplode, "sgd"], out=tmp_path)
    exploded, sound = Results.load(tmp_path).runs
    assert "dense1.weights" in exploded["diverged"]
    assert (sound["diverged"], len(sound["history"]["test_loss"])) == (None, 3)
    json.loads((tmp_path / "results.json").read_text(), parse_constant=pytest.fail)


def test_options_reach_those_that_have_them():
    options = {"momentum": 0.5, "sgd.momentum": 0.25, "clip_norm": 2}
    runs = quick("sgd,momentum,adam", options=options, learning_rate=0.01).runs
    assert [run["options"].get("momentum") for run in runs] == [0.25, 0.5, None]
    assert {(run["learning_rate"], run["options"]["clip_norm"]) for run in runs} == {(0.01, 2)}


def test_results_are_never_overwritten(tmp_path):
    quick("sgd", out=tmp_path)
    before = (tmp_path / "results.json").read_bytes()
    with pytest.raises(FileExistsError, match="resume"):
        quick("adam", out=tmp_path)
    for change, name in [
        ({"batch_size": 8}, "batch_size"),
        ({"epochs": 2}, "epochs"),
        ({"bias": False}, "net.bias"),
        ({"learning_rate": 1}, "learning_rate"),
    ]:
        with pytest.raises(ValueError, match=f"cannot resume.*{name}"):
            quick("sgd", out=tmp_path, resume=True, **change)
    with pytest.raises(ValueError, match="the data differ"):
        compare(
            from_arrays(X + X**2, LABELS, validation=0.2),
            "sgd",
            epochs=3,
            batch_size=16,
            out=tmp_path,
            resume=True,
        )
    assert (tmp_path / "results.json").read_bytes() == before


@pytest.mark.parametrize("schedule", ["constant", "cosine"])
def test_resuming_with_more_epochs_equals_the_longer_run(tmp_path, schedule):
    quick("adam", out=tmp_path, resume=True, schedule=schedule)
    longer = partial(quick, "adam", epochs=5, schedule=schedule)
    assert untimed(longer(out=tmp_path, resume=True)) == untimed(longer())


def test_resume_runs_only_what_is_missing(tmp_path, monkeypatch):
    tuned = partial(quick, "adam", tune=True, seeds=1, out=tmp_path, resume=True)
    first, ran, run = tuned(), [], Job.run
    lost = sorted(tmp_path.glob("jobs/*.json"))[:3]
    for path in lost:
        path.unlink()
    monkeypatch.setattr(Job, "run", lambda job, *a, **k: ran.append(job) or run(job, *a, **k))
    assert untimed(tuned()) == untimed(first)
    assert sorted(job.key_in_folder(job.all_options) for job in ran) == [path.stem for path in lost]


def test_results_do_not_depend_on_the_workers():
    class TLocal(TAdam):  # As from a notebook: no worker could import it.
        beta1 = 0.5

    x = np.random.default_rng(0).normal(size=(500, 800))  # Large enough to be shared, and threaded.
    race = partial(compare, from_arrays(x, x[:, :4].argmax(1)), [TLocal, *builtin_optimizers()])
    race = partial(race, hidden=[40], epochs=2, progress=False)
    here = race(workers=1)  # First, or both workers would compile every rule.
    assert untimed(race(workers=2)) == untimed(here)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"optimizers": "rmsporp"}, "Did you mean 'rmsprop'"),
        ({"optimizers": "sgd,sgd"}, "two optimizers"),
        ({"options": {"betal": 0.5}}, "Did you mean 'beta"),
        ({"options": {"frozen": "dense9.*"}}, "unknown parameter"),
        ({"learning_rate": -1}, "learning_rate must be"),
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"schedule": "cosine:every=2"}, "unknown setting"),
        ({"warmup": 3}, "leaves none"),
        ({"space": {"beta1": [0.5]}}, "needs `tune`"),
        ({"tune": True, "space": {"beta1": [0.5, 1]}}, "beta1 must be"),
        ({"hidden": [10**9]}, "limit"),
        ({"target": "y"}, "already loaded"),
    ],
)
def test_bad_input_is_refused_before_the_folder_is_taken(tmp_path, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        quick(out=tmp_path / "out", **arguments)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "warmup", "epoch", "factor"),
    [
        ("step", 0, 41, 0.25),
        ("step:every=2,factor=0.1", 0, 4, 0.01),
        ("multi-step:milestones=1,3,factor=0.5", 0, 3, 0.25),
        ("cosine", 0, 25, 0.5),
        ("cosine", 10, 30, 0.5),
        ("cosine:epochs=10,end=0.2", 0, 20, 0.2),
        (lambda epochs: 1 / (1 + epochs), 1, 4, 0.25),
    ],
)
def test_named_schedules_count_in_epochs(text, warmup, epoch, factor):
    assert make_schedule(text, warmup, 50, 7)(7 * epoch) == pytest.approx(factor)


def test_every_named_schedule_is_its_own():
    runs = [quick("sgd", epochs=25, schedule=name, learning_rate=9).runs[0] for name in SCHEDULES]
    assert len({tuple(run["history"]["learning_rate"]) for run in runs}) == len(SCHEDULES)


@pytest.fixture
def last_scores_only(monkeypatch):
    """Scoring takes a third of the lab's time. Epochs 2 to 19 of each 20 repeat the first's."""
    score, found = Batches.scores, []

    def scores(batches):
        found.append(score(batches) if len(found) % 20 in (0, 19) else found[-1])
        return found[-1]

    monkeypatch.setattr(Batches, "scores", scores)


@pytest.mark.skipif(
    "VOPTIM_DATA_DIR" not in os.environ, reason="set VOPTIM_DATA_DIR to the archives"
)
@pytest.mark.parametrize(
    ("name", "settings", "losses", "accuracies", "tolerance"),
    [
        ("mnist", {}, [0.5, 0.32, 0.248, 0.237], [88, 91.3, 92.7, 92.7], 0.01),
        ("mnist", {"bias": False}, [0.507, 0.334, 0.264, 0.25], [87.7, 90.9, 92.4, 92.4], 0.01),
        (
            "cifar10",
            {"batch_size": 128},
            [1.813, 1.691, 1.64, 1.63],
            [38.1, 41.1, 38.7, 39.3],
            0.04,
        ),
    ],
)
@pytest.mark.usefixtures("one_thread", "last_scores_only")
def test_the_lab_matches_an_independent_float64_run(name, settings, losses, accuracies, tolerance):
    histories = [run["history"] for run in compare(load(name), progress=False, **settings).runs]
    assert [each["train_loss"][-1] for each in histories] == pytest.approx(losses, abs=tolerance)
    scores = [100 * each["test_accuracy"][-1] for each in histories]
    assert scores == pytest.approx(accuracies, abs=50 * tolerance)
