"""The set-up that `fit` and `compare` share, and the running of their jobs."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, cast

from ...data import Dataset
from ...nets import DeepNet
from ...optim.core import Whole, checked, to_plain
from ..reports import Results
from ..results import Config, Run
from ..user_code import OptimizerSpec, Reach
from .folder import Folder, open_folder
from .jobs import Job, versions
from .ledger import Ledger
from .notes import progress_bar, tell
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
            tell("\n  ".join([repr(loaded).strip("<>"), *loaded.notes]))
        return cls(optimizers, recipe, loaded, seed, folder, progress)

    def job(
        self,
        spec: OptimizerSpec,
        point: Mapping[str, Any],
        seed: int,
        is_trial: bool = False,
        rescore: bool = False,
    ) -> Job:
        """One run of `spec`, with the options in `point` changed. A bad option is refused here."""
        schedule = self.recipe.schedule_for(self.data)
        options = {**({} if schedule is None else {"schedule": schedule}), **spec.options, **point}
        spec.cls.checked_options(options)
        digests = [self._code.get(name) for name in (spec.label, *self.recipe.parts_with_code())]
        code = tuple(filter(None, [*digests, Reach(*point.values()).digest]))
        return Job(spec, options, seed, self.recipe, is_trial, rescore, code)

    @contextlib.contextmanager
    def claim(self, plan: Mapping[str, Any]) -> Iterator[None]:
        """Hold the folder. `plan` is the caller's part of the config: the seeds, any search."""
        for spec in self.optimizers:  # Bad input must show before the folder is taken.
            self.job(spec, {}, self.seed).start(self.data)
        self.config = cast(Config, self._description() | dict(plan))
        self._versions = versions
        names = {spec.label: list(spec.cls.defaults()) for spec in self.optimizers}
        with self.folder.claim(self.config, names) if self.folder else contextlib.nullcontext():
            yield

    @contextlib.contextmanager
    def start(
        self, plan: Mapping[str, Any], workers: Workers
    ) -> Iterator[Callable[[Sequence[Job]], list[Run]]]:
        """`claim`, then give a function that runs jobs, each only once, and returns the records."""
        with (
            workers.start(self.data, self._fingerprint, lambda _: bar.update()) as runner,
            self.claim(plan),
            progress_bar(0, self.progress) as bar,
        ):
            ledger = Ledger(runner, self.data, self.folder, bar)
            self._versions = ledger.versions
            yield ledger.records

    def train(self, job: Job, callbacks: Iterable[Any]) -> tuple[DeepNet, Run]:
        """Run one job here, under `claim`, with the folder's own checkpoint. Errors are raised."""
        total = None if self.config.get("until_converged") else job.recipe.epochs
        with progress_bar(total, self.progress) as bar:

            def show(run: Any) -> None:
                bar.set_postfix(loss=f"{run.history['train_loss'][-1]:.4g}", refresh=False)
                bar.update(run.epoch - bar.n)

            checkpoint = self.folder.model_checkpoint if self.folder else None
            return job.run(self.data, self._fingerprint, checkpoint, callbacks=[show, *callbacks])

    def finish(self, **parts: Any) -> Results:
        """The results, saved if there is a folder. Call it while the folder is held."""
        results = Results(config=self.config, versions=dict(self._versions()), **parts)
        if self.folder:
            results.save(self.folder.path)
        return results

    @functools.cached_property
    def _fingerprint(self) -> str:
        return self.data.fingerprint

    @functools.cached_property
    def _code(self) -> dict[str, str]:
        """The digests of the user's code, taken before any of it runs and changes its state."""
        parts = {spec.label: (spec.cls, sorted(spec.options.items())) for spec in self.optimizers}
        parts |= self.recipe.parts_with_code()
        return {name: digest for name, part in parts.items() if (digest := Reach(part).digest)}

    def _description(self) -> dict[str, Any]:
        specs = self.optimizers
        return {
            "optimizers": [each.label for each in specs],
            **self.recipe.config(self.data),
            "fingerprint": self._fingerprint,
            "classes": {each.label: each.cls.__name__ for each in specs},
            "options": {each.label: to_plain(each.options, progress=False) for each in specs},
            "code": self._code,
            "seed": self.seed,
        }
