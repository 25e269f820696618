"""Jobs on a Dask cluster, whose workers may not see our disk, and so keep no checkpoints."""

import contextlib
import functools
import queue
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from typing import Any

from .jobs import Done
from .notes import tell
from .tasks import Parcel, Task, pack_tasks, work

CONNECT_SECONDS = 5
WORKER_SECONDS = 60
SECONDS_BETWEEN_LOOKS = 2
_FAILED = "the cluster failed; `resume` runs the rest."


@contextlib.contextmanager
def connect(address: str) -> Iterator[Any]:
    """A Dask client whose scheduler has at least one worker."""
    try:
        from distributed import Client
    except ImportError:
        raise ImportError("`scheduler` needs Dask: install voptim's extra [dask]") from None
    try:
        client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        _require_worker(client, "")
        if any(threads > 1 for threads in client.nthreads().values()):
            tell("Each worker runs one job at a time. Use --nthreads 1, and more --nworkers.")
        yield client


def _require_worker(client: Any, advice: str) -> None:
    if client.nthreads():
        return
    address = client.scheduler.address
    tell(f"{address} has no worker. Waiting {WORKER_SECONDS} s for one.")
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        start = f"start one with 'dask worker {address}'"
        raise TimeoutError(f"no worker joined: {start}{advice}") from None


class Cluster:
    """Dask reruns a lost job, and gives up on one that has killed several workers."""

    def __init__(self, client: Any, parcels: Mapping[str, Parcel]) -> None:
        self.client = client
        # As a task's result, unlike scattered data, it can be made again if its workers all die.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self.parcels = {
                part: client.submit(functools.partial(_same, parcel), pure=False)
                for part, parcel in parcels.items()
            }

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[str, Done]]:
        suspects = []
        for task, outcome in self._outcomes(tasks):
            if outcome:
                yield outcome
            else:
                suspects.append(task)
        # Dask also blames the jobs that were waiting on a worker that died, so each is tried alone.
        for task in suspects:
            ((_, outcome),) = self._outcomes([task])
            reason = "each worker that ran it died: see their logs"
            yield outcome or (task.job.key, task.job.failure(reason))

    def _outcomes(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, tuple[str, Done] | None]]:
        """As they end, with None for a job that Dask has given up on."""
        packed = pack_tasks([task._replace(checkpoint=None) for task in tasks])
        futures = {
            self.client.submit(work, self.parcels[task.job.part], each, pure=False): task
            for task, each in zip(tasks, packed, strict=True)
        }
        for future in self._as_completed(futures):
            outcome = self._result(future)
            future.release()  # Or Dask would run it again if its worker died.
            yield futures[future], outcome

    def _as_completed(self, futures: Collection[Any]) -> Iterator[Any]:
        ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for future in futures:
            future.add_done_callback(ended.put)
        left = len(futures)
        while left:
            try:
                yield ended.get(timeout=SECONDS_BETWEEN_LOOKS)
                left -= 1
            except queue.Empty:
                self._require_cluster()

    def _result(self, future: Any) -> tuple[str, Done] | None:
        """A result is lost with its worker, and may then have to wait for another."""
        from distributed import KilledWorker

        while True:
            try:
                return future.result(timeout=SECONDS_BETWEEN_LOOKS)
            except KilledWorker:
                return None
            except CancelledError as error:
                raise ConnectionError(f"{_FAILED} {error}") from error
            except TimeoutError:
                if future.status == "error":  # The job's own.
                    raise
                self._require_cluster()

    def _require_cluster(self) -> None:
        try:
            _require_worker(self.client, ", and `resume` runs the rest")
        except TimeoutError:
            raise
        except Exception as error:  # A client that has lost its scheduler fails in several ways.
            raise ConnectionError(f"{_FAILED} {error}") from error


def _same(parcel: Parcel) -> Parcel:
    return parcel
