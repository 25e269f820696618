"""`compare`: race optimizers on the same initial weights and the same batches."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...data import Dataset
from ...optim import thread_count
from ...optim.core import Count, Whole, checked
from ..results.results import Results
from .folder import Folder, open_folder
from .jobs import Job
from .optimizers import LAB_OPTIMIZERS, Entrant, entrants
from .recipe import dataset, split_settings
from .search import MAX_TRIALS, Search
from .setup import (
    announce,
    describe,
    progress_bar,
    share_out,
    versions,
    with_options,
    with_schedule,
)
from .workers import Runner, cluster, connect, in_process, local_pool

Record = dict[str, Any]
SEARCH_SEED_OFFSET = 1_000_000  # So that the final runs' seeds are fresh.
SEEDS_WHEN_TUNING = 5


def compare(
    data: str | Path | Dataset = "mnist-sample",
    optimizers: Any = LAB_OPTIMIZERS,
    *,
    learning_rate: float | None = None,
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
    seeds: int | None = None,
    tune: bool = False,
    space: Mapping[str, Any] | None = None,
    budget: int | None = None,
    target_loss: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Results:
    """Train each optimizer on each seed, and return the results. `out` is a folder to save them in.

    `optimizers` are names, "file.py:Class", classes or `functools.partial`s of classes, in a list
    or by label. The keys of `options` and `space` are "beta1", for all that have it, or
    "adam.beta1". `tune` first searches the rate, and all of `space`, on validation rows, with
    `budget` trials each. `settings` are the fields of `Recipe` and the keywords of `data.load`.
    """
    recipe, data_options = split_settings(settings)
    field = with_options(entrants(optimizers), learning_rate, options)
    seed = checked("seed", Whole, seed)
    repeats: int = checked("seeds", Count | None, seeds) or (SEEDS_WHEN_TUNING if tune else 1)
    workers = checked("workers", Count | None, workers)
    if not tune and (space or budget):
        raise ValueError("a search space or a budget needs --tune")
    if workers and scheduler:
        raise ValueError("--workers is for this machine; with --scheduler, the cluster decides")
    spaces = share_out(space or {}, field)
    searches = [Search(each, spaces[each.label]) for each in field] if tune else []
    if budget is None:
        budget = max((search.natural_budget for search in searches), default=0)
    if tune and not 2 <= checked("budget", Count, budget) <= MAX_TRIALS:
        raise ValueError(f"the budget must be from 2 to {MAX_TRIALS:,} trials, not {budget:,}")
    folder = open_folder(out, resume)

    with contextlib.ExitStack() as stack:
        client = scheduler and stack.enter_context(connect(scheduler))
        validated = tune or bool(recipe.patience)
        loaded = dataset(data, data_options, validated, seed=seed, progress=progress)
        if progress:
            announce(loaded)

        def job(entrant: Entrant, point: Mapping[str, Any], run_seed: int | None = None) -> Job:
            chosen = with_schedule(entrant, recipe, loaded) | dict(point)
            if run_seed is None:
                return Job(entrant, chosen, seed + SEARCH_SEED_OFFSET, recipe, is_trial=True)
            return Job(entrant, chosen, run_seed, recipe)

        def final_jobs(points: Sequence[tuple[Entrant, Any]]) -> list[Job]:
            return [job(*each, seed + i) for each in points for i in range(repeats)]

        first_round = [(s, point) for s in searches for point in s.first_round(budget, seed)]
        for each in field:  # Bad input must show before the folder is taken.
            job(each, {}).start(loaded)
        for search, point in first_round:
            search.entrant.cls.checked_options(job(search.entrant, point).options)
        config = describe(field, recipe, loaded) | {"seed": seed, "seeds": repeats, "tune": tune}
        config["target_loss"] = checked("target_loss", float | None, target_loss)
        if tune:
            config |= {
                "budget": budget,
                "space": {s.entrant.label: s.plain_space() for s in searches},
            }
        if folder:
            folder.claim(config)

        bar = stack.enter_context(progress_bar(0, progress))
        # One run of each is over sooner on this process's threads than workers can start.
        workers = workers or (thread_count() if tune or repeats > 1 else 1)
        if client:
            place = cluster(loaded, client)
        elif workers > 1:
            place = local_pool(loaded, workers)
        else:
            place = in_process(loaded, lambda _: bar.update())
        run = _Ledger(stack.enter_context(place), folder, bar).records

        trials = _search(first_round, searches, budget, lambda pairs: run([job(*p) for p in pairs]))
        given = final_jobs([(each, {}) for each in field])
        winners = final_jobs([(s.entrant, s.best) for s in searches if s.best])
        records = run(given + winners)

    at_defaults, tuned = records[: len(given)], records[len(given) :]
    results = Results(
        config=config,
        versions=versions(),
        runs=tuned if tune else at_defaults,
        baselines=at_defaults if tune else [],
        trials=trials,
        search={search.entrant.label: search.outcome() for search in searches},
    )
    if folder:
        results.save(folder.path)
    return results


def _search(
    points: list[tuple[Search, Any]],
    searches: list[Search],
    budget: int,
    run: Callable[[list[tuple[Entrant, Any]]], list[Record]],
) -> list[Record]:
    """Run rounds of trials until no search wants to go further."""
    trials = []
    while points:
        records = run([(search.entrant, point) for search, point in points])
        for (search, point), record in zip(points, records, strict=True):
            search.observe(point, record)
        trials += records
        points = [(search, point) for search in searches for point in search.extension(budget)]
    return trials


class _Ledger:
    """Runs each job once: not again if it is in the folder, nor twice if it is asked for twice."""

    def __init__(self, runner: Runner, folder: Folder | None, bar: Any) -> None:
        self.runner, self.folder, self.bar = runner, folder, bar

    def records(self, jobs: list[Job]) -> list[Record]:
        folder, epochs, bar = self.folder, jobs[0].recipe.epochs, self.bar
        unique = {job.key: job for job in jobs}
        done: dict[str, Any] = {key: folder and folder.finished(key, epochs) for key in unique}
        tasks = [
            (job, folder.checkpoint(key) if folder and not job.is_trial else None)
            for key, job in unique.items()
            if not done[key]
        ]
        counted, bar.total = bar.total, bar.total + len(tasks) * epochs
        bar.set_description("search" if jobs[0].is_trial else "runs")
        for key, record in self.runner(tasks):
            done[key] = record
            if folder:
                folder.finish(key, epochs, record)
            bar.update((counted := counted + epochs) - bar.n)
        return [done[job.key] for job in jobs]
