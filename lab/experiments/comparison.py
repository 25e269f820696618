"""`compare`: race optimizers from the same initial weights, on the same batches."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from ...optim.core import Whole, checked, unknown
from ..problems import SUITES, TorchProblem, problem_from
from ..reports import Results
from ..results import keep_format_1
from ..user_code import LAB_OPTIMIZERS, resolve_optimizers, with_options
from .experiment import Experiment
from .folder import open_folder
from .options import DEFAULT_DATA, Data, LearningRate, Options, Out, Resume, Seed
from .race import SEEDS_WHEN_TUNING, Race, make_plan
from .running import raced
from .scoring import score_on
from .sweep import compare_across, swept_setting
from .workers import Workers

Optimizers = Annotated[
    Any, "Names from `voptim list`, your own classes, another library's (optax.lion), or all."
]
OwnProblem = Annotated[Any, "Your own Problem or TorchProblem, in place of data and a net."]
SuiteName = Annotated[
    str | None, "Score against tuned AdamW on a fixed set of problems: quick, or full with torch."
]
Rerun = Annotated[bool, "With --suite, run the built-in optimizers again too. This is slow."]
Seeds = Annotated[int | None, f"Runs per optimizer. [default: 1, or {SEEDS_WHEN_TUNING} if tuning]"]
Tune = Annotated[
    bool, "Search for each optimizer's best rate, on validation rows, before the race."
]
Searched = Annotated[
    Mapping[str, Any] | None,
    "Tune an option too: beta1=0.8,0.9 or epsilon=1e-9..1e-3 or momentum=linear:0..0.9.",
]
Budget = Annotated[
    int | None,
    "Runs in tuning's first, coarse search. [default: 8, and more with --search]",
]
Sweep = Annotated[
    Mapping[str, Sequence[Any]] | None, "Tune and race at each value, as batch_size=16,64,256."
]
TargetLoss = Annotated[
    float | None, "Report the steps to reach this training loss. --tune then aims at that."
]
Processes = Annotated[int | None, "Local processes. [default: all cores, if tuning or repeating]"]
Scheduler = Annotated[str | None, "Run on the workers of the Dask scheduler at this address."]


def compare(
    data: Data = DEFAULT_DATA,
    optimizers: Optimizers = LAB_OPTIMIZERS,
    *,
    problem: OwnProblem = None,
    suite: SuiteName = None,
    rerun: Rerun = False,
    learning_rate: LearningRate = None,
    options: Options = None,
    seed: Seed = 0,
    seeds: Seeds = None,
    tune: Tune = False,
    space: Searched = None,
    budget: Budget = None,
    sweep: Sweep = None,
    target_loss: TargetLoss = None,
    workers: Processes = None,
    scheduler: Scheduler = None,
    out: Out = None,
    resume: Resume = False,
    progress: bool = True,
    **settings: Any,
) -> Results:
    """Train each optimizer on each seed, and return the results. `out` is a folder to save them in.

    They race on a net and its `data`, on a `Problem` or `TorchProblem` given as `data` or as
    `problem`, or on a `suite`. `optimizers` are names, "file.py:Class", classes or
    `functools.partial`s of classes, in a list or by label. The keys of `options` and `space` are
    "beta1", for all that have it, or "adam.beta1". `tune` first searches the rate, and all of
    `space`, for the lowest validation loss or the quickest way to `target_loss`: `budget` trials
    find the region, and then each seed has a search of its own. `settings` are the fields of
    `Recipe`, and the problem's own or else those of `TableSettings` and `data.load`.
    """
    specs = with_options(resolve_optimizers(optimizers), learning_rate, options)
    has_data = not (isinstance(data, str) and data == DEFAULT_DATA)
    if has_data + (problem is not None) + (suite is not None) > 1:
        raise ValueError("give only one of `data`, `problem` and `suite`")
    if suite is not None:
        others = {"space": space, "budget": budget, "sweep": sweep, "target_loss": target_loss}
        given = [*settings, *(name for name, value in others.items() if value is not None)]
        given += ["schedule" for spec in specs if "schedule" in spec.options]
        if given:
            raise ValueError(f"a suite treats every optimizer alike, so `{given[0]}` cannot be set")
        if suite not in SUITES:
            raise ValueError(unknown("suite", suite, SUITES))
        return score_on(
            SUITES[suite],
            specs,
            seed=checked("seed", Whole, seed),
            seeds=seeds,
            rerun=rerun,
            folder=open_folder(out, resume),
            workers=Workers(workers, scheduler, many_jobs=True),
            progress=progress,
        )
    if rerun:
        raise ValueError("`rerun` needs a `suite`")
    swept = None if sweep is None else swept_setting(sweep, settings)
    tune = tune or bool(swept)
    plan = make_plan(specs, seeds, tune, space, budget, target_loss)
    data = data if problem is None else problem_from(problem)
    # A torch model runs on one thread, so even one run of each is over sooner in workers.
    many_jobs = tune or plan.seeds > 1 or (isinstance(data, TorchProblem) and len(specs) > 1)
    place = Workers(workers, scheduler, many_jobs)
    experiment = Experiment.set_up(
        data, specs, settings, seed=seed, out=out, resume=resume, progress=progress, validated=tune
    )
    if swept:
        return compare_across(experiment, *swept, plan, place, progress)
    with raced([Race(experiment, plan)], place, progress) as (results,):
        if experiment.folder:
            if tune:
                keep_format_1(experiment.folder.path)
            results.save(experiment.folder.path)
    return results
