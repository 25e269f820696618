"""A job on its way to another process."""

import io
import marshal
import pickle
import sys
from collections.abc import Sequence
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

import cloudpickle

from ...data import Dataset
from ...optim import thread_limit
from ..user_code import Reach
from .jobs import Done, Job


class Task(NamedTuple):
    key: str
    job: Job
    checkpoint: Path | None


def pack(tasks: Sequence[Task]) -> dict[str, bytes]:
    """By key. The user's code goes too: a worker may lack the files, or hold an older version."""
    own = Reach(*(task.job for task in tasks if task.job.code)).modules
    registered = cloudpickle.list_registry_pickle_by_value()
    own = [m for m in own if sys.modules.get(m.__name__) is m and m.__name__ not in registered]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return {task.key: _pickled(task) for task in tasks}
    except (TypeError, pickle.PicklingError) as error:
        raise ValueError(
            f"your code cannot be sent to workers ({error}): set `workers=1`"
        ) from None
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


class _Pickler(cloudpickle.Pickler):
    """Keeps the name of a function's file, which cloudpickle drops and an error's message needs."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):
            return marshal.loads, (marshal.dumps(obj),)
        return super().reducer_override(obj)


def _pickled(task: Task) -> bytes:
    _Pickler(file := io.BytesIO()).dump(task)
    return file.getvalue()


def work(data: Dataset, fingerprint: str, packed: bytes) -> tuple[str, Done]:
    """Run in a worker. The task comes packed, so that only workers meet the user's classes."""
    key, job, checkpoint = pickle.loads(packed)
    with thread_limit(1):
        return key, job.attempt(data, fingerprint, checkpoint)
