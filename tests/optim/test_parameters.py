"""The arrays that an optimizer takes, and their own settings."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from voptim.optim import TSGD, TAdam, fused

from .runs import all_arrays, arrays, bowl_with, differ, everything, filled, run, step


@pytest.mark.parametrize("dtype", [np.float16, np.int64, np.complex128])
def test_other_dtypes_are_refused(cls, dtype):
    with pytest.raises(TypeError, match=r"'w' is .*float32 or float64"):
        cls({"w": np.ones(3, dtype)})


@pytest.mark.parametrize("given", [{}, [np.ones(2)], np.ones(2), {"w": [1.0]}, {0: np.ones(2)}])
def test_anything_but_named_arrays_is_refused(given):
    with pytest.raises(TypeError):
        TSGD(given)


def test_a_read_only_array_is_refused_at_the_start_and_later(cls):
    weights = arrays()
    optimizer = cls(weights)
    before = everything(optimizer)
    weights["b"].flags.writeable = False
    with pytest.raises(ValueError, match="'b' is read-only"):
        cls(weights)
    with pytest.raises(ValueError, match="'b' is read-only"):
        optimizer.Step(filled(optimizer, 1))
    assert_equal(everything(optimizer), before)


def test_a_read_only_array_is_not_blamed_on_a_hook_that_has_never_run():
    class TNew(TSGD):
        @fused
        def UpdateBiases(self, biases, gradients, state):
            biases -= gradients

    optimizer = TNew(weights := arrays())
    weights["b"].flags.writeable = False
    with pytest.raises(ValueError, match="'b' is read-only"):
        optimizer.Step(filled(optimizer, 1))


@pytest.mark.parametrize("alias", [lambda w: w, lambda w: w.T, lambda w: w[1]])
def test_an_array_listed_twice_is_refused(cls, alias):
    w = np.ones((2, 3))
    with pytest.raises(ValueError, match="'a' and 'b' share memory"):
        cls({"a": w, "b": alias(w)})


def test_interleaved_views_are_not_an_overlap():
    flat = np.zeros(4)
    TSGD({"a": flat[::2], "b": flat[1::2]}, learning_rate=1).Step({"a": [1, 3], "b": [2, 4]})
    assert_equal(flat, [-1, -2, -3, -4])


@pytest.mark.parametrize(
    ("shape", "view"),
    [((4, 5), np.transpose), ((5, 8), lambda a: a[:, ::2]), ((5, 4), lambda a: a[::-1])],
    ids=["transposed", "strided", "reversed"],
)
def test_a_view_updates_the_array_behind_it(cls, shape, view):
    behind, expected = np.zeros(shape), np.zeros(shape)
    view(behind)[...] = arrays()["w"]
    run(cls(arrays() | {"w": view(behind)}, weight_decay=0.1), 12)
    view(expected)[...] = run(cls(arrays(), weight_decay=0.1), 12)["w"]
    assert_allclose(behind, expected, rtol=1e-9)


def read_only(array):
    return np.broadcast_to(array, array.shape)


@pytest.mark.parametrize("form", [read_only, np.asfortranarray, np.float64, np.ndarray.tolist])
def test_the_form_of_a_gradient_does_not_matter(cls, form):
    plain, other = cls(arrays(dtype=np.float32)), cls(arrays(dtype=np.float32))
    for seed in range(1, 4):
        step(plain, gradients := arrays(seed, np.float32))
        step(other, {name: form(g) for name, g in gradients.items()})
    for name, w in other.parameters.items():
        assert w.dtype == np.float32
        assert_allclose(w, plain.parameters[name], rtol=1e-5)


@pytest.mark.filterwarnings("error")
def test_scalars_and_empty_arrays_work(cls):
    shapes = {"scalar": (), "none": (0,), "no rows": (0, 3), "no columns": (3, 0), "one": (1, 1)}
    start = {name: np.full(shape, 5.0) for name, shape in shapes.items()}
    weights = run(optimizer := cls(start, weight_decay=0), 12)
    assert weights["scalar"] < 5
    assert weights["one"] < 5
    assert all(np.isfinite(array).all() for array in all_arrays(optimizer))


def test_the_two_decays_differ():
    for option, expected in {"l2": 0.9, "weight_decay": 0.99}.items():
        w, b = np.ones((1, 1)), np.ones(1)
        TAdam({"w": w, "b": b}, learning_rate=0.1, **{option: 0.1}).Step({"w": [[0]], "b": [0]})
        assert_allclose(w, expected, rtol=1e-5)
        assert b == 1


@pytest.mark.parametrize("option", ["l2", "weight_decay"])
@pytest.mark.parametrize("decay_biases", [False, True])
def test_decay_shrinks_the_weights_and_spares_the_biases_unless_asked(cls, option, decay_biases):
    optimizer = cls(arrays(), **{"weight_decay": 0, option: 0.1}, decay_biases=decay_biases)
    for _ in range(3):
        step(optimizer, filled(optimizer, 0))
    change = {
        n: np.linalg.norm(w) - np.linalg.norm(arrays()[n]) for n, w in optimizer.parameters.items()
    }
    assert change["w"] < 0
    assert change["b"] < 0 if decay_biases else change["b"] == 0


def test_overrides_match_patterns_and_later_ones_win():
    weights = {name: np.ones((1, 1)) for name in ("a.w", "a.v", "b[0]", "c")}
    overrides = {
        "a.*": {"rate_scale": 2, "weight_decay": 1},
        "a.v": {"weight_decay": 0},
        "b[0]": {"l2": 3},
    }
    optimizer = TSGD(weights, learning_rate=0.1, overrides=overrides)
    optimizer.Step(filled(optimizer, 1))
    assert_allclose([w.item() for w in weights.values()], [0.8 - 0.2, 0.8, 1 - 0.4, 0.9])


def test_a_rate_scale_on_every_array_is_a_schedule(cls):
    scaled = run(cls(arrays(), overrides={"*": {"rate_scale": 0.5}}, weight_decay=0.1), 8)
    scheduled = run(cls(arrays(), schedule=lambda _: 0.5, weight_decay=0.1), 8)
    assert_equal(scaled, scheduled)
    assert differ(scaled, run(cls(arrays(), weight_decay=0.1), 8))


def test_a_frozen_array_keeps_its_values_and_state_until_thawed(cls):
    optimizer = cls(arrays(), frozen="w", weight_decay=0.1, l2=0.1, clip_norm=1.0)
    alone = cls({"b": arrays()["b"]}, clip_norm=1.0)
    state = optimizer.state_dict()["state"]["w"]
    only_b = {"b": np.ones(4)}
    for extra in {}, {"w": np.full((5, 4), np.nan)}, {}:
        for each, gradients in (optimizer, only_b | extra), (alone, only_b):
            each.Step(gradients, loss=2.0, closure=bowl_with(each, only_b))
    assert_equal(optimizer.parameters, {"w": arrays()["w"], "b": alone.parameters["b"]})
    assert_equal(optimizer.state_dict()["state"]["w"], state)
    optimizer.frozen = ()
    assert (run(optimizer, 12)["w"] != arrays()["w"]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frozen": "x*"}, r"unknown parameter 'x\*'"),
        ({"frozen": [3]}, "frozen"),
        ({"frozen": 3}, "frozen"),
        ({"overrides": {"x": {"l2": 1}}}, "unknown parameter 'x'"),
        ({"overrides": {"w": {"rate": 1}}}, "unknown override 'rate'"),
        ({"overrides": {"w": {"l2": -1}}}, "l2 of 'w' must be at least 0"),
        ({"overrides": {"w": 0.5}}, "overrides"),
        ({"overrides": ["w"]}, "overrides"),
    ],
)
def test_wrong_settings_are_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        TSGD(arrays(), **options)
