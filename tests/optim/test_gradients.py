"""Extreme and bad gradients, and clipping."""

import numpy as np
import pytest
from custom_optimizer import TSignum
from numpy.testing import assert_allclose, assert_equal

from voptim.optim import TSGD

from .runs import all_arrays, arrays, bowl_with, everything, filled, run, step

BOTH_DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def subnormals(optimizer):
    return sum(
        np.count_nonzero((a != 0) & (np.abs(a) < np.finfo(a.dtype).tiny))
        for a in all_arrays(optimizer)
        if a.dtype.kind == "f"
    )


@BOTH_DTYPES
def test_zero_gradients_leave_the_weights_alone(cls, dtype):
    optimizer = cls(arrays(dtype=dtype), weight_decay=0)
    for _ in range(12):
        step(optimizer, filled(optimizer, 0))
    assert_equal(optimizer.parameters, arrays(dtype=dtype))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("dtype", "largest"), [(np.float32, 9e14), (np.float64, 9e149)])
def test_the_largest_and_smallest_gradients_keep_everything_finite(cls, dtype, largest):
    tiny = np.finfo(dtype).tiny
    for scales in [largest, -largest, 0], [tiny, tiny / 8, 1 / largest], [tiny, largest, 1]:
        for share_in_use in 1, 0.3:  # Idle rows and columns, as dead units leave them.
            optimizer = cls(arrays(dtype=dtype))
            pattern = {n: np.sign(a) * (abs(a) < 2 * share_in_use) for n, a in arrays(1).items()}
            pattern["w"][0] = pattern["w"][:, 0] = share_in_use == 1
            for scale in np.repeat(scales, 8):
                step(optimizer, {name: scale * signs for name, signs in pattern.items()})
            assert all(np.isfinite(array).all() for array in all_arrays(optimizer))


@pytest.mark.parametrize(("dtype", "value"), [(np.float32, 1e21), (np.float64, -1e200)])
def test_a_gradient_too_large_to_square_is_refused(cls, dtype, value):
    optimizer = cls(arrays(dtype=dtype))
    before = everything(optimizer)
    with pytest.raises(FloatingPointError, match=r"'b'.*too large"):
        optimizer.Step(filled(optimizer, 1) | {"b": np.full(4, value, dtype)})
    assert_equal(everything(optimizer), before)


@pytest.mark.parametrize("options", [{}, {"clip_value": 1.0}, {"clip_norm": 1.0, "l2": 0.1}])
def test_a_gradient_that_is_not_finite_changes_nothing(cls, options):
    optimizer = cls(arrays(dtype=np.float32, shapes={"w": (5, 4), "b": (1003,)}), **options)
    run(optimizer, 2)
    before = everything(optimizer)
    for bad in np.nan, np.inf, -np.inf:
        for position in 0, 501, 1002:
            gradients = filled(optimizer, 1)
            gradients["b"][position] = bad
            with pytest.raises(FloatingPointError, match="'b' is not finite"):
                optimizer.Step(gradients)
    assert_equal(everything(optimizer), before)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"w": np.ones(4)}, ValueError, r"'w' has shape \(4,\), not \(5, 4\)"),
        ({"b": np.ones((4, 1))}, ValueError, "'b' has shape"),
        ({"b": 1.0}, ValueError, "'b' has shape"),
        ({"b": None}, ValueError, "no gradient for 'b'"),
        ({"c": np.ones(4)}, ValueError, "unknown parameter 'c'"),
        ({"b": np.ones(4, complex)}, TypeError, "'b' is complex"),
    ],
)
def test_a_gradient_of_the_wrong_form_changes_nothing(cls, changes, error, message):
    optimizer = cls(arrays())
    run(optimizer, 2)
    before = everything(optimizer)
    with pytest.raises(error, match=message):
        optimizer.Step(filled(optimizer, 1) | changes)
    assert_equal(everything(optimizer), before)


def test_a_reused_gradient_buffer_is_read_afresh():
    optimizer = TSGD({"w": np.zeros((2, 3))}, learning_rate=1)
    gradient = np.ones((2, 3))
    optimizer.Step({"w": gradient})
    gradient *= 2
    optimizer.Step({"w": gradient})
    assert_equal(optimizer.parameters["w"], -3)


def test_a_misspelt_name_is_refused_beside_a_frozen_array():
    optimizer = TSGD(arrays(), frozen="b")
    with pytest.raises(ValueError, match="unknown parameter 'bb'"):
        optimizer.Step({"w": np.ones((5, 4)), "bb": np.ones(4)})


@pytest.mark.parametrize("gradients", [None, [np.ones(4)], np.ones(4)])
def test_gradients_must_come_by_name(gradients):
    with pytest.raises(TypeError, match="by name"):
        TSGD(arrays()).Step(gradients)


def test_the_callers_gradients_are_never_changed(cls):
    optimizer = cls(arrays(), clip_value=1.0, clip_norm=1.0, l2=0.1, weight_decay=0.1)
    gradients = arrays(1)
    for _ in range(3):
        step(optimizer, gradients)
    assert_equal(gradients, arrays(1))


def test_a_gradient_that_is_a_parameter_is_read_before_anything_moves():
    a, b = np.array([1.0]), np.array([2.0])
    TSGD({"a": a, "b": b}, learning_rate=1).Step({"a": b, "b": a})
    assert (a[0], b[0]) == (-1, 1)


@pytest.mark.parametrize(
    ("dtype", "unit", "limit"),
    [
        (np.float32, 1e19, 1),
        (np.float32, 8e37, 1),
        (np.float32, 8e37, 1e-9),
        (np.float32, 1e-25, 1e-26),
        (np.float64, 1e300, 1),
        (np.float64, 4e307, 1),
        (np.float64, 1, 1),
    ],
)
def test_clipping_takes_the_norm_of_all_arrays_without_overflow(dtype, unit, limit):
    a, b = np.zeros(1, dtype), np.zeros(1, dtype)
    optimizer = TSGD({"a": a, "b": b}, learning_rate=1, clip_norm=limit)
    optimizer.Step({"a": [3 * unit], "b": [4 * unit]})
    assert_allclose([a[0], b[0]], [-0.6 * limit, -0.8 * limit], rtol=1e-6)


def test_a_gradient_within_the_norm_is_not_scaled():
    w = np.zeros(2)
    TSGD({"w": w}, learning_rate=1, clip_norm=6).Step({"w": [3.0, 4.0]})
    assert_equal(w, [-3, -4])


def test_values_are_clipped_then_the_norm_and_then_l2_is_added():
    w = np.array([[10.0, 20.0]])
    TSGD({"w": w}, learning_rate=1, clip_value=4, clip_norm=1, l2=0.1).Step({"w": [[3.0, -50.0]]})
    assert_allclose(w, [[10 - 0.6 - 1, 20 + 0.8 - 2]])


def test_every_rule_sees_the_clipped_gradient_with_l2(cls):
    ours, by_hand = (
        cls(arrays(), clip_value=0.5, l2=0.25, decay_biases=True),
        cls(arrays(), decay_biases=True),
    )
    for seed in range(1, 5):
        plain = bowl_with(ours, arrays(seed))
        plain.hessian_times = dict  # A bowl's Hessian is the identity.
        ours.Step(closure=plain)
        by_hand.Step(closure=clipped_with_l2(bowl_with(by_hand, arrays(seed)), by_hand.parameters))
    for name, w in ours.parameters.items():  # The two losses are added up in different orders.
        assert_allclose(w, by_hand.parameters[name], rtol=1e-12 if ours.uses_loss else 0)


def clipped_with_l2(plain, weights):
    def closure():
        loss, gradients = plain()
        loss += 0.125 * sum(np.sum(w * w) for w in weights.values())
        return loss, {n: np.clip(g, -0.5, 0.5) + 0.25 * weights[n] for n, g in gradients.items()}

    closure.hessian_times = lambda vectors: {name: 1.25 * v for name, v in vectors.items()}
    return closure


def test_fading_state_never_turns_subnormal(cls):
    optimizer = cls(arrays(dtype=np.float32))
    step(optimizer, filled(optimizer, 1))
    zeros = filled(optimizer, 0)

    def flat():
        return 0.0, zeros

    for _ in range(30):
        for _ in range(100):
            optimizer.Step(zeros, loss=0.0, closure=flat)
        assert subnormals(optimizer) == 0
    assert all(np.isfinite(array).all() for array in all_arrays(optimizer))


def test_subnormals_are_swept_from_a_plain_numpy_rule():
    optimizer = TSignum(arrays(dtype=np.float32))
    optimizer.Step(filled(optimizer, 1))
    counts = []
    for _ in range(3000):
        optimizer.Step(filled(optimizer, 0))
        counts.append(subnormals(optimizer))
    assert any(counts[:1100])
    assert not any(counts[1100:])
