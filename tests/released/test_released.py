"""Files that release 0.1.0 wrote still open, resume, predict and redraw."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from released import make_files as made

from voptim.lab import Model, Results
from voptim.nets import Callback, load_net
from voptim.optim import TAdam

with zipfile.ZipFile(made.ARCHIVE) as archive:
    EXPECTED = json.loads(archive.read("expected.json"))


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    shutil.unpack_archive(made.ARCHIVE, tmp_path)
    monkeypatch.chdir(tmp_path)


class Steps(Callback):
    def __init__(self):
        self.taken = 0

    def on_step(self, run):
        self.taken += 1


def stored(folder):
    return json.loads(Path(folder, "results.json").read_text())


def times(records):
    """A run's seconds tell it from any rerun."""
    return {tuple(record["seconds"]) for record in records}


@pytest.mark.parametrize("name", EXPECTED["weights"])
def test_a_checkpoint_resumes_mid_epoch_to_the_weights_of_an_unbroken_run(name):
    path, steps = f"checkpoints/{name}.npz", Steps()
    assert load_net(path).forward(made.X).shape == (120, 3)
    weights = made.run_optimizer(name, checkpoint=path, resume=True, callbacks=[steps])
    assert steps.taken == 12
    errors = np.subtract(weights, EXPECTED["weights"][name])
    if name == "soap":
        # Softmax ignores a shift of all logits, so the gradient along one is rounding alone, and
        # SOAP scales that up to a step.
        last_layer = errors[16:28].reshape(4, 3)
        last_layer -= last_layer.mean(axis=1, keepdims=True)
    assert np.abs(errors).max() < 2e-6


def test_a_trained_folder_predicts():
    columns, expected = Model.load("trained").columns("pets.csv"), EXPECTED["predictions"]
    assert columns["prediction"].tolist() == expected["prediction"]
    assert columns["probability"] == pytest.approx(expected["probability"], rel=1e-5)


def test_a_trained_folder_trains_on():
    (before,) = stored("trained")["runs"]
    (run,) = made.trained(epochs=5, out="trained", resume=True).results.runs
    assert run["seconds"][:3] == before["seconds"]
    assert run["history"]["train_loss"] == pytest.approx(EXPECTED["trained_longer"], rel=1e-4)
    assert Results.load("trained").runs[0]["history"] == run["history"]


def test_a_comparison_goes_on_from_its_checkpoints():
    before = stored("plain")["runs"]
    for path in Path("plain/jobs").glob("*.json"):  # As if no run had ended.
        path.unlink()
    runs = made.plain(epochs=3, out="plain", resume=True).runs
    for run, old, losses in zip(runs, before, EXPECTED["plain_longer"], strict=True):
        assert run["seconds"][:2] == old["seconds"]
        assert run["history"]["train_loss"] == pytest.approx(losses, rel=1e-4)
    assert Results.load("plain").runs == runs


def test_a_tuned_comparison_keeps_its_finished_jobs():
    before = stored("tuned")
    for _ in range(2):  # The second time, the folder is in today's format.
        results = made.tuned(out="tuned", resume=True)
        assert times(before["trials"]) <= times(results.trials)
        assert times(before["baselines"]) == times(results.baselines)


def test_own_code_runs_again_since_the_release_could_not_tell_if_it_changed(monkeypatch):
    monkeypatch.setattr(made.THalf, "factor", 2)
    before, old_checkpoint = stored("own_race")["runs"], Path("own_fit/checkpoint.npz").read_bytes()
    sgd, half = made.own_race(out="own_race", resume=True).runs
    assert sgd["seconds"] == before[0]["seconds"]
    assert half["history"] == made.own_race().runs[1]["history"]
    resumed = made.own_fit(out="own_fit", resume=True)
    assert resumed.results.runs[0]["history"] == made.own_fit().results.runs[0]["history"]
    assert Path("own_fit/checkpoint-format-1.npz").read_bytes() == old_checkpoint


def test_finished_jobs_are_found_after_a_rule_gains_an_option(monkeypatch):
    class TGrown(TAdam):
        novelty: float = 0.0

    for name in ("defaults", "checked_options"):
        monkeypatch.setattr(TAdam, name, getattr(TGrown, name))
    for _ in range(2):
        runs = made.plain(epochs=2, out="plain", resume=True).runs
        assert [len(run["options"].keys() & {"novelty"}) for run in runs] == [0, 0]


@pytest.mark.parametrize("folder", ["trained", "tuned", "plain"])
def test_results_open_and_redraw(folder):
    results, before = Results.load(folder), stored(folder)
    assert [run["history"] for run in results.runs] == [run["history"] for run in before["runs"]]
    assert {row["optimizer"] for row in results.summary()} == set(before["config"]["optimizers"])
    results.save("redrawn")
    assert Path("redrawn/loss.png").read_bytes().startswith(b"\x89PNG")
    assert "adam" in Path("redrawn/report.html").read_text(encoding="utf-8")
    assert Results.load("redrawn").runs == results.runs
