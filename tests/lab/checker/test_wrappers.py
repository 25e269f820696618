import numpy as np
import pytest

from voptim.optim import (
    SAM,
    TSGD,
    Accumulated,
    Averaged,
    ByName,
    Cautious,
    Lookahead,
    TAdam,
    TLion,
    Wrapper,
)

from . import papers, right, wrong


@pytest.mark.parametrize(
    ("cls", "against", "options"),
    [
        (Lookahead(TSGD), right.Lookahead, {"sync_every": 6}),
        (Averaged(TAdam), right.adam_function, {}),
        (SAM(TSGD), papers.sam_function, {}),
        (Averaged(SAM(Cautious(TAdam))), None, {}),
        (Accumulated(TAdam), None, {}),
        (ByName({"dense1.*": TLion, "*": TAdam}), None, {}),
        (Lookahead(ByName({"encoder.*": TLion, "head.*": papers.Langevin})), None, {}),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_wrapper_passes(judge, cls, against, options):
    report = judge(cls, against, **options)
    assert report, str(report)


def test_a_rule_that_moves_seldom_is_given_the_steps_that_it_needs(only):
    report = only(["moves", "schedule", "first step"], Accumulated(TSGD), accumulate=50)
    assert report, str(report)
    assert "by 1 times the rate, once in 50 steps" in report["first step"].detail


@pytest.mark.parametrize(
    ("cls", "name", "words"),
    [
        (Lookahead(wrong.FirstMomentUnused), "state", "within.state.m is kept up to date"),
        (Averaged(wrong.OwnCounter), "resume", "perhaps self.t."),
        (Cautious(wrong.CorrectsByGlobalStep), "thaw", "not global_step"),
        (ByName({"dense1.*": TAdam, "*": wrong.MatricesOnly}), "shapes", "three axes"),
        (ByName({"encoder.*": wrong.RebindsWeights, "*": TAdam}), "moves", "never change"),
    ],
)
def test_a_wrong_rule_is_caught_within_a_wrapper(only, cls, name, words):
    verdict = only([name], cls, horizon=80)[name]
    assert verdict.status == "FAIL"
    assert words in verdict.detail


def test_patterns_that_fit_a_net_are_honoured(only):
    assert only(["moves"], ByName({"*.weights": wrong.ForgetsBiases, "*": TSGD}))


def test_a_users_wrapper_is_judged_too(only):
    class Forgetful(Wrapper):
        slots = ("slow",)

        def UpdateWeights(self, weights, gradients, state):
            state.slow += 0.5 * (weights - state.slow)
            np.copyto(weights, state.slow)

    report = only(["schedule", "hooks"], Forgetful(TSGD))
    assert "state.slow starts at zero" in report["schedule"].detail
    assert "Forgetful overrides UpdateWeights alone" in report["hooks"].detail
