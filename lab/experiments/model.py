"""From a user's data to predictions: `fit`, `Model` and `predict`."""

import os
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self, cast

import numpy as np

from ...data import Dataset, Preprocessing
from ...nets import DeepNet, Diverged, History, checkpoint_path, load_net, newest, read_checkpoint
from ..problems import Table, is_problem
from ..reports import Results
from ..results import Run
from ..user_code import from_file, resolve_optimizer, with_options
from .convergence import has_no_plan, recent_gain, until_converged
from .experiment import Experiment
from .jobs import Job, versions
from .notes import progress_bar
from .options import DEFAULT_DATA, Data, Options, Out, Resume, Seed


@dataclass
class Model:
    """A trained net, with the preprocessing and labels of its data. `fit` also gives `results`."""

    net: DeepNet
    preprocessing: Preprocessing
    results: Results | None = None

    @classmethod
    def load(cls, folder: str | Path, custom: Iterable[Any] = ()) -> Self:
        """`custom` names any layers of your own again: classes, instances or "file.py:Class"."""
        try:
            saved = read_checkpoint(folder)
        except FileNotFoundError as error:
            raise FileNotFoundError(f"{error}. Only `voptim train` and fit() save one") from None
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
    data: Data = DEFAULT_DATA,
    optimizer: Annotated[Any, "A name from `voptim list`, or your own class."] = "adam",
    *,
    epochs: Annotated[
        int | None,
        "Passes over the training rows. [default: until a table stops improving; 20 for images]",
    ] = None,
    learning_rate: Annotated[
        float | None,
        "The rate. [default: found by short trials for a table, or else the optimizer's own]",
    ] = None,
    options: Options = None,
    seed: Seed = 0,
    out: Out = None,
    resume: Resume = False,
    callbacks: Iterable[Any] = (),
    progress: bool = True,
    **settings: Any,
) -> Model:
    """Train one net, with a checkpoint and results in `out`. The arguments are as for `compare`.

    Given no `epochs`, `learning_rate` or schedule, a table is trained until it stops improving.
    """
    if is_problem(data):
        raise TypeError("fit trains a dense net on data: give a problem to compare")
    specs = with_options([resolve_optimizer(optimizer)], learning_rate, options)
    settings |= {} if epochs is None else {"epochs": epochs}
    if resume and out and not isinstance(data, Dataset):
        settings = _keeping_features(out, settings)
    experiment = Experiment.set_up(
        data, specs, settings, seed=seed, out=out, resume=resume, progress=progress
    )
    loaded = cast(Table, experiment.problem).data
    plan = {"seeds": 1, "tune": False, "target_loss": None}
    if has_no_plan(experiment, settings):
        experiment, plan["until_converged"] = until_converged(experiment, settings), True
    config = experiment.checked_config(plan)
    with experiment.claim(config):
        job = experiment.job(experiment.optimizers[0], {}, experiment.seed)
        total = None if "until_converged" in plan else job.recipe.epochs
        with progress_bar(total, progress) as bar:
            net, record = _train(experiment, job, bar, callbacks)
        if loaded.task == "regression" and not record["diverged"]:
            _score_regression(net, loaded, record)
        # A callback may stop the run before its first epoch ends, which leaves nothing to report.
        has_results = record["history"] or record["diverged"]
        results = Results(config, dict(versions()), [record]) if has_results else None
        if results and experiment.folder:
            results.save(experiment.folder.path)
    if record["diverged"]:
        error = Diverged(record["diverged"])
        error.history = History()
        error.history.update(record["history"])
        raise error
    if len(record["seconds"]) == job.recipe.epochs and (gain := recent_gain(record)):
        is_table = len(loaded.preprocessing.shape) < 2 and "until_converged" not in plan
        other_way = ", or start again with no `epochs` and no `learning_rate`" if is_table else ""
        message = f"The run ended while still improving: {gain}. Give it more `epochs`{other_way}."
        warnings.warn(message, stacklevel=2)
    return Model(net, loaded.preprocessing, results)


def _train(
    experiment: Experiment, job: Job, bar: Any, callbacks: Iterable[Any]
) -> tuple[DeepNet, Run]:
    def show(run: Any) -> None:
        bar.set_postfix(loss=f"{run.history['train_loss'][-1]:.4g}", refresh=False)
        bar.update(run.epoch - bar.n)

    checkpoint = experiment.folder.model_checkpoint if experiment.folder else None
    return job.run(experiment.problem, checkpoint, [show, *callbacks])


def _keeping_features(out: str | Path, settings: dict[str, Any]) -> dict[str, Any]:
    """A run goes on with the columns that it began with, even those now taken for IDs."""
    if not (path := newest(checkpoint_path(Path(out).expanduser()))).exists():
        return settings
    state = (read_checkpoint(path).get("extra") or {}).get("preprocessing", {})
    features = [feature["name"] for feature in state.get("features", ())]
    return {"keep": features} | settings


def _score_regression(net: DeepNet, data: Dataset, record: Run) -> None:
    """On the rows that the results are judged on. Several outputs are averaged."""
    sets = [(data.x_test, data.y_test), (data.x_validation, data.y_validation)]
    x, y = next((pair for pair in sets if len(pair[0])), (data.x_train, data.y_train))
    truth = data.preprocessing.decode(y)
    errors = np.mean((data.preprocessing.decode(net.forward(x)) - truth) ** 2, axis=0)
    record["rmse"] = float(np.sqrt(np.mean(errors)))
    if np.all((variances := truth.var(axis=0)) > 0):
        record["r2"] = float(1 - np.mean(errors / variances))


def predict(folder: str | Path, examples: Any, custom: Iterable[Any] = (), **reading: Any) -> Any:
    """`Model.load(folder, custom).predict(examples)`."""
    return Model.load(folder, custom).predict(examples, **reading)
