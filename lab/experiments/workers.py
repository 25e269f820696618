"""Where jobs run: in this process, in local worker processes, or on a Dask cluster."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...data import Dataset
from ...optim import thread_count
from ...optim.core import Count, checked
from .cluster import Cluster, connect
from .jobs import Done
from .pool import Pool
from .tasks import Task

Runner = Callable[[Sequence[Task]], Iterator[tuple[str, Done]]]
"""Yields each task's key and outcome as it ends, in any order."""


@dataclass(frozen=True)
class Workers:
    """`count` local processes, or those of a Dask `scheduler`."""

    count: int | None
    scheduler: str | None
    many_jobs: bool

    def __post_init__(self) -> None:
        if checked("workers", Count | None, self.count) and self.scheduler:
            raise ValueError("`workers` is for this machine; with `scheduler`, the cluster decides")

    @contextlib.contextmanager
    def start(
        self, data: Dataset, fingerprint: str, each_epoch: Callable[[Any], Any]
    ) -> Iterator[Runner]:
        def here(tasks: Sequence[Task]) -> Iterator[tuple[str, Done]]:
            for key, job, checkpoint in tasks:
                yield key, job.attempt(data, fingerprint, checkpoint, callbacks=[each_epoch])

        # One run of each is over sooner on this process's threads than workers can start.
        count = checked("workers", Count | None, self.count)
        count = count or (thread_count() if self.many_jobs else 1)
        if self.scheduler:
            with connect(self.scheduler) as client:
                yield Cluster(client, data, fingerprint).run
        elif count > 1:
            with Pool(count, data, fingerprint) as pool:
                yield pool.run
        else:
            yield here
