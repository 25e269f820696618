import numpy as np
import pytest

from voptim import optim
from voptim.optim import SAM, TSGD, Parameter, TAdam, TMuon, as_optax

optax, jax = pytest.importorskip("optax"), pytest.importorskip("jax")
jnp = jax.numpy


def tree():
    kernel = jnp.linspace(-1, 1, 6).reshape(3, 2)
    return {"dense": {"kernel": kernel, "bias": jnp.ones(2)}, "more": [(jnp.array(0.5), None)]}


def loss(params, centre=0.3):
    return sum(jnp.cosh(leaf - centre).sum() for leaf in jax.tree.leaves(params))


def trained(transformation, steps=4, jit=jax.jit):
    def step(params, state, centre):
        value, grads = jax.value_and_grad(loss)(params, centre)
        extras = {"value": value, "value_fn": lambda p: loss(p, centre)}
        updates, state = transformation.update(grads, state, params, **extras)
        return optax.apply_updates(params, updates), state

    transformation, params, step = optax.with_extra_args_support(transformation), tree(), jit(step)
    state = jit(transformation.init)(params)
    for _ in range(steps):
        params, state = step(params, state, 0.3)
    return params, state


def assert_close(ours, theirs, tolerance=1e-5):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=tolerance), ours, theirs)


@pytest.mark.parametrize(("jit", "wide"), [(jax.jit, False), (jax.jit, True), (lambda f: f, False)])
def test_in_a_chain_with_a_schedule_it_is_optaxs_adam(jit, wide):
    with jax.enable_x64(wide):
        rate, clip = optax.cosine_decay_schedule(0.1, 5), optax.clip_by_global_norm(0.5)
        adams = as_optax(TAdam, learning_rate=rate, **TAdam.preset("optax")), optax.adam(rate)
        ends = [trained(optax.chain(clip, adam), jit=jit)[0] for adam in adams]
    assert_close(*ends, 1e-12 if wide else 1e-5)


@pytest.mark.parametrize(
    "rule", [TMuon, optim.TProdigy, optim.TScheduleFreeAdamW, SAM(optim.Averaged(TAdam))]
)
def test_it_takes_the_steps_that_the_rule_takes_here(rule):
    arrays = [np.array(leaf) for leaf in jax.tree.leaves(tree())]
    optimizer = rule([Parameter(str(i), array, output_axis=-1) for i, array in enumerate(arrays)])

    def closure():
        return float(loss(arrays)), {str(i): np.sinh(a - 0.3) for i, a in enumerate(arrays)}

    for _ in range(4):
        optimizer.Step(closure=closure)
    params, state = trained(transformation := as_optax(rule))
    assert_close(jax.tree.leaves(params), arrays)
    optimizer.use_evaluation_weights()
    assert_close(jax.tree.leaves(transformation.evaluation_params(state, params)), arrays)


class TNoise(TSGD):
    def UpdateWeights(self, weights, gradients, state):
        weights += self.rng.random()

    UpdateBiases = UpdateWeights


def test_an_update_depends_on_its_arguments_alone():
    noise, w = as_optax(TNoise), jnp.zeros(1)
    first, state = noise.update(w, start := noise.init(w), w)
    assert first == noise.update(w, start, w)[0] != noise.update(w, state, w)[0]


def test_one_transformation_serves_other_weights_and_other_trees():
    ours, theirs = as_optax(TSGD, weight_decay=1.0, decay_biases=True), optax.sgd(0.001)
    state = ours.init(jnp.zeros(1))
    for w in jnp.ones(1), jnp.full(1, 5.0), jnp.ones(3):
        updates, state = ours.update(0 * w, state, w)
        assert_close(updates, theirs.update(w, theirs.init(w))[0], 1e-6)


def test_it_takes_an_injected_rate_a_role_and_a_mask():
    def make(learning_rate):
        return as_optax(TMuon, learning_rate=learning_rate, roles={"*.kernel": "embedding"})

    moved = trained(optax.inject_hyperparams(make)(0.25), steps=1)[0]
    assert_close(moved, jax.tree.map(lambda w: w - 0.25 * jnp.sign(w - 0.3), tree()), 1e-4)
    rules = {"all": as_optax(TSGD, learning_rate=0.1), "none": as_optax(TAdam)}
    labels = jax.tree.map(lambda _: "all", tree())
    assert_close(trained(optax.partition(rules, labels))[0], trained(optax.sgd(0.1))[0])


def test_refusals_name_their_cause():
    sgd, w = as_optax(TSGD), {"w": jnp.ones(1)}
    with pytest.raises(ValueError, match=r"update\(grads, state, params\)"):
        sgd.update(w, sgd.init(w))
    with pytest.raises(TypeError, match="'z' is complex64"):
        sgd.init({"z": jnp.ones(1, jnp.complex64)})
    with pytest.raises(TypeError, match="Did you mean 'momentum'"):
        as_optax(TSGD, momentun=0.9)


def test_a_loss_may_close_over_a_key_of_any_kind():
    key, params = jax.random.key(0, impl="rbg"), {"w": jax.numpy.zeros(2)}

    def noisy(params):
        return params["w"] @ jax.random.normal(key, [2])

    sam, slope = as_optax(SAM(TSGD), learning_rate=1.0), jax.grad(noisy)(params)
    updates, _ = sam.update(slope, sam.init(params), params, value_fn=noisy)
    assert_close(updates, {"w": -slope["w"]})
