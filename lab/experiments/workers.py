"""Where jobs run: in this process, in local worker processes, or on a Dask cluster.

Each place gives a function that takes jobs, and yields (key, record) as they end, in any order.
"""

import contextlib
import functools
import pickle
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from ...data import Dataset
from ...optim import thread_count, thread_limit
from ...optim.core import Count, checked
from .jobs import Job

Task = tuple[Job, Path | None]  # With the place for its checkpoint.
Runner = Callable[[Sequence[Task]], Iterator[tuple[str, dict[str, Any]]]]
CONNECT_SECONDS = 5
WORKER_SECONDS = 60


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
    def start(self, data: Dataset, each_epoch: Callable[[Any], Any]) -> Iterator[Runner]:
        if self.scheduler:
            with connect(self.scheduler) as client, cluster(data, client) as runner:
                yield runner
            return
        # One run of each is over sooner on this process's threads than workers can start.
        count = self.count or (thread_count() if self.many_jobs else 1)
        with local_pool(data, count) if count > 1 else in_process(data, each_epoch) as runner:
            yield runner


def _work(data: Dataset, packed: bytes) -> tuple[str, dict[str, Any]]:
    """Run in a worker. The job comes packed, so that only workers meet the user's classes."""
    key, job, fingerprint, checkpoint = pickle.loads(packed)
    with thread_limit(1):
        return key, job.run(data, fingerprint, checkpoint)[1]


def _pack(job: Job, data: Dataset, checkpoint: Path | None) -> bytes:
    return cloudpickle.dumps((job.key, job, data.fingerprint, checkpoint))


@contextlib.contextmanager
def in_process(data: Dataset, each_epoch: Callable[[Any], Any]) -> Iterator[Runner]:
    yield lambda tasks: (
        (job.key, job.run(data, data.fingerprint, checkpoint, callbacks=[each_epoch])[1])
        for job, checkpoint in tasks
    )


@contextlib.contextmanager
def local_pool(data: Dataset, workers: int) -> Iterator[Runner]:
    """joblib maps the data's arrays into every worker from one file."""
    from joblib import Parallel, delayed

    # Ctrl-C reaches the whole process group. This process answers it, and stops the workers.
    deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    options: Any = {"return_as": "generator_unordered", "batch_size": 1, **deaf}
    try:
        with Parallel(workers, **options) as pool:
            parallel: Any = pool
            yield lambda tasks: parallel(
                delayed(_work)(data, _pack(job, data, checkpoint)) for job, checkpoint in tasks
            )
    except BrokenExecutor as error:
        message = "a worker process died, perhaps out of memory: try --resume with fewer --workers"
        raise ChildProcessError(message) from error


@contextlib.contextmanager
def connect(address: str) -> Iterator[Any]:
    """A Dask client whose scheduler has at least one worker."""
    try:
        from distributed import Client
    except ImportError:
        raise ImportError("--scheduler needs Dask: install voptim's extra [dask]") from None
    try:
        client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise TimeoutError(
                f"no worker joined: start one with `dask worker {address}`"
            ) from None
        yield client


@contextlib.contextmanager
def cluster(data: Dataset, client: Any) -> Iterator[Runner]:
    """Workers may not see our disk, so they keep no checkpoints. Dask reruns a lost job."""
    from distributed import KilledWorker, as_completed

    # As a task's result, unlike scattered data, it can be made again if its workers all die.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(functools.partial(_same, data), pure=False)

    def run(tasks: Sequence[Task]) -> Iterator[tuple[str, dict[str, Any]]]:
        futures = [client.submit(_work, shared, _pack(j, data, None), pure=False) for j, _ in tasks]
        return (future.result() for future in as_completed(futures, loop=client.loop))

    try:
        yield run
    except (KilledWorker, CancelledError) as error:
        raise ConnectionError(f"the cluster failed; --resume runs the rest. {error}") from error


def _same(data: Dataset) -> Dataset:
    return data
