import numpy as np
import pytest
from numpy.testing import assert_allclose

from voptim.optim.core.matrices import QR_BLOCK, qr


@pytest.mark.parametrize("size", [1, QR_BLOCK, QR_BLOCK + 1, 3 * QR_BLOCK + 5])
def test_it_agrees_with_numpy(size):
    square = np.random.default_rng(0).standard_normal((size, size))
    assert_allclose(qr(square), np.linalg.qr(square), atol=1e-11)


@pytest.mark.parametrize("rank", [0, 3, 40])
@pytest.mark.parametrize("scale", [1e-30, 1, 1e32])
def test_a_singular_matrix_still_gives_a_whole_basis(rank, scale):
    factor = np.random.default_rng(0).standard_normal((70, rank))
    factor[5:9] = 0
    square = (scale * factor @ factor.T).astype(np.float32)
    q, _ = qr(square)
    assert_allclose(q.T @ q, np.eye(70), atol=1e-5)
    assert_allclose(np.tril(q.T @ square, -1), 0, atol=1e-3 * scale)
