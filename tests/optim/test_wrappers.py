"""Wrappers, against their papers' formulas, and what all of them promise."""

import copy
import pickle
from functools import partial

import cloudpickle
import numpy as np
import pytest
from custom_optimizer import TSignum
from numpy.testing import assert_allclose, assert_equal

from voptim.optim import (
    SAM,
    TSGD,
    Accumulated,
    Averaged,
    ByName,
    Cautious,
    Lookahead,
    NonNegative,
    TAdam,
    TAdamW,
    TLamb,
    TLion,
    TMomentum,
    TMuon,
    TScheduleFreeAdamW,
    Wrapper,
    builtin_wrappers,
    name_of,
    schedules,
)

from .runs import arrays, bowl, differ, everything, run


class Noisy(Wrapper):
    noise: NonNegative = 0.1

    def before_step(self, parameters):
        for each in parameters:
            each.gradient = each.gradient + self.noise * self.rng.normal(size=each.array.shape)


WRAPPED = [
    *(each(rule) for each in builtin_wrappers().values() for rule in (TAdamW, TSignum)),
    ByName({"w": TMuon, "*": TAdamW}),
    SAM(Cautious(TAdamW)),
    Averaged(Lookahead(Accumulated(TScheduleFreeAdamW))),
    Lookahead(ByName({"w": SAM(TMomentum), "b": Noisy(TLion)})),
]
each_wrapped = pytest.mark.parametrize("wrapped", WRAPPED, ids=name_of)
OPTIONS = {"learning_rate": 0.05, "schedule": schedules.Cosine(40), "clip_norm": 3.0, "l2": 0.1}


@each_wrapped
@pytest.mark.parametrize("stop", [0, 3, 10])
def test_resuming_is_exact(wrapped, stop):
    unbroken = wrapped(arrays(), **OPTIONS)
    run(unbroken, stop)
    unbroken.use_evaluation_weights()
    saved, weights = everything(unbroken)
    resumed = wrapped(weights)
    resumed.load_state_dict(saved)
    for optimizer in unbroken, resumed:
        optimizer.use_training_weights()
        run(optimizer, 9)
    assert_equal(everything(resumed), everything(unbroken))
    assert differ(resumed.parameters, arrays())


@each_wrapped
@pytest.mark.parametrize("module", [pickle, cloudpickle])
def test_classes_and_optimizers_can_be_pickled(wrapped, module):
    original = pickle.loads(module.dumps(wrapped))(arrays(), **OPTIONS)
    run(original, 3)
    copies = pickle.loads(module.dumps(original)), copy.copy(original)
    expected = run(wrapped(arrays(), **OPTIONS), 9)
    for optimizer in original, *copies:
        assert_equal(run(optimizer, 6), expected)


@each_wrapped
def test_a_bad_gradient_changes_nothing(wrapped):
    optimizer = wrapped(arrays())
    run(optimizer, 3)
    before = everything(optimizer)
    with pytest.raises(FloatingPointError, match="'b' is not finite"):
        optimizer.Step(closure=lambda: (1.0, arrays() | {"b": np.full(4, np.nan)}))
    assert_equal(everything(optimizer), before)


@each_wrapped
def test_frozen_arrays_stay_and_edits_are_kept(wrapped):
    optimizer = wrapped(arrays(), frozen="b")
    weights = run(optimizer, 7)
    assert_equal(weights["b"], arrays()["b"])
    optimizer.use_evaluation_weights()
    weights["w"][...] = 50
    optimizer.use_training_weights()
    optimizer.frozen = ()
    run(optimizer, 20)
    optimizer.use_evaluation_weights()
    assert (weights["w"] > 45).all()  # A stale average or slow weight would pull them far back.
    assert (weights["b"] != arrays()["b"]).any()


@pytest.mark.parametrize(
    ("wrapper", "idle"),
    [
        (Lookahead, {"slow_step": 1.0}),
        (Averaged, {}),
        (Accumulated, {"accumulate": 1}),
        (SAM, {"radius": 0.0}),
        (Cautious, {"cautious_steps": False}),
    ],
)
def test_the_shared_options_apply_once(wrapper, idle):
    options = OPTIONS | {"weight_decay": 0.2, "overrides": {"b": {"rate_scale": 2, "l2": 0.3}}}
    wrapped, alone = wrapper(TAdam)(arrays(), **options, **idle), TAdam(arrays(), **options)
    for name, w in run(alone, 12).items():
        assert_allclose(run(wrapped, 12 - wrapped.global_step)[name], w, rtol=1e-12)


def test_accumulated_is_one_large_batch():
    options = {"clip_norm": 1.0, "l2": 0.1, "weight_decay": 0.1}
    small, large = Accumulated(TAdam)(arrays(), accumulate=3, **options), TAdam(arrays(), **options)
    for first in 1, 4, 7:
        batches = [arrays(seed) for seed in range(first, first + 3)]
        for batch in batches:
            small.Step(batch)
        large.Step({name: sum(batch[name] for batch in batches) / 3 for name in "wb"})
    assert_allclose(small.parameters["w"], large.parameters["w"], rtol=1e-12)


def test_cautious_decay_follows_its_paper():
    w, m = arrays()["w"], 0
    options = {"momentum": 0.9, "weight_decay": 0.5, "learning_rate": 0.1}
    optimizer = Cautious(TSGD)(
        {"w": w.copy()}, cautious_steps=False, cautious_decay=True, **options
    )
    for seed in range(1, 9):
        optimizer.Step({"w": (g := arrays(seed)["w"])})
        m = 0.9 * m + g
        w = w - 0.1 * (m + 0.5 * (m * w >= 0) * w)
    assert_allclose(optimizer.parameters["w"], w, rtol=1e-12)


def test_sam_counts_two_gradients_and_undoes_a_bad_second_one():
    optimizer = SAM(Lookahead(TAdam))(arrays())
    run(optimizer, 3)
    assert (optimizer.global_step, optimizer.evaluations) == (3, 6)
    before = everything(optimizer)
    with pytest.raises(FloatingPointError, match="'w' is not finite"):
        optimizer.Step(arrays(1), closure=lambda: (1.0, arrays() | {"w": np.full((5, 4), np.inf)}))
    with pytest.raises(ValueError, match=r"SAM.*Step\(closure=f\)"):
        optimizer.Step(arrays(1))
    assert_equal(everything(optimizer), before)


def test_a_wrapped_rule_evaluates_through_its_wrapper():
    optimizer = Averaged(SAM(TAdam))(arrays(), **OPTIONS)
    assert_equal(run(optimizer, 5), run(SAM(TAdam)(arrays(), **OPTIONS), 5))
    assert optimizer.evaluations == 10


def test_by_name_gives_each_rule_its_arrays_and_its_defaults():
    cls = ByName({"w": partial(TMuon, momentum=0.8), "*": TLion})
    weights, alone = arrays(), arrays()
    optimizer = cls(weights, learning_rate=0.1, weight_decay=0.2)
    muon = TMuon({"w": alone["w"]}, learning_rate=0.1, weight_decay=0.2, momentum=0.8)
    lion = TLion({"b": alone["b"]}, learning_rate=0.01)
    for seed in range(1, 6):
        optimizer.Step(gradients := arrays(seed))
        muon.Step({"w": gradients["w"]})
        lion.Step({"b": gradients["b"]})
    for name, w in alone.items():
        assert_allclose(weights[name], w, rtol=1e-12)


def test_options_reach_the_rule_within_at_once_or_not_at_all():
    optimizer = SAM(Lookahead(TAdam))(arrays(), beta1=0.5, sync_every=2, radius=0.1)
    adam = optimizer.optimizers["*"].optimizers["*"]
    optimizer.beta2 = 0.6
    assert (adam.beta1, adam.beta2) == (0.5, 0.6)
    with pytest.raises(ValueError, match="beta1"):
        optimizer.beta1 = 2
    with pytest.raises(ValueError, match="would vanish"):
        optimizer.epsilon = 1e-320
    assert (optimizer.beta1, adam.beta1, optimizer.epsilon) == (0.5, 0.5, 1e-7)
    assert Lookahead(TAdam).like("torch", arrays(), sync_every=3).epsilon == 1e-8


def test_state_from_around_another_rule_is_refused():
    optimizer = Lookahead(TAdamW)(arrays())
    run(optimizer, 2)
    before, saved = everything(optimizer), Lookahead(TAdam)(arrays()).state_dict()
    with pytest.raises(ValueError, match=r"from Lookahead\(TAdam\), not from Lookahead\(TAdamW\)"):
        optimizer.load_state_dict(saved)
    with pytest.raises(ValueError, match="from TAdam, not from TAdamW"):
        optimizer.load_state_dict(saved | {"optimizer": "Lookahead(TAdamW)"})
    assert_equal(everything(optimizer), before)


class TRound(TSGD):
    radius: float = 1.0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SAM(TRound), "both use the name 'radius'"),
        (lambda: Lookahead(Lookahead(TAdam)), "both use the name"),
        (lambda: Lookahead(TAdam(arrays())), "takes an optimizer class"),
        (lambda: Lookahead(SAM), "takes an optimizer class"),
        (lambda: Lookahead(TAdam, sync_every=2), "second call"),
        (lambda: Accumulated(SAM(TAdam))(arrays()), "Put Accumulated inside"),
        (lambda: Cautious(TLamb)(arrays(), cautious_decay=True), "within TLamb"),
        (lambda: Averaged(TAdam)(arrays(), averaging="uniform", average_decay=0.5), "no effect"),
        (lambda: ByName(TAdam), "patterns and classes"),
        (lambda: ByName({"x*": TSGD, "*": TAdam})(arrays()), r"unknown parameter 'x\*'"),
        (lambda: ByName({"w": TSGD})(arrays()), "no pattern matches 'b'"),
        (lambda: ByName({"*": TSGD, "w": TAdam})(arrays()), "put it first"),
        (lambda: ByName({"w": partial(TSGD, clip_norm=1), "*": TAdam}), "clip_norm applies to all"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def test_the_loss_reaches_the_rule_within():
    seen = []

    class TListens(TSGD):
        def before_step(self, parameters):
            seen.append(self.loss)

    optimizer = Lookahead(Accumulated(TListens))(arrays(), accumulate=2)
    for loss in 1.0, 3.0, 5.0, 9.0:
        optimizer.Step(bowl(optimizer)()[1], loss=loss)
    assert seen == [2, 7]
