"""Which jobs are done, and the progress of the rest."""

import sys
from collections.abc import Sequence
from typing import Any

from tqdm import tqdm

from .folder import Folder
from .jobs import Job, Record
from .workers import Runner


class Ledger:
    """Runs each job once: not again if it is in the folder, nor twice if it is asked for twice."""

    def __init__(self, runner: Runner, folder: Folder | None, bar: Any) -> None:
        self.runner, self.folder, self.bar = runner, folder, bar

    def records(self, jobs: Sequence[Job]) -> list[Record]:
        if not jobs:
            return []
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


def progress_bar(epochs: int, shown: bool) -> Any:
    """On standard error. A log file gets only a few updates."""
    interval = 0.1 if sys.stderr.isatty() else 5
    return tqdm(total=epochs, unit="epoch", leave=False, disable=not shown, mininterval=interval)
