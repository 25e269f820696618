import numpy as np
import pytest
from custom_optimizer import TSignum

from voptim.optim import TAdam, builtin_optimizers

from . import right


@pytest.mark.parametrize("name", builtin_optimizers())
def test_a_builtin_passes(judge, name):
    report = judge(builtin_optimizers()[name])
    assert report, str(report)


@pytest.mark.parametrize(
    ("cls", "against"),
    [
        (TSignum, None),
        (right.OddlyScaled, None),
        (right.Lookahead, None),
        (right.Shampoo, None),
        (right.SlowAverage, None),
        (right.CentralisedSGD, None),
        (right.CentralisedAdam, None),
        (right.SGD, "sgd"),
        (right.Momentum, "momentum"),
        (right.RMSProp, "rmsprop"),
        (right.Adam, TAdam),
        (right.AdamW, "adamw"),
        (right.TorchAdam, "torch:adam"),
        (right.Lion, "lion"),
        (right.Lamb, "lamb"),
        (right.Muon, "muon"),
        (right.ScheduleFree, "schedulefreeadamw"),
        (TAdam, right.adam_function),
    ],
)
def test_a_right_rule_passes(judge, cls, against):
    report = judge(cls, against)
    assert report, str(report)


@pytest.mark.parametrize(
    ("cls", "name"), [(right.NeedsTwoOthers, "options"), (right.Switches, "state")]
)
def test_what_acts_only_beside_other_options_is_not_called_idle(only, cls, name):
    report = only([name], cls, horizon=80)
    assert report, str(report)


@pytest.mark.parametrize("acts", [lambda x: x < 1e-6, lambda x: x > 50, lambda x: 1.5 < x < 1.9])
def test_a_number_that_acts_late_and_only_at_some_values_is_not_called_idle(only, acts):
    class Late(right.Rule):
        threshold: float = 2.0

        def update(self, w, g, state):
            w -= self.rate * g * (2 if self.parameter.step > 60 and acts(self.threshold) else 1)

    report = only(["options"], Late, horizon=80)
    assert report, str(report)


def test_a_slow_rule_gets_more_steps(only):
    class Capped(right.Rule):
        def update(self, w, g, state):
            w -= min(self.rate, 0.001) * np.sign(g)

    verdict = only(["noise"], Capped)["noise"]
    assert (verdict.status, verdict.detail.endswith("in 4 times the steps")) == ("pass", True)
