import pytest

from . import wrong


@pytest.mark.parametrize(
    ("cls", "name", "words"),
    [
        (wrong.FirstMomentUnused, "state", "state.m is kept up to date, but never reaches"),
        (wrong.RebindsWeights, "moves", "the weights and biases never change"),
        (wrong.ForgetsBiases, "moves", "the biases never change"),
        (wrong.BiasesClimb, "moves", "the biases move up"),
        (wrong.ScalesGradientInPlace, "runs", "read-only"),
        (wrong.UnlocksGradient, "gradients", "changed the caller's gradients"),
        (wrong.CountsFromZero, "runs", "ZeroDivisionError"),
        (wrong.CountsInTheHook, "arrays", "order of the arrays"),
        (wrong.OwnCounter, "resume", "perhaps self.t."),
        (wrong.StateOnTheClass, "instances", "on the class"),
        (wrong.StateByShape, "arrays", "order of the arrays"),
        (wrong.OneArrayForBothMoments, "arrays", "the same memory"),
        (wrong.UnseededNoise, "instances", "not seeded"),
        (wrong.IgnoresSchedule, "schedule", "ignore a change of rate"),
        (wrong.HalfScheduled, "schedule", "self.learning_rate is read in place"),
        (wrong.HardCodedMomentum, "options", "changing momentum changes nothing"),
        (wrong.VelocityNotStored, "options", "changing momentum changes nothing"),
        (wrong.NoEpsilon, "finite", "zero gradients"),
        (wrong.EpsilonVanishesInFloat32, "finite", "in float32"),
        (wrong.UnguardedTrustRatio, "finite", "zero gradients"),
        (wrong.FourthPowerOverflows, "finite", "huge gradients"),
        (wrong.UpdatesAFlatCopy, "views", "transposed"),
        (wrong.AssumesFloat64, "dtypes", "ValueError"),
        (wrong.TransposedGradient, "quadratic", "the error stays above"),
        (wrong.VelocityNeverFades, "identity", "the error stays above"),
        (wrong.MatricesOnly, "shapes", "on a kernel of three axes, (2, 3, 4), it raises Value"),
        (wrong.NoFourAxes, "shapes", "four axes, (3, 2, 2, 5), it ignores the gradient"),
        (wrong.DividesBySpread, "shapes", "one element, (1, 1), ordinary gradients give NaN"),
        (wrong.CachesItsRoots, "late", "state_dict misses some state, perhaps self.roots."),
        (wrong.OverflowsLate, "late", "after 1023 steps, it raises OverflowError"),
        (wrong.DecaysPastZero, "late", "move up the gradient"),
        (wrong.CorrectsByGlobalStep, "thaw", "self.parameter.step, not global_step"),
        (wrong.PrimesAtTheFirstGlobalStep, "thaw", "self.parameter.step, not global_step"),
        (wrong.OwnCounter, "thaw", "times as far"),
        (wrong.DecayIgnoresSchedule, "schedule", "weight decay ignores the schedule"),
        (wrong.SlowWeightsFromZero, "schedule", "state.slow starts at zero, but slow"),
        (wrong.AverageFromZero, "evaluation", "the average, state.average, starts at zero"),
        (wrong.AverageIsTheWeights, "arrays", "the same memory"),
        (wrong.AverageNeverUpdated, "evaluation", "still at the start"),
        (wrong.TrainsOnTheAverage, "evaluation", "the average leaks into training"),
        (wrong.EvaluatesInPlace, "evaluation", "the average leaks into training"),
    ],
)
def test_a_wrong_rule_is_caught_without_a_reference(only, cls, name, words):
    report = only([name], cls, horizon=80 if name in ("options", "state") else 1200)
    assert not report
    assert report[name].status == "FAIL"
    assert words in report[name].detail


def test_a_private_counter_is_not_called_global_step(only):
    assert "global_step" not in only(["thaw"], wrong.OwnCounter)["thaw"].detail


def test_it_says_how_far_it_looked_and_can_look_further(only):
    assert "after 1,200 steps" in only(["late"], wrong.TurnsRoundVeryLate)["late"].detail
    assert not only(["late"], wrong.TurnsRoundVeryLate, horizon=1600)


def test_the_blogs_checks_alone_would_pass_the_labs_adam(only):
    assert only(["convergence", "identity"], wrong.FirstMomentUnused)
