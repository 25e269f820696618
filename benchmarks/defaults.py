"""Score `fit`'s defaults against scikit-learn's on the same rows: python benchmarks/defaults.py

A score is the test accuracy or R², as a mean over seeds. Further tables are given as FILE:TARGET.
"""

import argparse
import sys
import time
import warnings
from functools import partial

import numpy as np
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, r2_score
from sklearn.neural_network import MLPClassifier, MLPRegressor

from voptim.data import from_arrays, load
from voptim.lab import fit

TOLERANCE = 0.02
SHIPPED = ("iris", "wine", "breast_cancer", "digits", "diabetes")
GENERATED = {
    "classes": partial(datasets.make_classification, n_informative=6, n_classes=3, flip_y=0.1),
    "moons": partial(datasets.make_moons, noise=0.25),
    "linear": partial(datasets.make_regression, n_features=20, noise=50),
    "collinear": partial(datasets.make_regression, n_features=30, effective_rank=3, noise=0.1),
    "friedman": partial(datasets.make_friedman1, noise=1),
}


def shipped(name, seed):
    return from_arrays(*getattr(datasets, f"load_{name}")(return_X_y=True), seed=seed)


def generated(name, rows, seed):
    """With 5,000 more rows to test on: on twenty, one row is worth 0.05."""
    x, y = GENERATED[name](rows + 5000, random_state=seed)
    return from_arrays(x[:rows], y[:rows], x[rows:], y[rows:])


def scores(data, hidden, optimizer, seed):
    """Ours, theirs and our seconds."""
    if hidden:
        mlp = MLPClassifier if data.class_names else MLPRegressor
        peer = mlp(hidden_layer_sizes=hidden, random_state=seed)
    else:
        peer = LogisticRegression(max_iter=1000) if data.class_names else Ridge()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        theirs = peer.fit(data.x_train, data.y_train.ravel()).predict(data.x_test)
    start = time.perf_counter()
    outputs = fit(data, optimizer, hidden=hidden, seed=seed, progress=False).net.forward(
        data.x_test
    )
    seconds = time.perf_counter() - start
    ours, score = (
        (outputs.argmax(axis=1), accuracy_score) if data.class_names else (outputs, r2_score)
    )
    return score(data.y_test, ours), score(data.y_test, theirs), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", metavar="FILE:TARGET")
    parser.add_argument(
        "--rows", type=int, nargs="*", default=[100, 3000], help="of made-up tables"
    )
    parser.add_argument("--generated", nargs="*", default=list(GENERATED))
    parser.add_argument("--shipped", nargs="*", default=SHIPPED, help="scikit-learn's own tables")
    parser.add_argument("--hidden", nargs="+", default=["", "100", "32,32"])
    parser.add_argument("--optimizer", default="adam")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    tables = {name: partial(shipped, name) for name in args.shipped}
    tables |= {f"{k}, {n:,}": partial(generated, k, n) for n in args.rows for k in args.generated}
    for file, target in (each.rsplit(":", 1) for each in args.files):
        tables[file[-20:]] = partial(load, file, target=target)

    gaps = []
    print(f"{'table':22}{'hidden':8}{'voptim':>8}{'sklearn':>8}{'gap':>8}{'seconds':>8}")
    for name, make in tables.items():
        for widths in args.hidden:
            hidden = [int(width) for width in widths.split(",") if width]
            runs = [scores(make(seed=s), hidden, args.optimizer, s) for s in range(args.seeds)]
            ours, theirs, seconds = np.mean(runs, axis=0)
            gaps.append(ours - theirs)
            print(
                f"{name:22}{widths:8}{ours:8.3f}{theirs:8.3f}{gaps[-1]:+8.3f}{seconds:8.1f}",
                flush=True,
            )
    behind = sum(gap < -TOLERANCE for gap in gaps)
    print(
        f"Behind by over {TOLERANCE} in {behind} of {len(gaps)}; the worst gap is {min(gaps):+.3f}."
    )
    sys.exit(bool(behind))


if __name__ == "__main__":
    main()
