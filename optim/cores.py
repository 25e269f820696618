"""How many threads the compiled loops may use."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator

MAX_THREADS = 64
_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")

_limits: list[int] = []
_listeners: list[Callable[[int], None]] = []


@functools.cache
def _allowed() -> int:
    from joblib import cpu_count  # Knows about affinity and container quotas.

    values = [os.environ.get(name, "").split(",")[0].strip() for name in _VARIABLES]
    return min(MAX_THREADS, cpu_count(), *[int(v) for v in values if v.isdigit() and int(v)])


def thread_count() -> int:
    """The lowest of the usable cores, the usual *_NUM_THREADS variables and any `thread_limit`."""
    return min([_allowed(), *_limits])


@contextlib.contextmanager
def thread_limit(threads: int) -> Iterator[None]:
    """Hold the compiled loops of this process to `threads`. Results do not depend on it."""
    if threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    _limits.append(threads)
    try:
        _announce()
        yield
    finally:
        _limits.remove(threads)
        _announce()


def on_thread_limit(listener: Callable[[int], None]) -> None:
    """Tell `listener` the thread count, now and whenever it changes."""
    _listeners.append(listener)
    _announce()


def _announce() -> None:
    for listener in _listeners:
        listener(thread_count())
