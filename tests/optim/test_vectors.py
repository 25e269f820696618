import numpy as np
import pytest
from scipy.special import expit

from voptim.optim import compiler
from voptim.optim.compiler import AT_ONCE, Elementwise, fill_uniform

SIZES = np.concatenate([[0], np.geomspace(1e-30, 1e30, 1000), np.linspace(0, 80, 4000)])


@pytest.mark.parametrize("dtype", "fd")
@pytest.mark.parametrize(
    ("formula", "reference", "x"),
    [
        (lambda x: compiler.sigmoid(x), expit, np.r_[SIZES, -SIZES, np.inf, -np.inf, np.nan]),
        (lambda x: compiler.tanh(x), np.tanh, np.r_[SIZES, -SIZES, np.inf, -np.inf, np.nan]),
        (lambda x: compiler.log1p(x), np.log1p, SIZES[SIZES <= 1]),
    ],
)
def test_functions_are_right_to_a_few_places(formula, reference, x, dtype):
    x, limits = x.astype(dtype)[None], np.finfo(dtype)
    fenced = np.full((2, x.size), 7, dtype)
    Elementwise(formula)(AT_ONCE, fenced[:1], x)
    expected = reference(x[0].astype(float))
    np.testing.assert_allclose(fenced[0], expected, rtol=4 * limits.eps, atol=2 * limits.tiny)
    assert (fenced[1] == 7).all()


@pytest.mark.parametrize("dtype", "fd")
def test_noise_is_numpys_own(dtype):
    ours, theirs = np.random.default_rng(1), np.random.default_rng(1)
    noise = fill_uniform(AT_ONCE, np.empty((3, 7), dtype), ours)
    np.testing.assert_array_equal(noise, theirs.random((3, 7), dtype))
    assert ours.bit_generator.state == theirs.bit_generator.state
