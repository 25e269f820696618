"""Which jobs are done, and the progress of the rest."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...data import Dataset
from ..results import Run, judged
from .folder import Folder
from .jobs import Done, Job
from .notes import tell
from .tasks import Task
from .workers import Runner


class Ledger:
    """Runs each job once: not again if it is in the folder, nor twice if it is asked for twice."""

    def __init__(self, runner: Runner, data: Dataset, folder: Folder | None, bar: Any) -> None:
        self.runner, self.data, self.folder, self.bar = runner, data, folder, bar
        self.done: dict[str, Done] = {}
        self._reported: set[tuple[str, str | None]] = set()

    def records(self, jobs: Sequence[Job]) -> list[Run]:
        """The jobs' records, in order. Raises ValueError if every job so far has failed."""
        keys = [job.key for job in jobs]
        missing = {key: job for key, job in zip(keys, jobs, strict=True) if key not in self.done}
        self.done |= {key: done for key, job in missing.items() if (done := self._saved(job))}
        self._run({key: job for key, job in missing.items() if key not in self.done})
        records = [self.done[key].record for key in keys]
        if records and all(done.record.get("failed") for done in self.done.values()):
            raise ValueError(
                f"every run failed. {records[0]['optimizer']} {records[0]['diverged']}"
            )
        for record in records:
            self._report_failure(record)
        return records

    def versions(self) -> dict[str, str]:
        """Those that did the work. Where workers or earlier commands differ, all are listed."""
        found: dict[str, set[str]] = {}
        for done in self.done.values():
            for name, version in done.versions.items():
                found.setdefault(name, set()).add(version)
        return {name: ", ".join(sorted(versions)) for name, versions in found.items()}

    def _saved(self, job: Job) -> Done | None:
        done = self.folder.finished(job) if self.folder else None
        if done and "initial_loss" not in done.record:  # Format 1 took a blow-up for a result.
            return done._replace(record=judged(done.record, job.initial_loss(self.data)))
        return done

    def _run(self, jobs: Mapping[str, Job]) -> None:
        if not jobs:
            return
        folder, bar = self.folder, self.bar
        tasks = [
            Task(key, job, folder.checkpoint(job) if folder and not job.is_trial else None)
            for key, job in jobs.items()
        ]
        counted = bar.total
        bar.total += sum(job.recipe.epochs for job in jobs.values())
        bar.set_description("search" if tasks[0].job.is_trial else "runs")
        for key, done in self.runner(tasks):
            self.done[key] = done
            if folder and not done.record.get("failed"):  # Resuming tries a failed one again.
                folder.finish(jobs[key], done)
            counted += jobs[key].recipe.epochs
            bar.update(counted - bar.n)

    def _report_failure(self, record: Run) -> None:
        label, reason = record["optimizer"], record["diverged"]
        if record.get("failed") and (label, reason) not in self._reported:
            self._reported.add((label, reason))
            tell(f"{label}, at rate {record['learning_rate']:g}, {reason}")
