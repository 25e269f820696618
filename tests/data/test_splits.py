import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from voptim.data import DataError, linear_problem, split_indices


@given(st.lists(st.integers(2, 40), min_size=1, max_size=6), st.floats(0.01, 0.99), st.integers(0))
def test_each_class_gives_its_share_and_keeps_a_row(sizes, fraction, seed):
    y = np.repeat(np.arange(len(sizes)), sizes)
    kept, held = split_indices(y, fraction, seed=seed)
    assert sorted([*kept, *held]) == list(range(len(y)))
    assert set(y[kept]) == set(y) and len(held)
    shares = np.bincount(y[held], minlength=len(sizes))
    assert np.abs(shares - np.array(sizes) * fraction).max() <= 1


def test_the_seed_decides_and_sorted_rows_do_not():
    y = np.repeat(["cat", "dog"], [900, 100])
    first, again, other = (split_indices(y, 0.2, seed=seed)[1] for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert (y[first] == "dog").sum() == 20
    assert 350 < first[:180].mean() < 550


def test_values_are_split_without_strata():
    kept, held = split_indices(
        np.random.default_rng(0).random((50, 2)), 0.3, seed=0, stratify=False
    )
    assert (len(kept), len(held)) == (35, 15)


@pytest.mark.parametrize("fraction", [-0.1, 1, np.nan])
def test_impossible_fraction(fraction):
    with pytest.raises(DataError, match="less than 1"):
        split_indices([0, 0, 1, 1], fraction, seed=0)


def test_too_few_rows():
    with pytest.raises(DataError, match="Too few rows"):
        split_indices([0, 1], 0.5, seed=0)


def test_least_squares_recovers_k_from_the_linear_problem():
    problem = linear_problem(200, 8, 3, seed=1, dtype=np.float64)
    for x, y in ((problem.x_train, problem.y_train), (problem.x_test, problem.y_test)):
        np.testing.assert_allclose(np.linalg.lstsq(x, y)[0], problem.k, atol=1e-12)
    assert problem.k.shape == (8, 3) and not np.allclose(problem.x_train, problem.x_test)
    assert abs(problem.x_train.std() - 1) < 0.1
    assert linear_problem().y_train.dtype == np.float32
