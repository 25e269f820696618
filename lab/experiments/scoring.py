"""Score optimizers on a suite. Whatever its leaderboard has is not run again."""

from collections.abc import Sequence
from typing import cast

from ...optim import TAdamW, builtin_optimizers
from ..problems import Suite, Workload
from ..reports import Results
from ..results import (
    BUDGETS,
    REFERENCE,
    Config,
    Leaderboard,
    Point,
    Standings,
    curve_from,
    entries_from,
    read_leaderboard,
)
from ..user_code import OptimizerSpec, Reach
from .experiment import Experiment
from .folder import Folder, holding
from .jobs import Job, versions
from .race import Race, make_plan, seed_count
from .recipe import Recipe
from .running import raced
from .workers import Workers

RECIPE = Recipe(epochs=1, schedule="cosine", warmup=0.05)
_ADAMW = OptimizerSpec(REFERENCE, TAdamW)


class WorkloadRace(Race):
    """A trial records its test loss too, unseen by the search, so a winner need not run again.

    Its baselines are there to be timed: one more run of each optimizer, all in one round.
    """

    known_rate: float | None = None
    """In place of tuning."""
    is_timed = True

    def trial_job(self, spec: OptimizerSpec, point: Point, seed: int) -> Job:
        return self.experiment.job(spec, point, seed, ("validation", "test"), is_trial=True)

    winner_job = trial_job

    def baseline_jobs(self) -> list[Job]:
        seed, job = self.seeds[0], self.experiment.job
        if self.known_rate:
            return [job(_ADAMW, {"learning_rate": self.known_rate}, seed, scored=())]
        winners = [(each.spec, each.winners().get(seed)) for each in self.tunings if self.is_timed]
        return [job(spec, point, seed, scored=()) for spec, point in winners if point]

    def runs_to_come(self) -> int:
        return sum(tuning.trials_to_come() for tuning in self.tunings) + self.is_timed


def score_on(
    suite: Suite,
    specs: Sequence[OptimizerSpec],
    *,
    seed: int,
    seeds: int | None,
    rerun: bool,
    folder: Folder | None,
    workers: Workers,
    progress: bool,
) -> Results:
    shipped = Leaderboard()
    for each in suite.lineage:
        shipped |= read_leaderboard(each.leaderboard_file)
    if rerun:
        specs = [*specs, *_on_leaderboard(suite, shipped, but=specs)]
    board, races = Leaderboard(), []
    for workload in suite.workloads:
        wanted = range(seed, seed + seed_count(seeds, default=workload.seeds))
        board[workload.name] = _known(None if rerun else shipped.get(workload.name), wanted)
        races += _races(workload, specs, board[workload.name], wanted, folder)
    named = [_label(spec) for spec in specs]
    config = {"optimizers": named, "data": f"the {suite.name} suite", "seed": seed, "tune": True}
    config["suite"] = {"name": suite.name, "version": suite.version}
    most_seeds = seed_count(seeds, default=max(each.seeds for each in suite.workloads))
    config = cast(Config, config | RECIPE.config() | {"seeds": most_seeds, "parts": list(board)})
    with holding(folder, config), raced(races, workers, progress) as each:
        parts = {race.experiment.part: part for race, part in zip(races, each, strict=True)}
        for name, standings in board.items():
            _enter(standings, name, parts)
        used = each[0].versions if each else versions()
        results = Results(config, used, [], parts=dict(parts), leaderboard=board)
        if folder:
            results.save(folder.path)
    return results


def _is_stock(spec: OptimizerSpec) -> bool:
    """Whether it is a built-in as the leaderboard had it: its own name, no options, no patch."""
    is_built_in = builtin_optimizers().get(spec.label) is spec.cls
    return is_built_in and not spec.options and not Reach(spec.cls).digest


def _label(spec: OptimizerSpec) -> str:
    """On the leaderboard, a built-in's name means the built-in."""
    is_taken = spec.label in builtin_optimizers() and not _is_stock(spec)
    return f"{spec.label} (yours)" if is_taken else spec.label


def _on_leaderboard(
    suite: Suite, shipped: Leaderboard, but: Sequence[OptimizerSpec]
) -> list[OptimizerSpec]:
    last = shipped.get(suite.workloads[-1].name)
    labels = [label for label in (last["entries"] if last else ()) if label not in map(_label, but)]
    return [OptimizerSpec(label, builtin_optimizers()[label]) for label in labels]


def _known(shipped: Standings | None, seeds: range) -> Standings:
    """The shipped standings on these seeds, or empty ones if it lacks any of them."""
    if shipped is None or seeds.start or len(seeds) > len(shipped["curves"]):
        return Standings(curves=[], entries={})
    entries = {label: entry.copy() for label, entry in shipped["entries"].items()}
    for entry in entries.values():
        entry["seeds"] = entry["seeds"][: len(seeds)]
    return Standings(curves=shipped["curves"][: len(seeds)], entries=entries)


def _races(
    workload: Workload,
    specs: Sequence[OptimizerSpec],
    known: Standings,
    seeds: range,
    folder: Folder | None,
) -> list[WorkloadRace]:
    """One for the optimizers that are new, and AdamW's: at each budget, or only to be timed."""
    have = {REFERENCE, *known["entries"]}
    new = [OptimizerSpec(_label(s), s.cls, s.options) for s in specs if _label(s) not in have]
    if known["curves"] and not new:
        return []
    budgets = [1] if known["curves"] else BUDGETS
    problems = {budget: workload.problem(budget) for budget in budgets}

    def race(part: str, specs: list[OptimizerSpec], budget: float, tune: bool) -> WorkloadRace:
        place = folder.part(part) if folder else None
        experiment = Experiment(specs, problems[budget], RECIPE, seeds[0], place, part)
        made = WorkloadRace(
            experiment, make_plan(specs, len(seeds), tune), budget * workload.seconds
        )
        made.is_timed = budget == 1
        return made

    races = [race(workload.name, new, 1, tune=True)] if new else []
    if not known["curves"]:
        return races + [race(_at(workload.name, b), [_ADAMW], b, tune=True) for b in BUDGETS]
    timed = race(_timed(workload.name), [_ADAMW], 1, tune=False)
    timed.known_rate = known["entries"][REFERENCE]["seeds"][0]["learning_rate"]
    return [*races, timed]


def _at(workload: str, budget: float) -> str:
    return f"{workload}-{REFERENCE}-{budget:g}x"


def _timed(workload: str) -> str:
    return f"{workload}-{REFERENCE}-timed"


def _enter(standings: Standings, workload: str, parts: dict[str, Results]) -> None:
    """Add what was run on this workload."""
    if reference := parts.get(_at(workload, 1)):
        standings["curves"] = curve_from([parts[_at(workload, budget)] for budget in BUDGETS])
        standings["entries"] |= entries_from(reference, reference.baselines)
    if own := parts.get(workload):
        timed = reference.baselines if reference else parts[_timed(workload)].runs
        standings["entries"] |= entries_from(own, timed)
