import math
from functools import partial

import numpy as np
import pytest
from scipy import stats

from voptim.data import from_arrays
from voptim.lab import Range, compare
from voptim.lab.experiments.space import Space
from voptim.lab.experiments.tuning import Tuning
from voptim.lab.user_code import OptimizerSpec
from voptim.optim import TSGD, TAdam

X = np.random.default_rng(0).normal(size=(400, 6))
NOISE = np.random.default_rng(1).normal(size=(400, 3))
DATA = from_arrays(X, (X[:, :3] + X[:, 3:] / 2 + NOISE / 2).argmax(1), validation=0.3)
tuned = partial(compare, DATA, tune=True, epochs=2, batch_size=64, progress=False, workers=1)


class TExplode(TSGD):
    def UpdateWeights(self, weights, gradients, state):
        weights *= 1e30


def trials_of(results, label, seed):
    return [t for t in results.trials if (t["optimizer"], t["seed"]) == (label, seed)]


def test_a_rule_is_seldom_told_apart_from_itself_with_another_default_rate():
    """Whole batches leave seeds little noise. With one search for all seeds, most would fail."""
    verdicts = []
    for i, factor in enumerate(np.geomspace(1.3, 100, 16)):
        cls = (TSGD, TAdam)[i % 2]
        twins = {"a": cls, "b": partial(cls, learning_rate=0.001 * factor)}
        verdicts.append(tuned(twins, seed=10 * i, batch_size=400).summary()[1]["verdict"])
    assert verdicts.count("no clear difference") >= 14


def shortfalls(label, default, options, seeds, budget, draws):
    """Each seed's loss, on a bowl whose best rate moves with the momentum. Seeds add no noise."""

    def loss(point):
        momentum = point.get("momentum", 0)
        best_rate = 0.07 * (1 - momentum)
        return math.log10(point["learning_rate"] / best_rate) ** 2 + (momentum - 0.6) ** 2

    spec = OptimizerSpec(label, TSGD, {"learning_rate": default})
    tuning = Tuning(spec, Space(options, TSGD.defaults()), seeds, budget, draws)
    while trials := tuning.next_trials():
        for search, point in trials:
            search.tried.append((point, (0, loss(point))))
    return [loss(point) for point in tuning.winners().values()]


@pytest.mark.parametrize(
    ("options", "budget", "draws"),
    [
        ({}, 8, 1),
        ({"momentum": [0, 0.5, 0.9]}, 24, 12),
        ({"momentum": Range(0, 0.95, log=False)}, 16, 8),
        ({"learning_rate": Range(1e-4, 1)}, 8, 4),
    ],
)
def test_luck_alone_gives_a_verdict_in_at_most_one_race_in_twenty(options, budget, draws):
    races = 150
    a, b = [], []
    for i, factor in enumerate(np.geomspace(1.3, 100, races)):
        seeds = range(5 * i, 5 * i + 5)
        a.append(shortfalls("a", 0.001, options, seeds, budget, draws))
        b.append(shortfalls("b", 0.001 * factor, options, seeds, budget, draws))
    false = int(np.sum(stats.ttest_rel(a, b, axis=1).pvalue < 0.05))
    assert stats.binomtest(false, races, 0.05, alternative="greater").pvalue > 0.05


@pytest.mark.parametrize("default", [1e-8, 1e-3, 1e3])
def test_each_seed_ends_within_an_eighth_of_a_decade_from_any_default(default):
    assert max(shortfalls("a", default, {}, range(20), 8, 1)) <= 0.6**2 + (1 / 8) ** 2


def test_a_real_gap_is_found_for_about_twice_the_runs_of_one_search():
    results = tuned({"whole": TAdam, "no weights": partial(TAdam, frozen="*.weights")})
    assert [row["verdict"] for row in results.summary()] == ["leader", "clearly worse"]
    everything = results.trials + results.runs + results.baselines
    assert sum(run["optimizer"] == "whole" for run in everything) <= 2.2 * (8 + 5 + 5)


def test_each_seed_runs_its_own_winner_on_validation_rows():
    results = tuned("sgd,adam", seeds=3)
    assert not any(key.startswith("test") for trial in results.trials for key in trial["history"])
    assert [run["learning_rate"] for run in results.baselines] == [0.001] * 6
    assert len({run["learning_rate"] for run in results.runs}) == 6
    for run in results.runs:
        trials = trials_of(results, run["optimizer"], run["seed"])
        rates = [trial["learning_rate"] for trial in trials]
        best = min(trials, key=lambda trial: trial["history"]["validation_loss"][-1])
        assert min(rates) < run["learning_rate"] == best["learning_rate"] < max(rates)
    for row in results.summary():
        label = row["optimizer"]
        rates = [run["learning_rate"] for run in results.runs if run["optimizer"] == label]
        best = results.search[label]["best"]
        assert row["learning_rate"] == best["learning_rate"] == np.median(rates)
        survey = [trial["learning_rate"] for trial in trials_of(results, label, 1_000_000)]
        assert survey[:8] == pytest.approx(np.logspace(-4, -0.5, 8), rel=1e-5)
        assert len(survey) == 8 + results.search[label]["extended"]


def test_more_seeds_and_rivals_leave_a_search_as_it_was():
    few, many = tuned("adam", seeds=2).runs, tuned("adam,sgd", seeds=3).runs
    assert [run["history"] for run in few] == [run["history"] for run in many[:2]]


def test_a_best_value_at_an_edge_is_flagged_and_a_hopeless_search_has_no_winner():
    space = {"timid.learning_rate": Range(1e-5, 1e-3)}
    results = tuned({"timid": TSGD, "bad": TExplode}, seeds=1, space=space)
    assert results.search["timid"]["at_edge"] == ["learning_rate"]
    assert results.search["bad"]["best"] is None
    assert [run["optimizer"] for run in results.runs] == ["timid"]


def test_given_bounds_hold_and_all_get_the_same_budget_on_each_seed():
    space = {
        "learning_rate": Range(1e-3, 1e-2),
        "beta1": [0.5, 0.9],
        "sgd.momentum": Range(0, 0.6, log=False),
    }
    results = tuned("sgd,adam", seeds=2, space=space, budget=6)
    assert len(results.trials) == 2 * 2 * 6
    assert all(1e-3 <= trial["learning_rate"] <= 1e-2 for trial in results.trials)
    for seed in (0, 1):
        sgd, adam = ([t["options"] for t in trials_of(results, n, seed)] for n in ("sgd", "adam"))
        assert sorted(int(10 * each["momentum"]) for each in sgd) == [0, 1, 2, 3, 4, 5]
        assert sorted(each["beta1"] for each in adam) == [0.5] * 3 + [0.9] * 3


def test_listed_rates_are_the_only_ones_tried_and_the_verdict_says_so():
    results = tuned("sgd,adam", seeds=2, space={"learning_rate": [0.01, 0.1]})
    assert {trial["learning_rate"] for trial in results.trials} == {0.01, 0.1}
    assert "about the listed rates alone" in str(results)


def test_with_a_target_no_rate_of_the_grid_gets_there_sooner():
    settings = {"hidden": [32], "epochs": 20, "batch_size": 32, "seeds": 1, "target_loss": 0.15}

    def steps(**more):
        return tuned("adam", **settings, **more).summary()[0]["steps_to_target"] or math.inf

    quickest = min(steps(tune=False, learning_rate=rate) for rate in np.logspace(-4, -0.5, 8))
    assert steps() <= quickest < math.inf


def test_a_finite_blow_up_is_shown_as_diverged_and_leaves_the_target_alone():
    rules = {"calm": partial(TSGD, learning_rate=0.5), "wild": partial(TSGD, learning_rate=300)}
    results = tuned(rules, tune=False)
    (calm, wild), run = results.summary(), results.runs[1]
    assert run["initial_loss"] == pytest.approx(math.log(3), rel=0.02)
    assert 5 < run["history"]["train_loss"][-1] < 1000
    assert wild["verdict"] == "diverged"
    assert calm["target_loss"] == pytest.approx(1.1 * calm["train_loss"], rel=0.005)
