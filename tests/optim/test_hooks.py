"""What the base class promises to a subclass."""

import numpy as np
import pytest
from custom_optimizer import TSignum
from numpy.testing import assert_allclose, assert_equal

from voptim import optim
from voptim.optim import TAdam, TAdamW, TScheduleFreeAdamW, VOptimizer

from .runs import all_arrays, arrays, filled, run


def test_every_built_in_is_exported(cls):
    assert getattr(optim, cls.__name__) is cls


def test_signum_as_printed():
    w = np.zeros(2)
    optimizer = TSignum({"w": w}, learning_rate=0.25, momentum=0.5)
    optimizer.Step({"w": [4.0, -4.0]})
    optimizer.Step({"w": [-1.0, 3.0]})
    assert_equal(optimizer.state["w"].velocity, [1, 1])
    assert_equal(w, [-0.5, 0])


def test_the_optimizer_keeps_the_clock():
    w = np.zeros(1)
    optimizer = TAdam({"w": w}, learning_rate=0.1)
    for _ in range(3):
        optimizer.Step({"w": [1.0]})
    assert_allclose(w, -0.3, rtol=1e-5)
    assert optimizer.global_step == 3
    assert type(optimizer.global_step) is int


def test_both_hooks_are_abstract():
    class THalf(VOptimizer):
        UpdateWeights = TSignum.UpdateWeights

    with pytest.raises(TypeError, match="UpdateBiases"):
        THalf(arrays())


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"Step": lambda self: None}, "overrides Step"),
        ({"slots": "velocity"}, "must be a tuple"),
        ({"__annotations__": {"rate": float}}, "cannot have an option 'rate'"),
    ],
)
def test_a_wrong_class_is_refused_where_it_is_defined(body, message):
    with pytest.raises(TypeError, match=message):
        type("TWrong", (TSignum,), body)


@pytest.mark.parametrize(("hook", "name"), [("UpdateWeights", "w"), ("UpdateBiases", "b")])
def test_an_override_replaces_its_hook_alone(cls, hook, name):
    seen = []

    def override(self, values, gradients, state):
        seen.append((self.parameter.name, self.global_step, self.rate, gradients.flags.writeable))

    options = {"learning_rate": 0.5, "weight_decay": 0, "schedule": lambda step: 0.5**step}
    weights = run(type("TMine", (cls,), {hook: override})(arrays(), **options), 2)
    assert seen == [(name, 1, 0.5, False), (name, 2, 0.25, False)]
    assert {n for n, w in weights.items() if np.array_equal(w, arrays()[n])} == {name}


def test_an_override_that_calls_its_parent_changes_nothing(cls):
    class TMine(cls):
        def UpdateWeights(self, weights, gradients, state):
            super().UpdateWeights(weights, gradients, state)

    mine, parent = (run(each(arrays(), weight_decay=0.1), 5) for each in (TMine, cls))
    assert_allclose(mine["w"], parent["w"], rtol=1e-12)


def test_adamw_still_decays_under_an_override():
    class TMine(TAdamW):
        def UpdateWeights(self, weights, gradients, state):
            pass

    w = np.ones((1, 1))
    TMine({"w": w}, learning_rate=0.5, weight_decay=0.5).Step({"w": [[1.0]]})
    assert w == 0.75


def test_no_state_is_shared_between_arrays_or_optimizers(cls):
    shapes = {"a": (3, 3), "b": (3, 3)}
    first, second = cls(arrays(shapes=shapes)), cls(arrays(shapes=shapes))
    run(first, 2)
    every = all_arrays(first) + all_arrays(second)
    assert not any(np.shares_memory(a, b) for i, a in enumerate(every) for b in every[:i])


def test_rebinding_a_slot_stores_a_checked_copy():
    state = TSignum(arrays(dtype=np.float32)).state["b"]
    state.velocity = given = np.ones(4)
    given[0] = 5
    assert_equal(state.velocity, np.ones(4, np.float32), strict=True)
    with pytest.raises(ValueError, match="shape"):
        state.velocity = np.ones(3)
    with pytest.raises(AttributeError, match="Did you mean 'velocity'"):
        state.velocty = np.ones(4)


def test_a_zero_rate_moves_nothing(cls):
    assert_equal(run(cls(arrays(), learning_rate=0), 12), arrays())
    assert_equal(run(cls(arrays(), schedule=lambda _: 0), 12), arrays())


def test_weights_set_after_construction_are_the_start(cls):
    optimizer = cls(arrays(5))
    for name, w in arrays().items():
        optimizer.parameters[name][...] = w
    assert_equal(run(optimizer, 5), run(cls(arrays()), 5))


def test_a_look_at_the_evaluation_weights_does_not_disturb_training(cls):
    optimizer = cls(arrays())
    run(optimizer, 5)
    optimizer.use_evaluation_weights()
    optimizer.use_evaluation_weights()
    optimizer.use_training_weights()
    assert_equal(run(optimizer, 5), run(cls(arrays()), 10))


def test_a_step_on_the_evaluation_weights_is_refused():
    optimizer = TScheduleFreeAdamW(arrays())
    optimizer.use_evaluation_weights()
    with pytest.raises(RuntimeError, match="use_training_weights"):
        optimizer.Step(filled(optimizer, 1))
