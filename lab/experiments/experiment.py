"""The set-up that `fit` and `compare` share, and the running of their jobs."""

import contextlib
import hashlib
import inspect
import platform
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from ...data import Dataset
from ...nets import DeepNet
from ...optim import VOptimizer, builtin_optimizers
from ...optim.core import Whole, checked, to_plain
from ..reports import Results
from ..user_code import OptimizerSpec
from .folder import Folder, open_folder
from .jobs import Job, Record
from .ledger import Ledger, progress_bar
from .recipe import Recipe, dataset, split_settings
from .workers import Workers


@dataclass
class Experiment:
    """What is trained, how and on what. Nothing is written before `claim` or `start`."""

    optimizers: Sequence[OptimizerSpec]
    recipe: Recipe
    data: Dataset
    seed: int
    folder: Folder | None
    progress: bool

    @classmethod
    def set_up(
        cls,
        data: str | Path | Dataset,
        optimizers: Sequence[OptimizerSpec],
        settings: Mapping[str, Any],
        *,
        seed: int,
        out: str | Path | None,
        resume: bool,
        progress: bool,
        validated: bool = False,
    ) -> Self:
        """Check the settings, then load the data. `validated` requires validation rows."""
        recipe, data_options = split_settings(settings)
        seed = checked("seed", Whole, seed)
        folder = open_folder(out, resume)
        validated = validated or bool(recipe.patience)
        loaded = dataset(data, data_options, validated, seed=seed, progress=progress)
        if progress:
            print(repr(loaded).strip("<>"), *loaded.notes, sep="\n  ", file=sys.stderr)
        return cls(optimizers, recipe, loaded, seed, folder, progress)

    def job(
        self, spec: OptimizerSpec, point: Mapping[str, Any], seed: int, is_trial: bool = False
    ) -> Job:
        """One run of `spec`, with the options in `point` changed. A bad option is refused here."""
        schedule = self.recipe.schedule_for(self.data)
        options = {**({} if schedule is None else {"schedule": schedule}), **spec.options, **point}
        spec.cls.checked_options(options)
        return Job(spec, options, seed, self.recipe, is_trial)

    @contextlib.contextmanager
    def claim(self, plan: Mapping[str, Any]) -> Iterator[None]:
        """Hold the folder. `plan` is the caller's part of the config: the seeds, any search."""
        for spec in self.optimizers:  # Bad input must show before the folder is taken.
            self.job(spec, {}, self.seed).start(self.data)
        self.config = self._description() | dict(plan)
        if self.folder:
            self.folder.claim(self.config)
        yield

    @contextlib.contextmanager
    def start(
        self, plan: Mapping[str, Any], workers: Workers
    ) -> Iterator[Callable[[Sequence[Job]], list[Record]]]:
        """`claim`, then give a function that runs jobs, each only once, and returns the records."""
        with (
            progress_bar(0, self.progress) as bar,
            workers.start(self.data, lambda _: bar.update()) as runner,
            self.claim(plan),
        ):
            yield Ledger(runner, self.folder, bar).records

    def train(self, job: Job, callbacks: Iterable[Any]) -> tuple[DeepNet, Record]:
        """Run one job here, under `claim`, with the folder's own checkpoint. Errors are raised."""
        with progress_bar(job.recipe.epochs, self.progress) as bar:

            def show(run: Any) -> None:
                bar.set_postfix(loss=f"{run.history['train_loss'][-1]:.4g}", refresh=False)
                bar.update(run.epoch - bar.n)

            checkpoint = self.folder.path / "checkpoint.npz" if self.folder else None
            fingerprint = self.config["fingerprint"]
            return job.run(self.data, fingerprint, checkpoint, callbacks=[show, *callbacks])

    def finish(self, **parts: Any) -> Results:
        """The results, saved if there is a folder. Call it while the folder is held."""
        results = Results(config=self.config, versions=versions(), **parts)
        if self.folder:
            results.save(self.folder.path)
        return results

    def _description(self) -> dict[str, Any]:
        specs = self.optimizers
        own = [each for each in specs if each.cls not in builtin_optimizers().values()]
        return {
            "optimizers": [each.label for each in specs],
            **self.recipe.config(self.data),
            "classes": {each.label: each.cls.__name__ for each in specs},
            "options": {each.label: to_plain(each.options, progress=False) for each in specs},
            "code": {each.label: _code_digest(each.cls) for each in own},
            "seed": self.seed,
        }


def _code_digest(cls: type[VOptimizer]) -> str:
    """Changes with a class's defaults, its methods and the functions that those name."""
    texts = [repr(to_plain(cls.defaults()))]
    for base in cls.__mro__:
        if base.__module__.startswith("voptim."):
            break
        for method in filter(inspect.isfunction, vars(base).values()):
            named = map(method.__globals__.get, method.__code__.co_names)
            for function in [method, *filter(inspect.isfunction, named)]:
                with contextlib.suppress(OSError):  # Typed at a prompt that keeps no source.
                    texts.append(inspect.getsource(function))
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:12]


def versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("voptim", "numpy", "numba")}
    return packages | {"python": platform.python_version(), "machine": platform.machine()}
