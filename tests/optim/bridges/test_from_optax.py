import copy
import functools

import numpy as np
import pytest
from cosh_bowl import steps

from voptim.nets.files import read_archive, write_archive
from voptim.optim import from_optax

optax, jax = pytest.importorskip("optax"), pytest.importorskip("jax")


def start(dtype=np.float64):
    return {
        "b": np.array([0.5, -0.7], dtype),
        "w": np.linspace(-1, 1, 6, dtype=dtype).reshape(3, 2),
    }


def loss(params):
    return sum(jax.numpy.cosh(leaf).sum() for leaf in params.values())


@pytest.mark.parametrize(
    ("factory", "dtype"),
    [
        (functools.partial(optax.adamw, learning_rate=0.1), np.float32),
        (functools.partial(optax.optimistic_gradient_descent, learning_rate=0.1), np.float64),
        (optax.polyak_sgd, np.float64),
        (functools.partial(optax.lbfgs, memory_size=2), np.float64),
        (functools.partial(optax.contrib.sophia, learning_rate=0.01, gamma=10.0), np.float64),
    ],
)
def test_it_takes_their_steps(factory, dtype):
    @jax.jit
    def step(params, state):
        value, grads = jax.value_and_grad(loss)(params)
        extras = {"value": value, "grad": grads, "value_fn": loss, "obj_fn": loss}
        extras = {k: v for k, v in extras.items() if k != "obj_fn" or "sophia" in repr(factory)}
        updates, state = factory().update(grads, state, params, **extras)
        return optax.apply_updates(params, updates), state

    with jax.enable_x64(dtype is np.float64):
        params = jax.tree.map(jax.numpy.array, start(dtype))
        state = jax.tree.map(lambda x: x.astype(x.dtype), factory().init(params))
        for _ in range(3):
            params, state = step(params, state)
    expected = np.concatenate([np.ravel(each) for each in params.values()])
    ends = steps(from_optax(factory)(start(dtype)), 3)
    np.testing.assert_allclose(ends, expected, atol=1e-6 if dtype is np.float32 else 1e-8)


def test_a_frozen_array_keeps_its_state_and_a_late_one_starts_afresh():
    optimizer = from_optax(optax.adam)(arrays := start(), learning_rate=0.1, frozen="b")
    steps(optimizer, 20)
    optimizer.frozen, before = "w", arrays["w"].copy()
    steps(optimizer, 1)
    np.testing.assert_allclose(arrays["b"], [0.4, -0.6])
    assert (arrays["w"] == before).all()

    steps(optimizer := from_optax(optax.adam)(start()), 2)
    optimizer.frozen, before = "w", optimizer.state_dict()["theirs"][0]["leaves"]["w"]
    steps(optimizer, 2)
    np.testing.assert_equal(optimizer.state_dict()["theirs"][0]["leaves"]["w"], before)


@pytest.mark.parametrize("factory", [optax.adam, functools.partial(optax.noisy_sgd, key=0)])
def test_it_resumes_from_an_archive_and_from_a_copy(factory, tmp_path):
    steps(optimizer := from_optax(factory)(start()), 3)
    write_archive(tmp_path / "state.npz", optimizer.state_dict())
    resumed = from_optax(factory)(copy.deepcopy(optimizer.parameters))
    resumed.load_state_dict(read_archive(tmp_path / "state.npz"))
    others = resumed, copy.deepcopy(optimizer)
    end = steps(optimizer, 3)
    assert all((steps(other, 3) == end).all() for other in others)


def within_a_chain(learning_rate=1.0):
    averaged = optax.contrib.schedule_free_sgd(learning_rate)
    both = optax.partition({"w": averaged, "b": optax.sgd(learning_rate)}, {"w": "w", "b": "b"})
    return optax.chain(optax.clip(5), both)


@pytest.mark.parametrize(
    ("factory", "b"), [(optax.contrib.schedule_free_sgd, -1.5), (within_a_chain, -2)]
)
def test_schedule_free_is_evaluated_at_its_average(factory, b):
    optimizer = from_optax(factory)(arrays := {"w": np.zeros(1), "b": np.zeros(1)})
    for _ in range(2):
        optimizer.Step({"w": [1.0], "b": [1.0]})
    optimizer.use_evaluation_weights()
    assert [each.item() for each in arrays.values()] == pytest.approx([-1.5, b])


def test_refusals_name_their_cause():
    with pytest.raises(TypeError, match=r"as in from_optax\(optax.lion\)"):
        from_optax(optax.adam(0.1))
    with pytest.raises(TypeError, match=r"makes no optax\.GradientTransformation"):
        from_optax(lambda learning_rate: None)(start())
