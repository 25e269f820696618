"""The keywords that `compare` and `fit` share.

An option is an annotated keyword or field. The text in its annotation is its help, and the command
line makes a flag of each one that has any.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from ...data import Dataset
from ..problems import Problem, TorchProblem

DEFAULT_DATA = "mnist-sample"

Data = Annotated[
    str | Path | Dataset | Problem | TorchProblem,
    "A data set (mnist-sample, mnist, fashion_mnist, cifar10 or tfds:NAME), or a CSV, TSV, "
    "Parquet, xlsx or npz file.",
]
LearningRate = Annotated[float | None, "One rate for all. [default: each optimizer's own]"]
Options = Annotated[
    Mapping[str, Any] | None,
    "An option from `voptim list`, as beta1=0.8, or adam.beta1=0.8 for that optimizer alone.",
]
Seed = Annotated[int, "Seeds the split of the data, the first weights and the batches."]
Out = Annotated[str | Path | None, "Where results go. [default: a new folder in results/]"]
Resume = Annotated[
    bool, "Carry on, or add to, the run in --out. With no --out, take the latest in results/."
]
