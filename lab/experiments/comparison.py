"""`compare`: race optimizers on the same initial weights and the same batches."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

from ...optim.core import Count, checked
from ..reports import Results
from ..results import Point, Run, keep_format_1
from ..user_code import LAB_OPTIMIZERS, OptimizerSpec, resolve_optimizers, share_out, with_options
from .experiment import Experiment
from .jobs import Job
from .options import Data, LearningRate, Options, Out, Resume, Seed
from .search import Search, score
from .space import TRIALS_PER_OPTION, Space
from .tuning import Tuning
from .workers import Workers

Runner = Callable[[Sequence[Job]], list[Run]]
SEEDS_WHEN_TUNING = 5
MAX_SEEDS = 10_000
MAX_BUDGET = 10_000
MAX_TRIALS = 100_000  # Of one optimizer, over all seeds.

Optimizers = Annotated[Any, "Names from `voptim list`, your own classes, or all."]
Seeds = Annotated[int | None, f"Runs per optimizer. [default: 1, or {SEEDS_WHEN_TUNING} if tuning]"]
Tune = Annotated[bool, "First search each optimizer's rate on validation rows."]
Searched = Annotated[
    Mapping[str, Any] | None,
    "Also search an option: beta1=0.8,0.9 or epsilon=1e-9..1e-3 or momentum=linear:0..0.9.",
]
Budget = Annotated[
    int | None, "Trials in each optimizer's first search. [default: 8 for the rate alone]"
]
TargetLoss = Annotated[
    float | None, "Report the work to reach this training loss, and tune for it."
]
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
    space: Searched = None,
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
    "adam.beta1". `tune` first searches the rate, and all of `space`, for the lowest validation
    loss or the quickest way to `target_loss`: `budget` trials find the region, and then each seed
    has a search of its own. `settings` are the fields of `Recipe` and keywords of `data.load`.
    """
    specs = with_options(resolve_optimizers(optimizers), learning_rate, options)
    seeds = _seeds(seeds, tune)
    spaces, budget = _spaces(specs, tune, space, budget, seeds)
    target_loss = checked("target_loss", float | None, target_loss)
    plan: dict[str, Any] = {"seeds": seeds, "tune": tune, "target_loss": target_loss}
    place = Workers(workers, scheduler, many_jobs=tune or seeds > 1)
    experiment = Experiment.set_up(
        data, specs, settings, seed=seed, out=out, resume=resume, progress=progress, validated=tune
    )
    final_seeds = range(experiment.seed, experiment.seed + seeds)
    # One start can follow the loss down to the best rate. Epochs to a target are too flat for that.
    is_simple = not space and budget <= TRIALS_PER_OPTION and target_loss is None
    draws = 1 if is_simple else math.ceil(budget / 2)
    tunings = [Tuning(spec, each, final_seeds, budget, draws) for spec, each in spaces]
    if tune:
        # A bad point must show before the folder is taken.
        _next_trials(experiment, tunings, target_loss)
        plan |= {"budget": budget, "space": {t.spec.label: t.space.plain() for t in tunings}}
    with experiment.start(plan, place) as run:
        trials = _tune(experiment, run, tunings, target_loss)
        return _final_runs(experiment, run, tunings, trials, final_seeds)


def _seeds(given: int | None, tune: bool) -> int:
    seeds = checked("seeds", Count | None, given) or (SEEDS_WHEN_TUNING if tune else 1)
    if seeds > MAX_SEEDS:
        raise ValueError(f"`seeds` must be at most {MAX_SEEDS:,}, not {seeds:,}")
    return seeds


def _spaces(
    specs: Sequence[OptimizerSpec],
    tune: bool,
    given: Mapping[str, Any] | None,
    budget: int | None,
    seeds: int,
) -> tuple[list[tuple[OptimizerSpec, Space]], int]:
    """What to search for each optimizer, if tuning, and the budget that each gets."""
    if not tune:
        if given or budget:
            raise ValueError("a search space or a budget needs `tune`")
        return [], 0
    shares = share_out(given or {}, specs)
    spaces = [(spec, Space(shares[spec.label], spec.cls.defaults())) for spec in specs]
    if budget is None:
        budget = max(2, *(space.natural_budget for _, space in spaces))
    most = min(MAX_BUDGET, MAX_TRIALS // seeds)
    if not 2 <= checked("budget", Count, budget) <= most:
        raise ValueError(f"with {seeds:,} seeds, `budget` must be 2 to {most:,}, not {budget:,}")
    return spaces, budget


def _next_trials(
    experiment: Experiment, tunings: Sequence[Tuning], target: float | None
) -> list[tuple[Search, Point, Job]]:
    # A target is a loss on the whole training set, which trials otherwise do not measure.
    job = functools.partial(experiment.job, is_trial=True, rescore=target is not None)
    return [
        (search, point, job(tuning.spec, point, search.seed))
        for tuning in tunings
        for search, point in tuning.next_trials()
    ]


def _tune(
    experiment: Experiment, run: Runner, tunings: Sequence[Tuning], target: float | None
) -> list[Run]:
    """Run rounds of trials until no search wants to go further."""
    finished = []
    while trials := _next_trials(experiment, tunings, target):
        records = run([job for _, _, job in trials])
        for (search, point, _), record in zip(trials, records, strict=True):
            search.tried.append((point, score(record, target)))
        finished += records
    return finished


def _final_runs(
    experiment: Experiment, run: Runner, tunings: Sequence[Tuning], trials: list[Run], seeds: range
) -> Results:
    """Run each optimizer on every seed, as it was given and as that seed's search would have it."""
    given = [experiment.job(spec, {}, seed) for spec in experiment.optimizers for seed in seeds]
    winners = [
        experiment.job(tuning.spec, point, seed)
        for tuning in tunings
        for seed, point in tuning.winners().items()
    ]
    records = run(given + winners)
    untuned, tuned = records[: len(given)], records[len(given) :]
    if not tunings:
        return experiment.finish(runs=untuned)
    if experiment.folder:
        keep_format_1(experiment.folder.path)
    outcomes = {tuning.spec.label: tuning.outcome() for tuning in tunings}
    return experiment.finish(runs=tuned, baselines=untuned, trials=trials, search=outcomes)
