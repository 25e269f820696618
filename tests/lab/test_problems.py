"""`Problem`: a user's loss on named arrays gets all that a table gets."""

import os
import signal
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from made_up import untimed
from processes import VOPTIM, run

from voptim.lab import Problem, Results, compare, fit
from voptim.optim import TSGD, Parameter, TAdam

pytestmark = pytest.mark.usefixtures("blank_plots")

CURVATURE = np.array([1.0, 4.0, 9.0])
race = partial(compare, progress=False, workers=1)


class Bowl(Problem):
    steps = 40
    noise = 0.0

    def parameters(self, rng):
        return {"w": np.ones(3)}

    def loss_and_gradients(self, parameters, rng):
        offset = parameters["w"] - self.noise * rng.normal(size=3)
        return CURVATURE @ offset**2 / 2, {"w": CURVATURE * offset}

    def evaluate(self, parameters, split):
        return {"loss": CURVATURE @ parameters["w"] ** 2 / 2}


class NoisyBowl(Bowl):
    noise = 0.3

    def parameters(self, rng):
        return {"w": 2 + rng.normal(size=3)}


def loss_after(steps, rate):
    return CURVATURE @ (1 - rate * CURVATURE) ** (2 * steps) / 2


def test_sgd_follows_the_closed_form_at_every_point_of_its_curve():
    results = race(Bowl(), "sgd", learning_rate=0.05, target_loss=0.1, score_every=1)
    curve = results.runs[0]["curve"]
    assert curve["steps"] == list(range(1, 41))
    assert curve["test_loss"] == pytest.approx([loss_after(n, 0.05) for n in range(1, 41)])
    first = next(n for n in range(1, 41) if loss_after(n, 0.05) <= 0.1)
    assert results.summary()[0]["steps_to_target"] == first


def test_tuning_finds_the_best_rate_to_a_quarter_decade():
    rates = np.geomspace(0.01, 0.3, 500)
    best = rates[np.argmin([loss_after(40, rate) for rate in rates])]
    for each in race(Bowl, "sgd", tune=True, seeds=3).runs:
        assert abs(np.log10(each["learning_rate"] / best)) <= 0.25


def test_optimizers_share_a_seeds_batches_and_seeds_do_not():
    a0, a1, b0, b1 = (
        r["history"] for r in race(NoisyBowl(), {"a": TAdam, "b": TAdam}, seeds=2).runs
    )
    assert a0 == b0 != a1 == b1


def test_a_closure_sees_the_steps_own_batch():
    class TAgain(TSGD):
        def before_step(self, parameters):
            loss, gradients = self.evaluate()
            assert loss == self.loss
            assert (gradients["w"] == parameters[0].gradient).all()

    again, plain = (run["history"] for run in race(NoisyBowl(), [TAgain, "sgd"]).runs)
    assert (again["test_loss"], again["evaluations"]) == (plain["test_loss"], [80])


def test_the_default_score_is_a_mean_over_fixed_batches():
    class Plain(NoisyBowl):
        evaluate = Problem.evaluate

    scores = [Plain().evaluate({"w": np.zeros(3)}, s)["loss"] for s in ("test", "test", "train")]
    assert scores[0] == scores[1] != scores[2]
    assert scores[0] == pytest.approx(CURVATURE.sum() * 0.3**2 / 2, rel=0.5)


def test_roles_reach_the_hooks():
    class Table(Bowl):
        def parameters(self, rng):
            return [Parameter("w", np.ones(3), "weight")]

    class TOnlyBiases(TSGD):
        def UpdateWeights(self, weights, gradients, state):
            pass

    assert race(Table(), TOnlyBiases).summary()[0]["test_loss"] == CURVATURE.sum() / 2


def test_gradients_may_come_from_autograd_or_jax():
    autograd, jax = pytest.importorskip("autograd"), pytest.importorskip("jax")

    def height(parameters):
        return (CURVATURE * parameters["w"] ** 2).sum() / 2

    for both in (autograd.value_and_grad(height), jax.jit(jax.value_and_grad(height))):
        problem = type("Auto", (Bowl,), {"loss_and_gradients": lambda _, p, rng, f=both: f(p)})()
        (row,) = race(problem, "sgd", learning_rate=0.01).summary()
        assert row["test_loss"] == pytest.approx(loss_after(40, 0.01), rel=1e-5)


def test_an_interrupted_run_resumes_exactly(tmp_path, monkeypatch):
    class TStops(TAdam):
        def before_step(self, parameters):
            if os.environ.get("STOP_AT") == str(self.global_step):
                signal.raise_signal(signal.SIGINT)

    whole = partial(race, NoisyBowl(), TStops, epochs=2, measure=["updates", "sharpness"])
    monkeypatch.setenv("STOP_AT", "53")
    with pytest.raises(KeyboardInterrupt):
        whole(out=tmp_path)
    monkeypatch.delenv("STOP_AT")
    assert untimed(whole(out=tmp_path, resume=True)) == untimed(whole())


def test_a_changed_problem_is_not_resumed(tmp_path, monkeypatch):
    monkeypatch.setattr(Results, "save", lambda *_: None)
    problem = Bowl()
    race(problem, "sgd", out=tmp_path)
    problem.noise = 0.1
    with pytest.raises(ValueError, match=r"\(problem\)' has changed"):
        race(problem, "sgd", out=tmp_path, resume=True)


def test_the_command_line_takes_a_file_and_workers_change_nothing(tmp_path):
    source = "import numpy as np\nfrom voptim.lab import Problem\n\n" + (
        "class Walk(Problem):\n"
        "    steps = 20\n"
        "    def parameters(self, rng): return {'w': rng.normal(size=2)}\n"
        "    def loss_and_gradients(self, p, rng):\n"
        "        d = p['w'] - rng.normal(size=2)\n"
        "        return d @ d / 2 - 9, {'w': d}\n"
    )
    (tmp_path / "mine.py").write_text(source)
    flags = ["--optimizers=sgd,adam", "--tune", "--seeds=2", "--workers=2", "--out=out"]
    done = run([*VOPTIM, "compare", "--problem=mine.py:Walk", *flags], tmp_path)
    assert done.returncode == 0, done.stderr
    here = race(problem=f"{tmp_path}/mine.py:Walk", optimizers="sgd,adam", tune=True, seeds=2)
    assert untimed(Results.load(tmp_path / "out")) == untimed(here)
    assert "Walk" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_settings_change_a_copy():
    @dataclass
    class Scaled(Bowl):
        start: float = 1.0

        def parameters(self, rng):
            return {"w": np.full(3, self.start, float)}

    (row,) = race(problem := Scaled(), "sgd", learning_rate=0.05, start=3, steps=7).summary()
    assert row["test_loss"] == pytest.approx(9 * loss_after(7, 0.05))
    assert (problem.start, problem.steps) == (1, 40)


def returning(loss=None, gradients=None):
    def method(self, parameters, rng):
        right = Bowl.loss_and_gradients(self, parameters, rng)
        return (loss or float)(right[0]), (gradients or dict)(right[1])

    return {"loss_and_gradients": method, "noise": 0.1}


def writing(self, parameters, rng):
    parameters["w"][0] = 0


MISTAKES = [
    ({"steps": 0}, "steps must be"),
    ({"splits": "test"}, "splits must be some of"),
    ({"splits": ["train"]}, '"validation" split'),
    ({"parameters": lambda *_: np.ones(3)}, "must return named arrays"),
    ({"parameters": lambda *_: {"w": np.ones(3, int)}}, "'w' is int64"),
    ({"parameters": lambda *_: {"w": np.full(3, np.nan)}}, "not finite at the start"),
    ({"parameters": lambda *_: {"w": np.random.rand(3)}}, "starts differently on one seed"),
    ({"loss_and_gradients": lambda *_: 1.0}, r"must return \(loss, "),
    ({"loss_and_gradients": writing}, "read-only"),
    (returning(loss=lambda x: np.full(4, x)), r"loss must be one number, not an array"),
    (returning(loss=lambda x: np.inf), "loss starts at inf or NaN"),
    (returning(loss=lambda x: x + np.random.rand()), "two different losses"),
    (returning(gradients=lambda g: {"v": g["w"]}), r"gradients for \['v'\]"),
    (returning(gradients=lambda g: {"w": g["w"][:1]}), r"'w' has shape \(1,\), not \(3,\)"),
    (returning(gradients=lambda g: {"w": -g["w"]}), "gradient of 'w' does not match"),
    (returning(gradients=lambda g: {"w": 2 * g["w"]}), "gradient of 'w' does not match"),
    (returning(gradients=lambda g: {"w": 0 * g["w"]}), "gradient of 'w' does not match"),
    ({"evaluate": lambda *_: 1.0}, "evaluate must return"),
    ({"evaluate": lambda *_: {"loss": "low"}}, "train loss must be one number"),
    ({"evaluate": lambda *_: {"loss": np.random.rand()}}, "two different scores"),
]


@pytest.mark.parametrize(("members", "message"), MISTAKES)
def test_a_mistake_is_named_before_anything_runs(members, message, tmp_path):
    with pytest.raises((TypeError, ValueError), match=message):
        race(type("Wrong", (Bowl,), members)(), "sgd", tune=True, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "members",
    [
        {"loss_and_gradients": lambda _, p, rng: (p["w"] @ p["w"], {"w": 2 * rng.normal(p["w"])})},
        {
            "loss_and_gradients": lambda _, p, rng: (
                abs(p["w"] - 1).sum(),
                {"w": np.sign(p["w"] - 1)},
            )
        },
        returning(loss=lambda x: np.float32(x + 1e6)),
        returning(gradients=lambda g: {"w": np.sign(g["w"])}) | {"exact_gradients": False},
    ],
    ids=["noise in the gradient alone", "at a kink", "a coarse loss", "meant"],
)
def test_a_sound_problem_is_not_refused(members):
    assert race(type("Sound", (Bowl,), members)(), "sgd").summary()[0]["steps"] == 40


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (partial(race, Bowl(), hidden=[4]), "`hidden` does not apply"),
        (partial(race, Bowl(), batch_size=4), "`batch_size` does not apply"),
        (partial(race, Bowl(), stepz=4), "steps"),
        (partial(race, "mnist", problem=Bowl()), "only one of"),
        (partial(race, problem="Bowl"), "FILE.py:NAME"),
        (partial(fit, Bowl()), "give a problem to compare"),
    ],
)
def test_what_does_not_apply_is_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
