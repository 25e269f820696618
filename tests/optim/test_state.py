"""Saving, restoring and copying."""

import copy
import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_equal

from voptim.optim import TAdam, TAdamW, TScheduleFreeAdamW, builtin_optimizers, schedules

from .runs import arrays, everything, run

SCHEDULES = st.recursive(
    st.builds(schedules.Cosine, st.integers(1, 30), st.floats(0, 1))
    | st.builds(schedules.MultiStep, st.lists(st.integers(0, 20), max_size=3))
    | st.builds(schedules.ReduceOnPlateau, st.integers(0, 2)),
    lambda parts: (
        st.builds(schedules.WarmUp, st.integers(0, 5), parts)
        | st.builds(schedules.Chain, parts, st.integers(1, 9), parts)
        | st.builds(schedules.Product, parts, parts)
    ),
    max_leaves=3,
)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "learning_rate": st.floats(1e-4, 0.1),
        "schedule": SCHEDULES,
        "l2": st.floats(0, 1),
        "weight_decay": st.floats(0, 1),
        "decay_biases": st.booleans(),
        "clip_norm": st.floats(0.1, 10),
        "overrides": st.just({"*": {"rate_scale": 2.0}, "b": {"rate_scale": 0.5}}),
        "frozen": st.sampled_from(["w", ["b"], ("w",)]),
    },
)


def run_with_losses(optimizer, steps):
    for _ in range(steps):
        run(optimizer, 1)
        schedules.tell(optimizer.schedule, optimizer.global_step, 1.0)


@pytest.mark.parametrize("name", builtin_optimizers())
@settings(max_examples=12)
@given(
    options=OPTIONS,
    before=st.integers(0, 12),
    after=st.integers(1, 12),
    dtype=st.sampled_from([np.float32, np.float64]),
    evaluating=st.booleans(),
)
def test_a_restored_run_is_identical(name, options, before, after, dtype, evaluating):
    cls = builtin_optimizers()[name]
    unbroken = cls(arrays(dtype=dtype), **options)
    run_with_losses(unbroken, before)
    if evaluating:
        unbroken.use_evaluation_weights()
    saved, weights = everything(unbroken)
    saved["options"] = json.loads(json.dumps(saved["options"], allow_nan=False))
    restored = cls(dict(reversed(weights.items())))  # Other options, and another order.
    restored.load_state_dict(saved)
    assert_equal(restored.state_dict(), unbroken.state_dict())
    for optimizer in unbroken, restored:
        optimizer.use_training_weights()
        run_with_losses(optimizer, after)
    assert_equal(everything(restored), everything(unbroken))


def test_a_snapshot_can_be_restored_twice_and_the_live_weights_move(cls):
    weights = arrays()
    optimizer = cls(weights)
    run(optimizer, 3)
    saved, values = everything(optimizer)
    for _ in range(2):
        run(optimizer, 4)
        assert_equal(weights, run(cls(arrays()), 7))
        optimizer.load_state_dict(saved)
        for name, w in weights.items():
            w[...] = values[name]


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda o: pickle.loads(pickle.dumps(o))]
)
def test_each_copy_moves_alone(cls, clone):
    original = cls(arrays(), clip_norm=1.0)
    run(original, 3)
    before, other = everything(original), clone(original)
    run(other, 9)
    assert_equal(everything(original), before)
    run(original, 9)
    assert_equal(everything(other), everything(original))


def damaged(saved):
    """Copies of a state_dict with one fault each, and what the refusal must name."""
    yield saved | {"format": 99}, "format"
    yield saved | {"optimizer": "TOther"}, "TOther"
    yield saved | {"global_step": -1}, "global_step"
    yield saved | {"global_step": None}, "global_step"
    yield saved | {"options": saved["options"] | {"l2": -1}}, "l2"
    yield saved | {"options": saved["options"] | {"surplus": 1}}, "surplus"
    yield saved | {"state": saved["state"] | {"b": {"surplus": np.ones(4)}}}, "b's slot"
    yield saved | {"shared": saved["shared"] | {"surplus": np.ones(1)}}, "surplus"
    yield saved | {"training_weights": {"w": np.ones(4)}}, "'w'"
    for key in saved.keys() - {"format", "optimizer"}:
        yield {name: value for name, value in saved.items() if name != key}, key
        yield saved | {key: None}, "saved|global_step"


def test_a_mismatch_is_refused_and_changes_nothing(cls):
    source, target = cls(arrays(), l2=0.5), cls(arrays(1))
    run(source, 5)
    run(target, 2)
    before = everything(target)
    others = [arrays(dtype=np.float32), arrays(shapes={"w": (4, 5), "b": (4,)}), {"b": np.ones(4)}]
    faults = [*damaged(source.state_dict()), *((cls(a).state_dict(), "'w'") for a in others)]
    for saved, message in faults:
        with pytest.raises(ValueError, match=message):
            target.load_state_dict(saved)
        assert_equal(everything(target), before)


def test_a_subclass_does_not_take_its_parents_state():
    with pytest.raises(ValueError, match="from TAdam, not from TAdamW"):
        TAdamW(arrays()).load_state_dict(TAdam(arrays()).state_dict())


def test_restoring_brings_back_optional_slots():
    source, target = TAdam(arrays(), amsgrad=True), TAdam(arrays())
    run(source, 3)
    target.load_state_dict(source.state_dict())
    assert_equal(target.state["w"].v_max, source.state["w"].v_max)


def test_restoring_brings_back_the_last_rate():
    source, target = (
        TAdam(arrays(), learning_rate=1, schedule=schedules.StepDecay(1)),
        TAdam(arrays()),
    )
    run(source, 3)
    target.load_state_dict(source.state_dict())
    assert target.rate == 0.25


def test_a_function_must_be_given_again():
    def halved(step):
        return 0.5

    saved = TAdam(arrays(), schedule=schedules.WarmUp(2, halved)).state_dict()
    with pytest.raises(ValueError, match="your own halved: give it as an option again"):
        TAdam(arrays()).load_state_dict(saved)
    optimizer = TAdam(arrays(), schedule=schedules.WarmUp(9, halved))
    optimizer.load_state_dict(saved)
    assert optimizer.schedule(2) == 0.5


def test_freezing_between_the_two_kinds_of_weights_loses_neither():
    optimizer = TScheduleFreeAdamW(arrays())
    trained = copy.deepcopy(run(optimizer, 5))
    optimizer.use_evaluation_weights()
    optimizer.frozen = "w"
    optimizer.use_training_weights()
    assert_equal(optimizer.parameters, trained)
