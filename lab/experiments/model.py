"""From a user's data to predictions: `fit`, `Model` and `predict`."""

import os
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np

from ...data import Preprocessing
from ...nets import DeepNet, Diverged, load_net, read_checkpoint
from ..reports import Results
from ..user_code import from_file, resolve_optimizer, with_options
from .experiment import Experiment
from .options import Data, LearningRate, Options, Out, Resume, Seed


@dataclass
class Model:
    """A trained net, with the preprocessing and labels of its data. `fit` also gives `results`."""

    net: DeepNet
    preprocessing: Preprocessing
    results: Results | None = None

    @classmethod
    def load(cls, folder: str | Path, custom: Iterable[Any] = ()) -> Self:
        """`custom` names any layers of your own again: classes, instances or "file.py:Class"."""
        saved = read_checkpoint(folder)
        if "preprocessing" not in (saved.get("extra") or {}):
            raise ValueError(f"{folder} holds a net without preprocessing: use nets.load_net")
        own = [from_file(each) for each in custom]
        preprocessing = Preprocessing.from_state_dict(saved["extra"]["preprocessing"])
        return cls(load_net(saved, own), preprocessing)

    def predict(self, examples: Any, **reading: Any) -> np.ndarray:
        """Labels or values, in the data's own terms, for a file, a DataFrame or a raw array."""
        return self.preprocessing.decode(self._outputs(examples, **reading))

    def columns(self, examples: Any, **reading: Any) -> dict[str, np.ndarray]:
        """The table that `voptim predict` prints: "prediction", and a class's "probability"."""
        outputs = self._outputs(examples, **reading)
        values = self.preprocessing.decode(outputs)
        if self.preprocessing.classes:
            chance = self.net.loss.probabilities(outputs).max(axis=1)
            return {"prediction": values, "probability": chance}
        first, *others = values.T if values.ndim > 1 else [values]
        return {"prediction": first} | {f"prediction_{n}": v for n, v in enumerate(others, start=2)}

    def _outputs(
        self, examples: Any, report: Callable[[str], Any] = warnings.warn, **reading: Any
    ) -> np.ndarray:
        is_file = isinstance(examples, str | os.PathLike)
        prepare = self.preprocessing.read if is_file else self.preprocessing.transform
        return self.net.forward(prepare(examples, report=report, **reading))


def fit(
    data: Data = "mnist-sample",
    optimizer: Annotated[Any, "A name from `voptim list`, or your own class."] = "adam",
    *,
    learning_rate: LearningRate = None,
    options: Options = None,
    seed: Seed = 0,
    out: Out = None,
    resume: Resume = False,
    callbacks: Iterable[Any] = (),
    progress: bool = True,
    **settings: Any,
) -> Model:
    """Train one net, with a checkpoint and results in `out`. The arguments are as for `compare`."""
    specs = with_options([resolve_optimizer(optimizer)], learning_rate, options)
    experiment = Experiment.set_up(
        data, specs, settings, seed=seed, out=out, resume=resume, progress=progress
    )
    with experiment.claim({"seeds": 1, "tune": False, "target_loss": None}):
        net, record = experiment.train(experiment.job(specs[0], {}, experiment.seed), callbacks)
        # A callback may stop the run before its first epoch ends, which leaves nothing to report.
        has_results = record["history"] or record["diverged"]
        results = experiment.finish(runs=[record]) if has_results else None
    if record["diverged"]:
        error = Diverged(record["diverged"])
        error.history = record["history"]
        raise error
    return Model(net, experiment.data.preprocessing, results)


def predict(folder: str | Path, examples: Any, custom: Iterable[Any] = (), **reading: Any) -> Any:
    """`Model.load(folder, custom).predict(examples)`."""
    return Model.load(folder, custom).predict(examples, **reading)
