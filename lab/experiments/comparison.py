"""`compare`: race optimizers on the same initial weights and the same batches."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

from ...optim.core import Count, checked
from ..reports import Results
from ..user_code import LAB_OPTIMIZERS, OptimizerSpec, resolve_optimizers, share_out, with_options
from .experiment import Experiment
from .jobs import Job, Record
from .options import Data, LearningRate, Options, Out, Resume, Seed
from .search import MAX_TRIALS, Search
from .workers import Workers

Run = Callable[[Sequence[Job]], list[Record]]
Trial = tuple[Search, dict[str, Any]]
SEARCH_SEED_OFFSET = 1_000_000  # So that the final runs' seeds are fresh.
SEEDS_WHEN_TUNING = 5
MAX_SEEDS = 10_000

Optimizers = Annotated[Any, "Names from `voptim list`, your own classes, or all."]
Seeds = Annotated[int | None, f"Runs per optimizer. [default: 1, or {SEEDS_WHEN_TUNING} if tuning]"]
Tune = Annotated[bool, "First search each optimizer's rate on validation rows."]
Space = Annotated[
    Mapping[str, Any] | None,
    "Also search an option: beta1=0.8,0.9 or epsilon=1e-9..1e-3 or momentum=linear:0..0.9.",
]
Budget = Annotated[int | None, "Trials per optimizer. [default: 8 for the rate alone]"]
TargetLoss = Annotated[float | None, "Report the steps and seconds to this training loss."]
Processes = Annotated[int | None, "Local processes. [default: all cores, if tuning or repeating]"]
Scheduler = Annotated[str | None, "Run on the workers of the Dask scheduler at this address."]


def compare(
    data: Data = "mnist-sample",
    optimizers: Optimizers = LAB_OPTIMIZERS,
    *,
    learning_rate: LearningRate = None,
    options: Options = None,
    seed: Seed = 0,
    seeds: Seeds = None,
    tune: Tune = False,
    space: Space = None,
    budget: Budget = None,
    target_loss: TargetLoss = None,
    workers: Processes = None,
    scheduler: Scheduler = None,
    out: Out = None,
    resume: Resume = False,
    progress: bool = True,
    **settings: Any,
) -> Results:
    """Train each optimizer on each seed, and return the results. `out` is a folder to save them in.

    `optimizers` are names, "file.py:Class", classes or `functools.partial`s of classes, in a list
    or by label. The keys of `options` and `space` are "beta1", for all that have it, or
    "adam.beta1". `tune` first searches the rate, and all of `space`, on validation rows, with
    `budget` trials each. `settings` are the fields of `Recipe` and the keywords of `data.load`.
    """
    specs = with_options(resolve_optimizers(optimizers), learning_rate, options)
    seeds = _seeds(seeds, tune)
    searches, budget = _searches(specs, tune, space, budget)
    plan = {"seeds": seeds, "tune": tune}
    plan["target_loss"] = checked("target_loss", float | None, target_loss)
    place = Workers(workers, scheduler, many_jobs=tune or seeds > 1)
    experiment = Experiment.set_up(
        data, specs, settings, seed=seed, out=out, resume=resume, progress=progress, validated=tune
    )
    first_round = [(s, point) for s in searches for point in s.first_round(budget, experiment.seed)]
    _trial_jobs(experiment, first_round)  # A bad point must show before the folder is taken.
    if tune:
        plan |= {"budget": budget, "space": {s.spec.label: s.plain_space() for s in searches}}
    with experiment.start(plan, place) as run:
        trials = _search(experiment, run, searches, first_round, budget)
        return _final_runs(experiment, run, searches, trials, seeds)


def _seeds(given: int | None, tune: bool) -> int:
    seeds = checked("seeds", Count | None, given) or (SEEDS_WHEN_TUNING if tune else 1)
    if seeds > MAX_SEEDS:
        raise ValueError(f"`seeds` must be at most {MAX_SEEDS:,}, not {seeds:,}")
    return seeds


def _searches(
    specs: Sequence[OptimizerSpec], tune: bool, space: Mapping[str, Any] | None, budget: int | None
) -> tuple[list[Search], int]:
    """A search for each optimizer, if tuning, and the number of trials that each gets."""
    if not tune:
        if space or budget:
            raise ValueError("a search space or a budget needs `tune`")
        return [], 0
    spaces = share_out(space or {}, specs)
    searches = [Search(each, spaces[each.label]) for each in specs]
    if budget is None:
        budget = max(search.natural_budget for search in searches)
    if not 2 <= checked("budget", Count, budget) <= MAX_TRIALS:
        raise ValueError(f"the budget must be from 2 to {MAX_TRIALS:,} trials, not {budget:,}")
    return searches, budget


def _trial_jobs(experiment: Experiment, trials: Sequence[Trial]) -> list[Job]:
    seed = experiment.seed + SEARCH_SEED_OFFSET
    return [experiment.job(search.spec, point, seed, is_trial=True) for search, point in trials]


def _search(
    experiment: Experiment, run: Run, searches: list[Search], trials: list[Trial], budget: int
) -> list[Record]:
    """Run rounds of trials until no search wants to go further."""
    finished = []
    while trials:
        records = run(_trial_jobs(experiment, trials))
        for (search, point), record in zip(trials, records, strict=True):
            search.observe(point, record)
        finished += records
        trials = [(search, point) for search in searches for point in search.extension(budget)]
    return finished


def _final_runs(
    experiment: Experiment, run: Run, searches: list[Search], trials: list[Record], repeats: int
) -> Results:
    """Run each optimizer on every seed, as it was given and with its search's best options."""
    seeds = range(experiment.seed, experiment.seed + repeats)
    given = [experiment.job(spec, {}, seed) for spec in experiment.optimizers for seed in seeds]
    winners = [experiment.job(s.spec, s.best, seed) for s in searches if s.best for seed in seeds]
    records = run(given + winners)
    untuned, tuned = records[: len(given)], records[len(given) :]
    if not searches:
        return experiment.finish(runs=untuned)
    outcomes = {search.spec.label: search.outcome() for search in searches}
    return experiment.finish(runs=tuned, baselines=untuned, trials=trials, search=outcomes)
