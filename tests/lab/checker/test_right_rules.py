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
