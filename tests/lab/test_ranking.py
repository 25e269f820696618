import made_up
import numpy as np
import pytest
from made_up import run, seeds
from scipy import stats

from voptim.lab.experiments.search import score
from voptim.lab.reports.plots.dots import draw_differences, draw_ranking
from voptim.lab.reports.words import method
from voptim.lab.results import judged


def summary(runs, **config):
    return {row["optimizer"]: row for row in made_up.results(runs, **config).summary()}


@pytest.mark.parametrize(("optimizers", "count"), [(2, 2), (4, 5), (19, 10)])
def test_intervals_are_scipys_paired_ones_corrected_for_all_pairs(optimizers, count):
    losses = np.random.default_rng(0).uniform(size=(optimizers, count))
    runs = [each for i, row in enumerate(losses) for each in seeds(str(i), row.tolist())]
    np.random.default_rng(1).shuffle(runs)  # Pairs are by seed, not by position.
    leader, *others = rows = list(summary(runs).values())

    assert [int(row["optimizer"]) for row in rows] == np.argsort(losses.mean(axis=1)).tolist()
    level = 1 - 0.05 / (optimizers * (optimizers - 1) / 2)
    for row in others:
        own, best = losses[int(row["optimizer"])], losses[int(leader["optimizer"])]
        expected = stats.ttest_rel(own, best).confidence_interval(level)
        assert (row["difference_low"], row["difference_high"]) == pytest.approx(expected)
        assert row["train_loss"] == pytest.approx(own.mean())
        assert row["test_loss_sd"] == pytest.approx(stats.tstd(own))


def test_equal_optimizers_are_told_apart_in_at_most_one_comparison_in_twenty():
    rng, repeats, false_alarms = np.random.default_rng(0), 300, 0
    for _ in range(repeats):
        losses = rng.normal(5, 1, size=(8, 5)).tolist()
        rows = summary([each for i, row in enumerate(losses) for each in seeds(str(i), row)])
        false_alarms += any(row["verdict"] == "clearly worse" for row in rows.values())
    assert stats.binomtest(false_alarms, repeats, 0.05, alternative="greater").pvalue > 0.01


def test_pairing_finds_a_steady_gap_among_noisy_seeds():
    rows = summary(
        seeds("a", [1, 2, 3, 4])
        + seeds("steady", [1.1, 2.11, 3.09, 4.1])
        + seeds("erratic", [4.5, 3.5, 2.5, 1.5])
    )
    verdicts = [row["verdict"] for row in rows.values()]
    assert verdicts == ["leader", "clearly worse", "no clear difference"]


def test_identical_optimizers_share_a_rank():
    rows = summary(seeds("a", [1, 2]) + seeds("b", [1, 2]) + seeds("c", [3, 4]))
    assert [row["rank"] for row in rows.values()] == [1, 1, 3]
    assert rows["b"]["verdict"] == "no clear difference"


def test_one_seed_gives_a_difference_and_no_interval():
    row = summary(seeds("a", [1]) + seeds("b", [3]))["b"]
    assert (row["difference"], row["difference_low"], row["test_loss_sd"]) == (2, None, None)
    assert row["verdict"] == "no interval"


def test_diverging_cannot_improve_a_rank():
    rows = summary(
        seeds("dead", [None] * 3) + seeds("lucky", [0.1, 0.1, None]) + seeds("safe", [5] * 3)
    )
    assert list(rows) == ["safe", "lucky", "dead"]
    assert [row["diverged"] for row in rows.values()] == [0, 1, 3]
    assert rows["lucky"]["verdict"] == "diverged in 1 of 3"
    assert rows["lucky"]["difference_low"] is None


def test_early_stopping_reports_the_best_epoch():
    rows = summary([run("a", [3, 1, 9], best_epoch=2), run("b", [3, 2])], patience=1)
    assert list(rows) == ["a", "b"]
    assert [rows["a"][key] for key in ("train_loss", "test_loss", "test_accuracy")] == [1, 2, 0.5]


def test_misses_count_against_the_time_to_a_target():
    histories = {
        "mostly": [[1, 1, 1], [3, 3, 1], [3, 3, 3]],
        "once": [[1, 1, 1], [3, 3, 3], [3, 3, 3]],
    }
    runs = [run(k, losses, seed) for k, v in histories.items() for seed, losses in enumerate(v)]
    runs += [run("fell", [1], seed, diverged="overflow") for seed in range(3)]
    rows = summary(runs, target_loss=1)
    keys = ("reached_target", "steps_to_target", "seconds_to_target")
    assert [rows["mostly"][key] for key in keys] == [2, 30, 6]  # The median of 10, 30 and never.
    assert [rows["once"][key] for key in keys] == [1, None, None]
    assert [rows["fell"][key] for key in keys] == [0, None, None]


def test_the_automatic_target_is_a_tenth_above_the_median():
    rows = summary(seeds("a", [1]) + seeds("b", [2]) + seeds("c", [1e9]))
    assert rows["a"]["target_loss"] == 2.2
    assert [row["reached_target"] for row in rows.values()] == [1, 1, 0]


def test_tuned_stands_beside_untuned():
    adam, sgd, lost = made_up.tuned().summary()
    assert (adam["test_loss"], adam["default_test_loss"]) == pytest.approx((1.31, 1.9))
    assert (sgd["default_diverged"], sgd["at_edge"]) == (1, "learning_rate")
    assert (lost["rank"], lost["verdict"]) == (3, "all trials diverged")


def test_without_test_rows_the_validation_loss_ranks():
    rows = summary(seeds("a", [1]), rows={"train": 9, "validation": 3, "test": 0})
    assert rows["a"]["validation_loss"] == 3
    assert "test_loss" not in rows["a"]


def test_a_run_that_ends_above_its_start_does_not_set_the_target():
    runs = [each | {"initial_loss": 2.3} for each in (run("a", [1]), run("b", [4]))]
    assert summary(runs)["a"]["target_loss"] == 1.1


@pytest.mark.parametrize(
    ("train", "validation", "best_epoch", "diverged"),
    [
        ([9, 49], [9, 49], None, True),
        ([49, 1], [49, 1], None, False),  # It recovered.
        ([1, 49], [1, 49], 1, False),  # Early stopping kept the first epoch.
        ([1, 0.1], [2, 49], None, False),  # It overfitted.
    ],
)
def test_a_blow_up_is_judged_by_where_the_run_ends(train, validation, best_epoch, diverged):
    record = run("a", train, best_epoch=best_epoch)
    record["history"]["validation_loss"] = validation
    assert bool(judged(record, 2.3)["diverged"]) == diverged


@pytest.mark.parametrize(
    ("start", "end", "diverged"), [(-5, 49, True), (0, 49, True), (-5, -4, False), (0, 0.01, False)]
)
def test_a_loss_that_starts_at_or_below_zero_can_blow_up(start, end, diverged):
    assert bool(judged(run("a", [end]), start)["diverged"]) == diverged


def test_two_gradients_a_step_count_twice():
    once, twice = run("once", [3, 2, 1]), run("twice", [3, 1, 1])
    twice["history"]["evaluations"] = [20, 40, 60]
    results = made_up.results([once, twice], target_loss=1)
    keys = ("steps", "evaluations", "steps_to_target", "evaluations_to_target")
    assert [[row[key] for key in keys] for row in results.summary()] == [
        [30, 30, 30, 30],
        [30, 60, 20, 40],
    ]
    assert score(once, 1) < score(twice, 1)
    text = str(results)
    assert "evaluations a step: twice 2." in text
    assert "steps to it" not in text
    assert [line.split()[-2] for line in text.splitlines() if "1 of 1" in line] == ["30", "40"]
    assert "gradients" not in str(made_up.results([once], target_loss=1))


@pytest.mark.parametrize(
    ("results", "verdict", "about"),
    [
        (made_up.tuned(by_seed=True), "clearly worse", "the tuned optimizers"),
        (made_up.tuned(by_seed=True, target_loss=1), "clearly worse", "these settings alone"),
        (made_up.tuned(), "worse or unlucky", "these settings alone"),
        (made_up.results(made_up.tuned().runs), "clearly worse", "these settings alone"),
    ],
    ids=["tuned", "tuned for a target", "one search for all seeds", "untuned"],
)
def test_a_verdict_says_what_it_is_about_wherever_it_is_shown(results, verdict, about):
    row = results.summary()[1]
    assert (row["verdict"], row["verdict_about"]) == (verdict, about)
    for text in (str(results), " ".join(method(results))):
        assert ("these settings alone" in " ".join(text.split())) == ("alone" in about)
    for draw in (draw_ranking, draw_differences):
        assert about in draw(results, results.summary()).axes[0].get_title("right")


def test_an_error_is_not_called_divergence():
    broken = run("b", [], 1, diverged="failed: mine.py, line 3") | {"failed": True}
    assert (
        summary([*seeds("a", [1, 1]), run("b", [1]), broken])["b"]["verdict"] == "failed in 1 of 2"
    )
