import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from voptim.optim import thread_limit
from voptim.optim.compiler import Picked, matmul

# On both sides of the edges of tiles, panels, blocks and slices.
SIZES = st.sampled_from([1, 2, 5, 6, 7, 15, 16, 17, 33, 64, 257, 265, 784, 1601])
LAYOUTS = st.sampled_from([np.asarray, np.asfortranarray, lambda a: a.repeat(2, 1)[::-1, ::2]])


@settings(max_examples=150)
@given(SIZES, SIZES, SIZES, LAYOUTS, LAYOUTS, st.booleans(), st.sampled_from("fd"))
def test_products_match_numpy_on_any_threads(rows, depth, columns, lay_a, lay_b, biased, dtype):
    rng = np.random.default_rng(0)
    a, b = lay_a(rng.random((rows, depth), dtype)), lay_b(rng.random((depth, columns), dtype))
    bias = rng.random(columns, dtype) if biased else None
    fenced = np.full((rows + 2, columns), np.nan, dtype)
    matmul(a, b, fenced[1:-1], bias)
    expected = a @ b + (bias if biased else 0)
    np.testing.assert_allclose(fenced[1:-1], expected, rtol=100 * np.finfo(dtype).eps)
    assert np.isnan(fenced[[0, -1]]).all()
    with thread_limit(1):
        np.testing.assert_array_equal(
            matmul(a, b, np.empty_like(expected, order="C"), bias), fenced[1:-1]
        )


@settings(max_examples=60)
@given(SIZES, SIZES, SIZES)
def test_picked_rows_give_the_same_bits_as_a_copy(rows, width, columns):
    rng = np.random.default_rng(0)
    source, picks = rng.random((50, width), "f"), rng.integers(50, size=rows)
    for picked, copy in [
        (Picked(source, picks), source[picks]),
        (Picked(source, picks).T, source[picks].T),
    ]:
        b, outs = rng.random((copy.shape[1], columns), "f"), np.empty((2, len(copy), columns), "f")
        np.testing.assert_array_equal(matmul(picked, b, outs[0]), matmul(copy, b, outs[1]))


@settings(max_examples=40)
@given(SIZES, SIZES, LAYOUTS, st.sampled_from("fd"))
def test_a_symmetric_product_has_the_same_bits(size, depth, layout, dtype):
    a = layout(np.random.default_rng(0).random((size, depth), dtype))
    half, whole = np.full((2, size, size), np.nan, dtype)
    np.testing.assert_array_equal(matmul(a, a.T, half, symmetric=True), matmul(a, a.T, whole))


@pytest.mark.parametrize("rows", [[-1, -2], [100, 101], [0, 10**9], []])
def test_rows_that_do_not_exist_cannot_be_picked(rows):
    with pytest.raises(IndexError):
        Picked(np.ones((100, 3)), np.array(rows, np.int64))


def test_arrays_that_do_not_fit_are_refused():
    a = np.ones((2, 3))
    with pytest.raises(ValueError, match="shapes"):
        matmul(a, a, np.ones((2, 3)))
    for b, out in [(a.T.astype("f"), np.ones((2, 2))), (a.T, np.ones((2, 4))[:, ::2])]:
        with pytest.raises(TypeError):
            matmul(a, b, out)
