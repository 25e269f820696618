"""The sentence that opens a report, and the method, say what the results show and no more."""

import made_up
import pytest
from made_up import run, seeds

from voptim.lab import compare
from voptim.lab.experiments import Recipe
from voptim.lab.reports.words import answer, changed_settings, method, settings_by_optimizer

GOOD, CLOSE, POOR = [0.30, 0.31, 0.32], [0.29, 0.36, 0.31], [0.50, 0.512, 0.518]
RACE = seeds("a", GOOD) + seeds("b", CLOSE) + seeds("c", POOR) + seeds("d", [0.1, None, 0.1])
LEAD = "a ranks first with a mean test loss of 1.3100"


@pytest.mark.parametrize(
    ("results", "sentence"),
    [
        (
            made_up.results(RACE),
            f"At these settings, {LEAD}, clearly ahead of c, but not of b; "
            "d had runs that diverged or failed.",
        ),
        (
            made_up.results(RACE[:6]),
            f"At these settings, {LEAD}, but is not clearly ahead of b.",
        ),
        (made_up.tuned("a", by_seed=True), f"After tuning, {LEAD}, clearly ahead of sgd; lost had"),
        (made_up.tuned("a"), f"At these settings, {LEAD}, but is not clearly ahead of sgd"),
        (made_up.results(seeds("a", [1]) + seeds("b", [9])), "one seed cannot show"),
        (made_up.results(seeds("a", GOOD) + seeds("b", GOOD)), "a shares first place"),
        (made_up.results(seeds("a", [1, None])), "seeds that finished (diverged in 1 of 2)"),
        (made_up.results(seeds("a", [None]) + seeds("b", [None])), "No run finished"),
        (
            made_up.tuned(by_seed=True, target_loss=0.4),
            "adam reached a training loss of 0.4 soonest, in a median of 10 gradient evaluations, "
            "with no interval",
        ),
        (made_up.tuned(by_seed=True, target_loss=0.1), "No optimizer reached"),
    ],
)
def test_a_comparisons_answer_follows_its_verdicts(results, sentence):
    assert sentence in answer(results)


@pytest.mark.parametrize(
    ("speedups", "sentence"),
    [
        # The logarithms are 0, 1 and 2 bits on both workloads: 1 ± 2.776 / √6 bits.
        ([1, 2, 4], "mine: 2.00× AdamW (0.91 to 4.39), 2nd of 3."),
        ([1, 2, 9], "mine: at least 2.00× AdamW (0.91 to ≥4.39), 2nd of 3."),
        ([0.1, 0.5, 1], "mine: at most 0.50× AdamW (≤0.23 to 1.10), 3rd of 3."),
        ([0.1, 1, 9], "mine: roughly 1.00× AdamW (≤0.21 to ≥4.81)"),
        ([9, 9, 9], "mine: at least 4.00× AdamW, 1st of 3."),
        ([None] * 3, "mine: at most 0.25× AdamW, 3rd of 3, with 6 runs that diverged or failed."),
    ],
)
def test_a_suite_opens_with_the_score_and_shows_a_bound_as_one(speedups, sentence):
    results = made_up.suite({"mine": speedups, "soap": [3, 3, 3]}, ["mine"])
    assert answer(results).startswith(sentence)
    assert str(results).startswith(sentence.split("(")[0])


def test_places_from_11_to_13_end_in_th():
    speedups = {f"rule{i}": [4 - i / 10] for i in range(1, 23)}
    results = made_up.suite(speedups, ["rule3", "rule12", "rule22"])
    assert [each.split()[-3] for each in answer(results).split(";")] == ["3rd", "12th", "22nd"]


@pytest.mark.parametrize(
    ("second", "sentence"),
    [
        ({"a": GOOD, "b": POOR}, "a at every value; the lead over all the others is clear at each"),
        (
            {"a": CLOSE, "b": GOOD},
            "a at 16, b at 64; the lead over all the others is clear only at 16",
        ),
        ({"a": [None] * 3, "b": [None] * 3}, "a at 16, none at 64"),
    ],
)
def test_a_sweeps_answer_says_where_a_lead_is_clear(second, sentence):
    results = made_up.sweep("batch_size", [16, 64], [{"a": GOOD, "b": POOR}, second])
    assert sentence in answer(results)


def test_a_sweep_with_a_target_is_won_by_the_work_to_reach_it():
    losses = [{"a": POOR, "b": GOOD}, {"a": GOOD, "b": CLOSE}]
    results = made_up.sweep("batch_size", [16, 64], losses, target_loss=0.4)
    assert "fewest gradient evaluations for b at 16, a tie at 64; no interval" in answer(results)


def test_a_sweep_of_one_optimizer_names_its_best_value():
    results = made_up.sweep("warmup", [0, 1], [{"a": POOR}, {"a": GOOD}])
    assert answer(results).startswith("a did best at warmup 1, with a mean test loss of 1.3100")


def test_a_problems_method_speaks_of_no_net_and_no_rows():
    results = made_up.problem([run("a", [1])], splits=["test"], warmup=0.05, score_every=2)
    text = " ".join(method(results))
    for fact in ["Bowl", "for 10 steps", "5% of the steps", "every 2 steps", "the latest batch"]:
        assert fact in text
    assert not any(word in text for word in ("net ", "rows", "whole training set", "shuffled"))


def test_a_suites_method_gives_the_schedule_that_it_ran():
    results = made_up.suite({"mine": [1, 2]}, ["mine"])
    results.config |= {"schedule": "step", "warmup": 0.2}
    assert "schedule 'step' after a warm-up of 20% of the steps" in method(results)[0]
    assert changed_settings(results) == {}


def test_a_torch_problems_method_gives_its_size():
    results = made_up.results([run("a", [1])], problem={"parameters": 1_234_567})
    del results.config["net"]
    assert "a torch model with 1,234,567 trainable parameters" in method(results)[0]


def test_only_settings_that_differ_from_the_defaults_are_listed():
    options = {"adam.beta1": 0.8, "adam.beta2": 0.999}
    results = compare(optimizers="sgd,adam", epochs=1, options=options, progress=False)
    assert changed_settings(results) == {"epochs": "1"}
    assert settings_by_optimizer(results) == {"adam": ["beta1=0.8"]}
    results.config["epochs"] = Recipe().epochs
    assert changed_settings(results) == {}
