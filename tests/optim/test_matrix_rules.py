"""What the recorded runs of other libraries do not show about the rules that mix elements."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from voptim.nets import DeepNet
from voptim.optim import (
    TKLSOAP,
    TSOAP,
    Parameter,
    TAdafactor,
    TMuon,
    TNorMuon,
    TScion,
    TShampoo,
    thread_limit,
)
from voptim.optim.core.newton_schulz import QUINTICS, orthogonalise

from .runs import all_arrays, arrays, everything, filled, run

RULES = [TAdafactor, TKLSOAP, TMuon, TNorMuon, TScion, TShampoo, TSOAP]


def first_step(make, shape):
    w = np.zeros(shape)
    make({"w": w}).Step(arrays(shapes={"w": shape}))
    return w


@pytest.mark.parametrize("library", ["torch", "optax"])
@pytest.mark.parametrize(("inputs", "outputs", "scale"), [(12, 1, 1), (1, 9, 3)])
def test_muon_scales_a_nets_layer_by_its_outputs_over_its_inputs(library, inputs, outputs, scale):
    net = DeepNet([inputs, outputs], loss="mse", seed=0)
    optimizer = TMuon.like(library, net, learning_rate=1, weight_decay=0, iterations=1)
    (w,) = (each for each in net.parameters.values() if each.ndim == 2)
    before = w.copy()
    optimizer.Step(filled(optimizer, 1))
    assert_allclose(np.linalg.norm(w - before), scale * (3.4445 - 4.7750 + 2.0315), rtol=1e-4)


@pytest.mark.parametrize(("shape", "axis"), [((64, 32, 3, 3), 0), ((3, 3, 32, 64), -1)])
def test_muon_orthogonalises_a_bare_kernel_in_either_layout(shape, axis):
    step = first_step(lambda w: TMuon(w, learning_rate=1, scaling="original"), shape)
    values = np.linalg.svdvals(np.moveaxis(step, axis, 0).reshape(64, -1))
    assert 0.65 < values.min() < values.max() < 1.25


def test_the_outputs_may_lie_between_other_axes():
    """As in torch's transposed convolutions."""
    middle = arrays(shapes={"w": (3, 5, 2)})["w"]
    first, g = middle.transpose(1, 0, 2).copy(), middle.copy()
    TNorMuon([Parameter("w", middle, output_axis=1)]).Step({"w": g})
    TNorMuon([Parameter("w", first, output_axis=0)]).Step({"w": g.transpose(1, 0, 2)})
    assert_allclose(middle.transpose(1, 0, 2), first, rtol=1e-12)


def test_an_override_wins_over_the_decay_of_muons_adam():
    weights = {"w": np.ones((1, 1)), "a": np.ones(1), "b": np.ones(1)}
    options = {"learning_rate": 1, "weight_decay": 0.3, "overrides": {"b": {"weight_decay": 0.5}}}
    optimizer = TMuon.like("keras", weights, **options)
    optimizer.Step(filled(optimizer, 0))
    assert_allclose([w.item() for w in weights.values()], [0.7, 0.996, 0.5])


@pytest.mark.parametrize("role", ["embedding", "gain"])
@pytest.mark.parametrize("rule", [TKLSOAP, TMuon, TNorMuon, TShampoo, TSOAP])
def test_only_weights_are_treated_as_matrices(rule, role):
    table, row = arrays()["w"], arrays()["w"].ravel()
    run(rule([Parameter("w", table, role)], weight_decay=0), 3)
    run(rule({"w": row}, weight_decay=0), 3)
    assert_allclose(table.ravel(), row, rtol=1e-12)


def test_scion_moves_each_row_of_an_embedding_by_the_rate():
    table = np.zeros((3, 2))
    optimizer = TScion([Parameter("e", table, "embedding")], learning_rate=1)
    optimizer.Step({"e": [[1, 7], [0, 0], [-100, 100]]})
    assert_allclose(table, [[-0.2, -1.4], [0, 0], [1, -1]], rtol=1e-6)


@pytest.mark.parametrize("output_axis", [None, -1, 0])
def test_soap_with_merged_axes_steps_as_on_the_matrix(output_axis):
    shape = (5, 2, 3) if output_axis == 0 else (2, 3, 5)
    kernel, matrix = np.ones(shape), np.ones((5, 6) if output_axis == 0 else (6, 5))
    run(TSOAP([Parameter("w", kernel, output_axis=output_axis)], merge_axes=True), 12)
    run(TSOAP({"w": matrix}), 12)
    assert_allclose(kernel.ravel(), matrix.ravel(), rtol=1e-9)


@pytest.mark.parametrize(
    ("rule", "options"), [(TMuon, {"layout": "outputs_last"}), (TSOAP, {"merge_axes": True})]
)
def test_a_kernel_from_format_1_goes_on_with_its_leading_axes_as_rows(rule, options):
    unbroken = rule(arrays(shapes={"w": (5, 2, 3)}), **options)
    run(unbroken, 3)
    saved, weights = everything(unbroken)
    old = {
        "covariance0": "left",
        "covariance1": "right",
        "basis0": "left_basis",
        "basis1": "right_basis",
    }
    saved["state"]["w"] = {old.get(slot, slot): a for slot, a in saved["state"]["w"].items()}
    saved["options"] = {name: v for name, v in saved["options"].items() if name not in options}
    resumed = rule(weights)
    resumed.load_state_dict(saved | {"format": 1})
    assert_equal(run(resumed, 9), run(unbroken, 9))


@pytest.mark.parametrize("rule", RULES)
def test_a_thawed_array_starts_as_a_fresh_one(rule):
    late, fresh = rule(arrays(), frozen="*"), rule(arrays())
    for _ in range(7):
        late.Step({})
    late.frozen = ()
    for seed in range(1, 23):
        late.Step(arrays(seed))
        fresh.Step(arrays(seed))
    assert_equal(late.parameters, fresh.parameters)


@pytest.mark.parametrize("rule", RULES)
def test_odd_shapes_descend(rule):
    shapes = {"1": (1,), "1x1": (1, 1), "1x1x1x1": (1, 1, 1, 1), "3": (2, 1, 3), "4": (4, 3, 2, 2)}
    optimizer = rule({name: np.full(shape, 5.0) for name, shape in shapes.items()}, weight_decay=0)
    assert all(w.mean() < 5 for w in run(optimizer, 22).values())
    assert all(np.isfinite(array).all() for array in all_arrays(optimizer))


@pytest.mark.parametrize("rule", RULES)
def test_the_number_of_threads_changes_no_bit(rule):
    def trained():
        weights = arrays(dtype=np.float32, shapes={"w": (270, 130)})
        return run(rule(weights, **{"refresh_every": 2} if rule in (TSOAP, TShampoo) else {}), 3)

    with thread_limit(1):
        alone = trained()
    assert_equal(trained(), alone)


def test_adafactor_on_large_stacked_matrices_follows_the_formula():
    g = arrays(shapes={"w": (3, 203, 171)})["w"]
    w = np.ones_like(g)
    TAdafactor({"w": w}, learning_rate=1, max_rms=9).Step({"w": g})
    r, c = (np.mean(g**2, axis, keepdims=True) for axis in (2, 1))
    assert_allclose(1 - w, g / np.sqrt(r * c / r.mean(1, keepdims=True)), atol=1e-12)


def test_adafactor_clips_a_direction_whose_square_overflows():
    w = np.ones((2, 2), np.float32)
    TAdafactor({"w": w}, learning_rate=0.1).Step({"w": [[1e12, 0], [0, 1e-14]]})
    assert_allclose(w, [[1, 1], [1, 0.8]], rtol=1e-6)


@pytest.mark.parametrize("coefficients", QUINTICS)
@pytest.mark.parametrize("iterations", [1, 5, 6])
@pytest.mark.parametrize("shape", [(150, 70), (70, 150), (250, 70)])
@pytest.mark.parametrize("decades", [0, 3, 12])
def test_float32_takes_each_singular_value_through_the_quintics(
    coefficients, iterations, shape, decades
):
    u, _, vt = np.linalg.svd(arrays(shapes={"w": shape})["w"], full_matrices=False)
    x = ((u * np.logspace(0, -decades, 70)) @ vt).astype(np.float32)
    u, values, vt = np.linalg.svd(x.astype(float), full_matrices=False)
    values /= np.linalg.norm(values)
    for a, b, c in (QUINTICS[coefficients] * iterations)[:iterations]:
        values = a * values + b * values**3 + c * values**5
    error = orthogonalise(x, iterations, coefficients, 0.0) - (u * values) @ vt
    assert np.linalg.norm(error, 2) < 1e-3


def test_threads_orthogonalise_matrices_of_one_shape_at_once():
    def step(seed):
        return run(TMuon(arrays(seed, shapes={"w": (60, 50)})), 40)

    with ThreadPoolExecutor(3) as pool:
        assert_equal(list(pool.map(step, range(3))), list(map(step, range(3))))


def test_kl_soaps_bases_stay_orthogonal_through_many_turns():
    optimizer = TKLSOAP(arrays(dtype=np.float32, shapes={"w": (9, 7)}), refresh_every=1)
    run(optimizer, 1000)
    basis = optimizer.state["w"].basis0
    assert_allclose(basis.T @ basis, np.eye(9), atol=1e-4)
