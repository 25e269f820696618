"""From a user's data to predictions: `fit`, `Model` and `predict`."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from ...data import Dataset, Preprocessing
from ...nets import DeepNet, Diverged, load_net, read_checkpoint
from ...nets.checkpoint import FILE_NAME
from ...optim.core import Whole, checked
from ..results.results import Results
from .folder import open_folder
from .jobs import Job
from .optimizers import entrant, load_object
from .recipe import dataset, split_settings
from .setup import announce, describe, progress_bar, versions, with_options, with_schedule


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
        own = [load_object(each) if isinstance(each, str) else each for each in custom]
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
    data: str | Path | Dataset = "mnist-sample",
    optimizer: Any = "adam",
    *,
    learning_rate: float | None = None,
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    resume: bool = False,
    callbacks: Iterable[Any] = (),
    progress: bool = True,
    **settings: Any,
) -> Model:
    """Train one net, with a checkpoint and results in `out`. The arguments are as for `compare`."""
    recipe, data_options = split_settings(settings)
    (chosen,) = with_options([entrant(optimizer)], learning_rate, options)
    seed = checked("seed", Whole, seed)
    folder = open_folder(out, resume)
    loaded = dataset(data, data_options, bool(recipe.patience), seed=seed, progress=progress)
    if progress:
        announce(loaded)
    job = Job(chosen, with_schedule(chosen, recipe, loaded), seed, recipe)
    job.start(loaded)  # Bad input must show before the folder is taken.
    config = describe([chosen], recipe, loaded)
    config |= {"seed": seed, "seeds": 1, "tune": False, "target_loss": None}
    if folder:
        folder.claim(config)

    with progress_bar(recipe.epochs, progress) as bar:

        def show(run: Any) -> None:
            bar.set_postfix(loss=f"{run.history['train_loss'][-1]:.4g}", refresh=False)
            bar.update(run.epoch - bar.n)

        checkpoint = folder.path / FILE_NAME if folder else None
        net, record = job.run(loaded, loaded.fingerprint, checkpoint, callbacks=[show, *callbacks])
    # A callback may stop the run before its first epoch ends, which leaves nothing to report.
    has_results = record["history"] or record["diverged"]
    results = Results(config=config, versions=versions(), runs=[record]) if has_results else None
    if folder and results:
        results.save(folder.path)
    if record["diverged"]:
        error = Diverged(record["diverged"])
        error.history = record["history"]
        raise error
    return Model(net, loaded.preprocessing, results)


def predict(folder: str | Path, examples: Any, custom: Iterable[Any] = (), **reading: Any) -> Any:
    """`Model.load(folder, custom).predict(examples)`."""
    return Model.load(folder, custom).predict(examples, **reading)
