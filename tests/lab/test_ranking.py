import made_up
import numpy as np
import pytest
from made_up import run, seeds
from scipy import stats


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
