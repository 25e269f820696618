"""The suites: scoring on a tiny one, and the leaderboards that ship."""

import dataclasses
import os
from functools import partial

import numpy as np
import pytest

from voptim.lab import Results, compare
from voptim.lab.experiments.jobs import Job
from voptim.lab.experiments.scoring import RECIPE
from voptim.lab.problems import SUITES, Suite
from voptim.lab.results import read_leaderboard, write_leaderboard
from voptim.nets.training import train_on
from voptim.optim import TSGD, TAdamW, builtin_optimizers

pytestmark = pytest.mark.usefixtures("blank_plots", "one_thread")

BOARDS = {name: read_leaderboard(suite.leaderboard_file) for name, suite in SUITES.items()}
WORKLOADS = {each.name: each for each in SUITES["full"].workloads}
score = partial(compare, suite="tiny", progress=False, workers=1)


class TTwice(TAdamW):
    """AdamW, at the price of a second gradient."""

    def before_step(self, parameters):
        self.evaluate()


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A suite of one short workload, with AdamW and SGD on its leaderboard."""
    file = tmp_path_factory.mktemp("suite") / "tiny.json"
    short = dataclasses.replace(WORKLOADS["rare-classes"], steps=120, seeds=2)
    tiny = type("Tiny", (Suite,), {"leaderboard_file": file})("tiny", 1, [short])
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(SUITES, "tiny", tiny)
        results = score(optimizers="sgd")
        write_leaderboard(file, results.leaderboard, {})
        yield results


@pytest.fixture
def ran(monkeypatch):
    jobs, run = [], Job.run
    monkeypatch.setattr(Job, "run", lambda job, *more: jobs.append(job) or run(job, *more))
    return jobs


def speedups(results):
    return {row["optimizer"]: row["speedup"] for row in results.summary()}


def test_adamw_scores_one_and_longer_runs_have_their_own_whole_schedule(recorded):
    assert speedups(recorded)["adamw"] == 1
    longest = recorded.parts["rare-classes-adamw-4x"].runs[0]["history"]
    assert longest["steps"] == [480]
    assert longest["learning_rate"][0] < 1e-5


def test_only_the_users_rule_runs_and_it_pays_for_each_gradient(recorded, ran, tmp_path):
    score(optimizers=[TTwice], seeds=1, out=tmp_path)
    results = score(optimizers=["sgd", TTwice], out=tmp_path, resume=True)
    assert [job.spec.label for job in ran if job.spec.label != "twice"] == ["adamw"]  # To be timed.
    expected = {"adamw": 1, "sgd": speedups(recorded)["sgd"]}
    assert speedups(results) == pytest.approx(expected | {"twice": 0.5}, rel=0.15)
    assert Results.load(tmp_path).summary() == results.summary()
    assert "twice" in (tmp_path / "report.html").read_text("utf-8")
    ran.clear()
    assert score(optimizers=["sgd", TTwice], out=tmp_path, resume=True) == results
    assert not ran


def test_a_changed_built_in_is_run_and_stands_beside_the_built_in(recorded, monkeypatch):
    changed = speedups(score(optimizers=[partial(TSGD, momentum=0.9)], seeds=1))
    assert changed["sgd (yours)"] != changed["sgd"]
    monkeypatch.setattr(TSGD, "UpdateWeights", lambda *_: None)
    (*_, last) = score(optimizers="sgd", seeds=1).summary()
    assert (last["optimizer"], last["speedup"], last["bound"]) == ("sgd (yours)", 0.25, "at most")


def test_rerun_runs_the_whole_leaderboard(recorded, ran):
    again = score(optimizers="adamw", rerun=True, seeds=1)
    assert {job.spec.label for job in ran} == {"adamw", "sgd"}
    assert speedups(again) == pytest.approx(speedups(score(optimizers="sgd", seeds=1)), rel=1e-3)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"suite": "quik"}, "quick"),
        ({"suite": "quick", "epochs": 3}, "`epochs` cannot be set"),
        ({"suite": "quick", "budget": 30}, "`budget` cannot be set"),
        ({"suite": "quick", "options": {"schedule": None}}, "`schedule` cannot be set"),
        ({"suite": "quick", "seeds": 0}, "seeds must be"),
        ({"suite": "quick", "data": "mnist"}, "only one of"),
        ({"rerun": True}, "needs a `suite`"),
    ],
)
def test_a_suite_cannot_be_bent(keywords, message):
    with pytest.raises(ValueError, match=message):
        compare(**keywords)


def test_the_leaderboards_are_whole():
    for name, board in BOARDS.items():
        assert list(board) == [each.name for each in SUITES[name].own]
    assert all(w["entries"].keys() == builtin_optimizers().keys() for w in BOARDS["quick"].values())
    assert all(len(workload["entries"]) >= 12 for workload in BOARDS["full"].values())


def test_adamws_curves_fall_at_every_doubling():
    """Or noise would pass for a speed-up."""
    for name, workload in (BOARDS["quick"] | BOARDS["full"]).items():
        assert (np.diff(workload["curves"]) < 0).all(), name


RULES = ["adamw", "sgd", "lion", "muon", "adafactor", "rmsprop", "mars", "adan"]
SAMPLE = [*zip(BOARDS["quick"], RULES, strict=False), ("vae", "adamw")]


@pytest.mark.parametrize(("name", "label"), SAMPLE)
def test_a_sample_of_the_leaderboard_comes_out_again(name, label):
    """Another processor rounds differently, so a run may differ as another seed's would."""
    if name in BOARDS["full"] and not os.environ.get("VOPTIM_DATA_DIR"):
        pytest.skip("set VOPTIM_DATA_DIR to the archives")
    if name in BOARDS["full"]:
        pytest.importorskip("torch")
    standings, problem = (BOARDS["quick"] | BOARDS["full"])[name], WORKLOADS[name].problem()
    gaps = []
    for seed, tuned in enumerate(standings["entries"][label]["seeds"][:3]):
        objective = problem.objective(seed, ["test"])
        schedule = RECIPE.schedule_for(problem.steps_per_epoch)
        options = {"learning_rate": tuned["learning_rate"], "schedule": schedule}
        optimizer = builtin_optimizers()[label](objective.for_optimizer, **options)
        gaps.append(train_on(objective, optimizer, epochs=1)["test_loss"][0] - tuned["loss"])
    _, half, whole, *_ = np.mean(standings["curves"], axis=0)
    assert abs(np.mean(gaps)) < (half - whole) / 4
