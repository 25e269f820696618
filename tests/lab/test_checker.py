import functools
import re

import numpy as np
import pytest
from custom_optimizer import TSignum

from voptim.lab.checker import check_optimizer, checking
from voptim.optim import TSGD, TAdam, builtin_optimizers

from . import sample_rules as rules

check = functools.cache(check_optimizer)


@pytest.mark.parametrize("name", builtin_optimizers())
def test_a_builtin_passes(name):
    report = check(builtin_optimizers()[name])
    assert report, str(report)


@pytest.mark.parametrize(
    ("cls", "against"),
    [
        (TSignum, None),
        (rules.OddlyScaled, None),
        (rules.Lookahead, None),
        (rules.SGD, "sgd"),
        (rules.Momentum, "momentum"),
        (rules.RMSProp, "rmsprop"),
        (rules.Adam, TAdam),
        (rules.AdamW, "adamw"),
        (rules.TorchAdam, "torch:adam"),
        (rules.Lion, "lion"),
        (rules.Lamb, "lamb"),
        (rules.Muon, "muon"),
        (rules.ScheduleFree, "schedulefreeadamw"),
        (TAdam, rules.adam_function),
    ],
)
def test_a_right_rule_passes(cls, against):
    report = check(cls, against)
    assert report, str(report)


@pytest.mark.parametrize(
    ("cls", "name", "words"),
    [
        (rules.FirstMomentUnused, "state", "state.m is kept up to date, but never reaches"),
        (rules.RebindsWeights, "moves", "never change"),
        (rules.ForgetsBiases, "moves", "the biases, twin biases never change"),
        (rules.BiasesClimb, "moves", "the biases, twin biases move up"),
        (rules.ScalesGradientInPlace, "runs", "read-only"),
        (rules.UnlocksGradient, "gradients", "changed the caller's gradients"),
        (rules.CountsFromZero, "runs", "ZeroDivisionError"),
        (rules.CountsInTheHook, "arrays", "order of the arrays"),
        (rules.OwnCounter, "resume", "perhaps self.t."),
        (rules.StateOnTheClass, "instances", "on the class"),
        (rules.StateByShape, "arrays", "they share state"),
        (rules.OneArrayForBothMoments, "arrays", "the same memory"),
        (rules.UnseededNoise, "instances", "not seeded"),
        (rules.IgnoresSchedule, "schedule", "ignore a change of rate"),
        (rules.HalfScheduled, "schedule", "rate at 0"),
        (rules.HardCodedMomentum, "options", "changing momentum changes nothing"),
        (rules.VelocityNotStored, "options", "changing momentum changes nothing"),
        (rules.NoEpsilon, "finite", "zero gradients"),
        (rules.EpsilonVanishesInFloat32, "finite", "in float32"),
        (rules.UnguardedTrustRatio, "finite", "zero gradients"),
        (rules.FourthPowerOverflows, "finite", "huge gradients"),
        (rules.UpdatesAFlatCopy, "views", "transposed"),
        (rules.AssumesFloat64, "dtypes", "ValueError"),
        (rules.TransposedGradient, "quadratic", "the limit is"),
        (rules.VelocityNeverFades, "identity", "the limit is"),
    ],
)
def test_a_wrong_rule_is_caught_without_a_reference(monkeypatch, cls, name, words):
    only = {title: {name: each[name]} for title, each in checking.CHECKS.items() if name in each}
    monkeypatch.setattr(checking, "CHECKS", only)  # For speed.
    report = check_optimizer(cls)
    assert not report
    assert report[name].status == "FAIL"
    assert words in report[name].detail


@pytest.fixture
def compare(monkeypatch):
    """The comparison's verdict, without waiting for the other checks."""
    monkeypatch.setattr(checking, "CHECKS", {})
    return lambda *arguments, **options: check_optimizer(*arguments, **options)["reference"]


ADAM_MISTAKES = [
    (rules.FirstMomentUnused, "the first moment is unused"),
    (rules.NoBiasCorrection, "mistake: bias correction is missing"),
    (rules.CorrectsOnlyTheFirstMoment, "second moment's bias correction, 1 − 0.999ᵗ, is missing"),
    (rules.CorrectsOnlyTheSecondMoment, "first moment's bias correction, 1 − 0.9ᵗ, is missing"),
    (rules.CorrectionLacksRoot, "lacks its square root"),
    (rules.CorrectionAStepLate, "a step late"),
    (rules.CorrectionWithoutPowers, "stuck at the first step"),
    (rules.EpsilonInsideRoot, "epsilon is misplaced"),
    (rules.BetasSwapped, "beta1 and beta2 are swapped"),
    (rules.SecondMomentForgotten, "'v' is not carried"),
    (rules.IgnoresSchedule, "the schedule is ignored"),
    (rules.RateTwice, "the rate is applied twice"),
    (rules.OnlyWeightsOverridden, "unclear, but only the weights differ"),
]


@pytest.mark.parametrize("against", ["adam", rules.adam_function])
@pytest.mark.parametrize(("cls", "words"), ADAM_MISTAKES)
def test_a_mistake_in_adam_is_named(compare, cls, against, words):
    verdict = compare(cls, against)
    assert verdict.status == "FAIL"
    assert words in verdict.detail


@pytest.mark.parametrize(
    ("cls", "against", "options", "words"),
    [
        (rules.MistypedDefault, "adam", {}, "beta2=0.99 for the reference's beta2=0.999"),
        (rules.Adam, "torch:adam", {}, "epsilon is misplaced"),
        (rules.FirstMomentUnused, "torch:adam", {}, "raw gradient. A much smaller difference"),
        (rules.EpsilonOutsideRoot, "rmsprop", {}, "epsilon is misplaced"),
        (rules.CoupledDecay, "adamw", {}, "decay is coupled"),
        (rules.DecayWithoutRate, "adamw", {}, "weight decay, without which they agree"),
        (rules.DecaysTwice, "adamw", {}, "weight decay, without which they agree"),
        (rules.Momentum, "sgd", {"momentum": 0.9}, "the rate is inside the velocity"),
        (rules.SGD, "momentum", {"momentum": 0.9}, "the rate is applied after the velocity"),
        (rules.DampedMomentum, "sgd", {"momentum": 0.9}, "0.1 times as long"),
        (rules.HardCodedMomentum, "momentum", {}, "momentum is fixed at 0.9"),
        (rules.NesterovOnOldVelocity, "sgd", {}, "nesterov=True"),
        (rules.MaximumNotKept, "adam", {}, "amsgrad=True"),
        (rules.LionUpdatesFirst, "lion", {}, "The cause is unclear"),
        (TSignum, "adam", {}, "The cause is unclear"),
    ],
)
def test_other_differences_are_found(compare, cls, against, options, words):
    verdict = compare(cls, against, **options)
    assert verdict.status == "FAIL"
    assert words in verdict.detail


def test_the_first_step_that_differs_is_given(compare):
    # The two momentum rules agree until the rate first changes, which is at step 4.
    assert "is at step 4:" in compare(rules.Momentum, "sgd", momentum=0.9).detail


def test_options_go_to_both_sides(compare):
    assert compare(rules.MistypedDefault, "adam", beta2=0.99).status == "pass"
    assert compare(TAdam, "torch:adam", **TAdam.preset("torch")).status == "pass"
    assert (
        compare(rules.Momentum, functools.partial(TSGD, momentum=0), momentum=0.5).status == "FAIL"
    )


def test_evaluation_weights_are_compared(compare):
    class EvaluatesWhereItTrains(builtin_optimizers()["schedulefreeadamw"]):
        def evaluation_weights(self, weights, state):
            return weights

    assert "evaluation weights" in compare(EvaluatesWhereItTrains, "schedulefreeadamw").detail


def test_the_blogs_checks_alone_would_pass_the_labs_adam():
    assert [each.name for each in check(rules.FirstMomentUnused).failures] == ["state"]


def test_a_pass_without_a_reference_admits_its_limit():
    report = check(rules.NoBiasCorrection)
    assert report.passed
    assert "not that it is the formula you meant" in " ".join(str(report).split())


def test_a_failing_assertion_names_the_mistake():
    with pytest.raises(
        AssertionError, match=r"FirstMomentUnused failed 2 .* first moment is unused"
    ):
        assert check_optimizer(rules.FirstMomentUnused, against="adam")


def test_an_error_is_traced_to_the_rules_own_line():
    detail = check(rules.ScalesGradientInPlace)["runs"].detail
    assert re.search(r"\(sample_rules.py, line \d+: g \*= self.rate\)", detail)


def test_traits_match_the_maths():
    adam, rmsprop, momentum = (
        check(builtin_optimizers()[n]) for n in ("adam", "rmsprop", "momentum")
    )
    assert "weights by 1 and biases by 1 " in adam["first step"].detail
    assert f"weights by {1 / np.sqrt(1 - 0.9):.3g} " in rmsprop["first step"].detail
    assert adam["scale"].detail.startswith("invariant")
    assert "1,000.00 times as far" in momentum["scale"].detail
    assert "is 0.9 of the last" in momentum["momentum"].detail
    assert rmsprop["momentum"].detail.startswith("none")
    assert "takes 2 times" in adam["memory"].detail
    assert "wrong way" in adam["reddi"].detail
    assert "right way" in check_optimizer(TAdam, amsgrad=True)["reddi"].detail


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        ([dict], {}, "not a subclass of VOptimizer"),
        ([TAdam], {"beta": 0.5}, "unknown option 'beta'"),
        ([TAdam], {"beta1": 1}, "beta1 must be"),
        ([TAdam], {"frozen": "w"}, "takes no frozen"),
        ([TAdam, "adan"], {}, "unknown optimizer 'adan'"),
        ([TAdam, "mxnet:adam"], {}, "no match in 'mxnet'"),
        ([TAdam, lambda w, g: w - g], {}, r"takes \(w, g, state, rate, step\)"),
    ],
)
def test_bad_input_is_refused(arguments, options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        check_optimizer(*arguments, **options)


def test_a_reference_that_gives_nan_agrees_with_nothing(compare):
    assert compare(TSGD, lambda w, g, state, rate, step: w * np.nan).status == "FAIL"


def test_a_rule_that_runs_away_agrees_with_itself(compare):
    assert compare("prodigy", "prodigy", weight_decay=0.5).status == "pass"


def test_a_reference_that_returns_nothing_is_blamed(compare):
    assert "must return the new w" in compare(TSGD, lambda w, g, state, rate, step: None).detail
