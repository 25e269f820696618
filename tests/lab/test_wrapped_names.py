"""Names such as sam+cautious+adamw work wherever an optimizer is named."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from voptim.data import from_arrays
from voptim.lab import Results, compare, fit
from voptim.lab.cli.commands import cli
from voptim.lab.estimators import DenseRegressor
from voptim.lab.user_code import resolve_optimizer
from voptim.optim import SAM, TSGD, ByName, Cautious, TAdam, TAdamW, builtin_wrappers

pytestmark = pytest.mark.usefixtures("blank_plots")

X = np.random.default_rng(0).normal(size=(80, 4))
DATA = from_arrays(X, X[:, :2].argmax(1))
MINE = """
from voptim.optim import TSGD, Wrapper

class TMine(TSGD):
    def UpdateWeights(self, weights, gradients, state):
        weights -= 2 * self.rate * gradients

class Shrunk(Wrapper):
    keep: float = 0.9

    def UpdateWeights(self, weights, gradients, state):
        weights *= self.keep
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("c++").mkdir()
    Path("c++/mine.py").write_text(MINE)
    np.savez("rows.npz", x=X, y=X[:, :2].argmax(1))


def voptim(line, status=0):
    result = CliRunner().invoke(cli, line, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def test_the_first_name_is_the_outermost():
    spec = resolve_optimizer("SAM + cautious+adamw")
    assert (spec.label, spec.cls) == ("sam+cautious+adamw", SAM(Cautious(TAdamW)))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("sam", "needs a rule: sam[+]adam"),
        ("sam+", "unknown optimizer ''"),
        ("lookahed+adam", "Did you mean 'lookahead'"),
        ("adam+sam", "The rule comes last"),
        ("c++/mine.py:TMine+adam", "unknown wrapper"),
    ],
)
def test_a_bad_stack_is_explained(name, message):
    with pytest.raises(ValueError, match=message):
        resolve_optimizer(name)


def test_options_search_and_resuming_reach_both_the_wrapper_and_the_rule():
    line = (
        "compare --data rows.npz --epochs 1 --optimizers sam+cautious+adamw --workers 1 --out run "
        "--tune --seeds 1 --budget 2 --search radius=0.01,0.1 --option sam+cautious+adamw.beta1=0.5"
    )
    voptim(line)
    trials = Results.load("run").trials
    assert {(t["options"]["radius"], t["options"]["beta1"]) for t in trials} == {
        (0.01, 0.5),
        (0.1, 0.5),
    }
    assert all(t["history"]["evaluations"] == [2 * t["history"]["steps"][0]] for t in trials)
    voptim(f"{line} --resume")
    assert Results.load("run").trials == trials


def test_users_wrappers_and_rules_run_in_workers_and_their_edits_are_noticed():
    by_name = ByName({"*.weights": partial(TSGD, momentum=0.5), "*": TAdam})
    names = ["sam+c++/mine.py:Shrunk+sgd", "lookahead+c++/mine.py:TMine", by_name]
    race = partial(compare, DATA, names, epochs=2, progress=False, resume=True)
    there, here = race(workers=2, out="there"), race(workers=1, out="here")
    assert [run["history"] for run in there.runs] == [run["history"] for run in here.runs]
    assert not any(run["diverged"] for run in there.runs)
    assert race(workers=1, out="there").runs == there.runs
    Path("c++/mine.py").write_text(MINE.replace("2 *", "3 *"))
    with pytest.raises(ValueError, match=r"lookahead\+mine.*has changed"):
        race(out="there")


def test_a_wrapped_fit_resumes_exactly():
    run = partial(fit, DATA, "sam+lookahead+sgd", progress=False)
    run(epochs=1, out="run")
    resumed, whole = run(epochs=4, out="run", resume=True), run(epochs=4)
    np.testing.assert_equal(resumed.net.parameters, whole.net.parameters)


def test_the_checker_the_estimators_and_the_list_know_wrappers():
    assert "radius=0.01" in voptim("check sam+sgd --option radius=0.01 --horizon 300")
    model = DenseRegressor((), optimizer="sam+sgd", epochs=3).fit(X, X[:, 0])
    assert model.history_["evaluations"] == [2, 4, 6]
    listed = voptim("list").split()
    assert {*builtin_wrappers(), "radius=0.05"} <= set(listed)
