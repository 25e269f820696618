"""Make data/named/mnist_sample.npz again: python tests/data/make_mnist_sample.py"""

import numpy as np

from voptim.data import load
from voptim.data.named.sets import SAMPLE_PATH


def draw_sample():
    mnist = load("mnist", scale=False)
    rng = np.random.default_rng(0)
    arrays = {}
    for part, per_digit in (("train", 800), ("test", 200)):
        x, y = getattr(mnist, f"x_{part}"), getattr(mnist, f"y_{part}")
        chosen = [rng.permutation(np.flatnonzero(y == digit))[:per_digit] for digit in range(10)]
        rows = np.sort(np.concatenate(chosen))
        arrays[f"x_{part}"] = x[rows].astype(np.uint8).reshape(-1, 28, 28)
        arrays[f"y_{part}"] = y[rows].astype(np.uint8)
    return arrays


if __name__ == "__main__":
    np.savez_compressed(SAMPLE_PATH, **draw_sample())
