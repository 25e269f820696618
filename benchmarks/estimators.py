"""Time `DenseClassifier.fit` against `MLPClassifier.fit`, with the same net, batches and epochs.

Run it as `python benchmarks/estimators.py [small|large]`.
"""

import statistics
import sys
import time
import warnings

from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from voptim.lab.estimators import DenseClassifier

ROUNDS = 5
PAUSE = 0.15  # Lets the other library's threads stop spinning.
# Rows, features, hidden layers and epochs.
SIZES = {"small": (1000, 30, (100,), 50), "large": (20_000, 784, (256, 128), 2)}


def seconds_to_fit(model, x, y):
    time.sleep(PAUSE)
    start = time.perf_counter()
    model.fit(x, y)
    return time.perf_counter() - start


def race(size, dtype):
    rows, features, hidden, epochs = SIZES[size]
    x, y = make_classification(rows, features, n_informative=20, n_classes=10, random_state=0)
    x = x.astype(dtype)
    models = (
        DenseClassifier(hidden, epochs=epochs, batch_size=200, random_state=0),
        MLPClassifier(
            hidden,
            max_iter=epochs,
            batch_size=200,
            n_iter_no_change=epochs,
            alpha=0,
            random_state=0,
        ),
    )
    # The first round compiles, or loads compiled code, and is left out.
    times = [[seconds_to_fit(model, x, y) for model in models] for _ in range(ROUNDS + 1)][1:]
    ours, theirs = map(statistics.median, zip(*times, strict=True))
    scores = " and ".join(f"{model.score(x, y):.1%}" for model in models)
    print(
        f"{size}, {dtype}: {ours:.3f} s against {theirs:.3f} s, {theirs / ours:.2f}× as fast; "
        f"training accuracy {scores}"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    for size in sys.argv[1:] or SIZES:
        for dtype in ("float32", "float64"):
            race(size, dtype)
