"""Worker processes on this machine. They end with their parent, and a crash fails one job."""

import contextlib
import faulthandler
import os
import re
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Any, Self

from ..user_code import is_users
from .jobs import Done
from .tasks import Parcel, Task, pack_tasks, work

SECONDS_BETWEEN_LOOKS = 0.1


class Pool(contextlib.ExitStack):
    """joblib maps each of a problem's large arrays into every worker from one file."""

    def __init__(self, workers: int, parcels: Mapping[str, Parcel]) -> None:
        super().__init__()
        self.workers, self.parcels = workers, parcels

    def __enter__(self) -> Self:
        # While a job runs it has a file here, in which a crash leaves its traceback.
        self.logs = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="voptim-")))
        # joblib replaces a worker that has grown, as one does that imports torch. No job is lost.
        self.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        self._processes = self.enter_context(contextlib.ExitStack())
        self._renew()
        return self

    def _renew(self) -> None:
        from joblib import Parallel

        self._processes.close()
        options: Any = {"initializer": _follow, "initargs": (os.getpid(),), "batch_size": 1}
        # Unless the backend is named, a caller that itself runs under joblib would get threads.
        parallel = Parallel(self.workers, "loky", "generator_unordered", mmap_mode="c", **options)
        self.parallel: Any = self._processes.enter_context(parallel)

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[str, Done]]:
        waiting = {task.job.key: task for task in tasks}
        while waiting:
            try:
                for key, done in self._start(list(waiting.values())):
                    del waiting[key]
                    yield key, done
            except BrokenExecutor as error:  # One death ends all the workers.
                begun = [
                    waiting.pop(log.name) for log in self.logs.iterdir() if log.name in waiting
                ]
                if not begun:
                    raise ChildProcessError(
                        "a worker process died between jobs: try `resume` with fewer `workers`"
                    ) from error
                yield from self._after_death(begun)

    def _start(self, tasks: Sequence[Task]) -> Iterator[tuple[str, Done]]:
        from joblib import delayed

        logged = delayed(_work_with_log)
        try:
            yield from self.parallel(
                logged(self.logs / task.job.key, self.parcels[task.job.part], packed)
                for task, packed in zip(tasks, pack_tasks(tasks), strict=True)
            )
        except BrokenExecutor:
            self._renew()  # joblib would start new workers too, but without our options.
            raise

    def _after_death(self, begun: Sequence[Task]) -> Iterator[tuple[str, Done]]:
        """A job that left no traceback fails only if its worker dies again, with no other busy."""
        for task in begun:
            log = self.logs / task.job.key
            try:
                if not log.read_bytes():
                    yield from self._start([task])
                    continue
            except BrokenExecutor:
                pass
            yield task.job.key, task.job.failure(_cause(log.read_text("utf-8", "replace")))


def _cause(log: str) -> str:
    """From what `faulthandler` wrote, which has the latest call first."""
    if not log:
        return "its process exited, or was killed, perhaps for want of memory"
    places = re.findall(r'File "(.*)", line (\d+)', log)
    own = [place for place in places if is_users(place[0])]
    where = "".join(f"{file}, line {line}: " for file, line in (own + places)[:1])
    _, _, kind = log.splitlines()[0].partition(": ")  # The words before it differ on Windows.
    return f"{where}its process crashed: {kind}"


def _work_with_log(log: Path, parcel: Parcel, packed: bytes) -> tuple[str, Done]:
    with log.open("w") as file:
        faulthandler.enable(file, all_threads=False)
        try:
            outcome = work(parcel, packed)
        finally:
            faulthandler.disable()
    log.unlink()
    return outcome


def _follow(parent_id: int) -> None:
    """Make a new worker end when its parent does, however that happens."""
    import psutil

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(SECONDS_BETWEEN_LOOKS)
        os._exit(1)

    # Ctrl-C reaches the whole process group. The parent answers it, and stops the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
