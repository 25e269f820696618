"""Rules that ask for the loss, evaluate again or draw random numbers, and other unusual ones."""

import pytest

from . import papers


@pytest.mark.parametrize(
    ("cls", "against"),
    [
        (papers.Fromage, None),
        (papers.Madgrad, None),
        (papers.DoG, None),
        (papers.GaLore, None),
        (papers.SWA, None),
        (papers.Langevin, papers.Langevin),
        (papers.SAM, papers.sam_function),
        (papers.Polyak, papers.polyak_function),
        (papers.Armijo, None),
        (papers.AdaHessian, papers.adahessian_function),
    ],
)
def test_a_right_rule_passes(judge, cls, against):
    report = judge(cls, against)
    assert report, str(report)


@pytest.mark.parametrize(
    ("cls", "name", "words"),
    [
        (papers.YogiBackwards, "runs", "NaN"),
        (papers.MadgradFromTheOrigin, "schedule", "state.first starts at zero"),
        (papers.SM3OfTwoAxes, "shapes", "three axes"),
        (papers.DoGSumsInTheHook, "arrays", "order of the arrays"),
        (papers.GaLoreNeverRenews, "options", "changing renew_every changes nothing"),
        (papers.TopKSendsAgain, "noise", "the error stays above"),
        (papers.SWACountsFromTheStart, "late", "state.mean, starts at zero, and nothing corrects"),
        (papers.LangevinNoiseIgnoresTheRate, "schedule", "rate at 0"),
        (papers.LangevinWithItsOwnGenerator, "resume", "self.generator"),
        (papers.SAMStaysUphill, "schedule", "does not step back"),
        (papers.SAMLeavesTheBiasesUphill, "schedule", "does not step back"),
        (papers.SAMReturnsByTheNewGradient, "schedule", "depends on the gradient there"),
        (papers.PolyakUnguarded, "finite", "zero gradients"),
    ],
)
def test_a_wrong_rule_is_caught_without_a_reference(only, cls, name, words):
    verdict = only([name], cls, horizon=200)[name]
    assert verdict.status == "FAIL"
    assert words in verdict.detail


@pytest.mark.parametrize(
    ("cls", "against", "words"),
    [
        (papers.SAMStaysUphill, papers.sam_function, "does not step back"),
        (papers.SAMLooksDownhill, papers.sam_function, "on the wrong side"),
        (papers.SAMUsesTheFirstGradient, papers.SAM, "the second gradient is unused"),
        (papers.PolyakWithoutTheSquare, papers.polyak_function, "The cause is unclear"),
        (papers.AdaHessianSquaresFirst, papers.adahessian_function, "Random numbers are drawn"),
        (papers.Langevin, "sgd", "Random numbers are drawn"),
    ],
)
def test_a_difference_from_the_reference_is_found(compare, cls, against, words):
    verdict = compare(cls, against)
    assert verdict.status == "FAIL"
    assert words in verdict.detail
