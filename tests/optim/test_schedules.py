"""Schedules against their formulas, worked by hand."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from voptim.optim import TSGD
from voptim.optim import schedules as s

from .runs import arrays, everything, run

HIGH, LOW = (2 + math.sqrt(2)) / 4, (2 - math.sqrt(2)) / 4  # (1 + cos x)/2 at 45° and 135°.
VALUES = [
    (s.Constant(0.5), [0.5, 0.5]),
    (s.StepDecay(2), [1, 1, 0.5, 0.5, 0.25]),
    (s.MultiStep([3, 1, 3]), [1, 0.1, 0.1, 0.001, 0.001]),
    (s.Exponential(2, 0.25), [1, 0.5, 0.25, 0.125]),
    (s.Polynomial(4), [1, 0.75, 0.5, 0.25, 0, 0]),
    (s.Polynomial(2, power=2, end=0.2), [1, 0.4, 0.2, 0.2]),
    (s.InverseTime(2), [1, 2 / 3, 1 / 2, 2 / 5]),
    (s.Cosine(4), [1, HIGH, 0.5, LOW, 0, 0, 0]),
    (s.Cosine(2, end=0.2), [1, 0.6, 0.2, 0.2]),
    (s.CosineRestarts(2, end=0.2), [1, 0.6, 1, 0.6, 1]),
    (s.CosineRestarts(2, growth=2), [1, 0.5, 1, HIGH, 0.5, LOW, 1]),
    (s.Cyclic(4, low=0.2), [0.2, 0.6, 1, 0.6, 0.2, 0.6]),
    (s.OneCycle(7, rise=3 / 7, start=0.2, end=0), [0.2, 0.6, 1, HIGH, 0.5, LOW, 0, 0]),
    (s.Cyclic(3, low=0), [0, 1, 0.5, 0]),
    (s.Cyclic(1), [1, 1]),
    (s.OneCycle(1), [1]),
    (s.WarmUp(0), [1, 1]),
    (s.WarmUp(2, s.Cosine(4)), [1 / 3, 2 / 3, 1, HIGH, 0.5, LOW, 0, 0, 0]),
    (s.WarmUp(1, lambda step: 0.5), [0.25, 0.5, 0.5]),
    (s.Chain(s.Constant(), 2, s.Polynomial(2)), [1, 1, 1, 0.5, 0]),
    (s.StepDecay(1) * s.InverseTime(1), [1, 1 / 4, 1 / 12]),
    ((lambda step: step) * s.StepDecay(1), [0, 0.5, 0.5]),
]


def rates(optimizer, steps):
    """The rates that SGD really applies."""
    w, found = optimizer.parameters["w"], []
    for _ in range(steps):
        w[0] = 0
        optimizer.Step({"w": [-1.0]})
        found.append(w[0])
    return found


@pytest.mark.parametrize(("schedule", "expected"), VALUES)
def test_the_first_step_reads_step_zero(schedule, expected):
    optimizer = TSGD({"w": np.zeros(1)}, learning_rate=2, schedule=schedule)
    assert_allclose(rates(optimizer, len(expected)), 2 * np.array(expected), atol=1e-15)
    assert math.isfinite(schedule(10**9))


def test_every_schedule_is_tested():
    built_in = {cls for cls in s.Schedule.__subclasses__() if cls in vars(s).values()}
    assert {type(schedule) for schedule, _ in VALUES} == built_in - {s.ReduceOnPlateau}


def test_a_resumed_schedule_goes_on_where_it_stopped():
    first = TSGD({"w": np.zeros(1)}, learning_rate=1, schedule=s.WarmUp(2, s.Cosine(4)))
    rates(first, 4)
    second = TSGD({"w": np.zeros(1)})
    second.load_state_dict(first.state_dict())
    assert_allclose(rates(second, 5), [0.5, LOW, 0, 0, 0], atol=1e-15)


def factors_after(schedule, losses):
    found = []
    for step, loss in enumerate(losses, 1):
        schedule.observe(step, loss)
        found.append(schedule(step))
    return found


def test_a_plateau_drops_the_rate_after_its_patience_and_stops_at_the_floor():
    schedule = s.ReduceOnPlateau(patience=1, factor=0.5, threshold=0.1, floor=0.2)
    losses = [10, 9.5, 9.5, 5, 6, 6, 6, 6]
    assert factors_after(schedule, losses) == [1, 1, 0.5, 0.5, 0.5, 0.25, 0.25, 0.2]
    assert schedule(2) == 1


def test_a_plateau_takes_negative_losses_and_does_not_count_nan_as_the_best():
    assert factors_after(s.ReduceOnPlateau(0, 0.5), [-1, -2, -2]) == [1, 1, 0.5]
    assert factors_after(s.ReduceOnPlateau(1, 0.5), [math.nan, 3, 2, 1]) == [1, 1, 1, 1]


@pytest.mark.parametrize(
    ("combine", "expected"),
    [
        (lambda plateau: s.WarmUp(3, plateau), [0.5, 0.75, 1, 0.5, 0.25]),
        (lambda plateau: s.Chain(s.Constant(), 3, plateau), [1, 1, 1, 0.5, 0.25]),
        (lambda plateau: plateau * s.Constant(2), [2, 1, 0.5, 0.25, 0.125]),
    ],
)
def test_a_plateau_inside_another_schedule_hears_losses_once_it_is_in_charge(combine, expected):
    assert factors_after(combine(s.ReduceOnPlateau(0, 0.5)), [1] * 5) == expected


def test_two_optimizers_do_not_share_a_plateau():
    schedule = s.ReduceOnPlateau(0)
    first, second = TSGD(arrays(), schedule=schedule), TSGD(arrays(), schedule=schedule)
    factors_after(first.schedule, [1, 1])
    assert (first.schedule(2), second.schedule(2)) == (0.1, 1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: s.StepDecay(0), "StepDecay's every must be at least 1"),
        (lambda: s.Cosine(2.5), "Cosine's steps must be a whole number"),
        (lambda: s.Exponential(1, 2), "factor must be from 0 to 1"),
        (lambda: s.MultiStep([-1]), "a milestone must be at least 0"),
        (lambda: s.WarmUp(2, 0.5), "then must be a schedule"),
        (lambda: TSGD(arrays(), schedule=s.Cosine), "schedule must be"),
    ],
)
def test_wrong_settings_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("factor", [-1, math.nan, math.inf])
def test_a_wrong_factor_changes_nothing(factor):
    optimizer = TSGD(arrays(), schedule=lambda step: factor)
    before = everything(optimizer)
    with pytest.raises(ValueError, match=f"gave {float(factor)} for step 0"):
        run(optimizer, 1)
    assert_equal(everything(optimizer), before)
