"""Jobs and problems on their way to another process."""

import contextlib
import io
import pickle
import sys
import threading
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from ...optim import thread_limit
from ..problems import Sampled, Trainable
from ..user_code import Reach
from .jobs import Done, Job
from .pickler import CodePickler

_kept: dict[str, Trainable] = {}  # In a worker, by its parcel's token.
# The threads of a Dask worker would share a problem's arrays, and torch's generator.
_one_at_a_time = threading.Lock()


class Task(NamedTuple):
    job: Job
    checkpoint: Path | None


class Parcel(NamedTuple):
    """A pickled problem. Its arrays stand apart, so that local workers can map one copy of them."""

    token: str
    pickled: np.ndarray
    arrays: list[np.ndarray]


def pack_problem(problem: Trainable) -> Parcel:
    arrays: list[np.ndarray] = []
    with _by_value(Reach(problem.parts_with_code())):
        _ArrayPickler(file := io.BytesIO(), arrays).dump(problem)
    return Parcel(uuid.uuid4().hex, np.frombuffer(file.getbuffer(), np.uint8), arrays)


def pack_tasks(tasks: Sequence[Task]) -> list[bytes]:
    packed = []
    with _by_value(Reach(*(task.job for task in tasks if task.job.code))):
        for task in tasks:
            CodePickler(file := io.BytesIO()).dump(task)
            packed.append(file.getvalue())
    return packed


def work(parcel: Parcel, packed: bytes) -> tuple[str, Done]:
    """Run in a worker. The task comes packed, so that only workers meet the user's classes."""
    job, checkpoint = pickle.loads(packed)
    with _one_at_a_time, thread_limit(1):
        problem = _kept.get(parcel.token) or _ArrayUnpickler(parcel).load()
        _kept.clear()
        if isinstance(problem, Sampled):  # JAX would compile a new copy's functions all over again.
            _kept[parcel.token] = problem
        return job.key, job.attempt(problem, checkpoint)


@contextlib.contextmanager
def _by_value(reach: Reach) -> Iterator[None]:
    """The user's code is sent too: a worker may lack the files, or hold an older version."""
    registered = cloudpickle.list_registry_pickle_by_value()
    own = [m for m in reach.modules if sys.modules.get(m.__name__) is m]
    own = [module for module in own if module.__name__ not in registered]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    except (TypeError, pickle.PicklingError) as error:
        raise ValueError(
            f"your code cannot be sent to workers ({error}): set `workers=1`"
        ) from None
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


class _ArrayPickler(CodePickler):
    def __init__(self, file: io.BytesIO, arrays: list[np.ndarray]) -> None:
        super().__init__(file)
        self._arrays, self._places = arrays, dict[int, int]()

    def persistent_id(self, obj: Any) -> int | None:
        if type(obj) not in (np.ndarray, np.memmap) or obj.dtype.hasobject:
            return None
        if id(obj) not in self._places:
            self._places[id(obj)] = len(self._arrays)
            self._arrays.append(obj)
        return self._places[id(obj)]


class _ArrayUnpickler(pickle.Unpickler):
    def __init__(self, parcel: Parcel) -> None:
        super().__init__(io.BytesIO(parcel.pickled.data))
        self._arrays = list(map(np.asarray, parcel.arrays))

    def persistent_load(self, pid: int) -> np.ndarray:
        return self._arrays[pid]
