"""How many threads the compiled loops may use."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

MAX_THREADS = 64
_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")

_blas_holder = threading.Lock()
_limits: list[int] = []
_listeners: list[Callable[[int], None]] = []


@functools.cache
def usable_cores() -> int:
    from joblib import cpu_count  # Knows about affinity and container quotas.

    values = [os.environ.get(name, "").split(",")[0].strip() for name in _VARIABLES]
    return min(MAX_THREADS, cpu_count(), *[int(v) for v in values if v.isdigit() and int(v)])


def thread_count() -> int:
    """The lowest of the usable cores, the usual *_NUM_THREADS variables and any `thread_limit`."""
    return min([usable_cores(), *_limits])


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


@contextlib.contextmanager
def one_pool() -> Iterator[None]:
    """Let our threads take over BLAS's limit, and hold BLAS to one thread meanwhile.

    Two spinning pools fight over the cores, and BLAS's sums can change order with its threads.
    """
    with contextlib.ExitStack() as stack:
        # The setting is shared by the process, so two holders could each put back the other's.
        if _blas_holder.acquire(blocking=False):
            stack.callback(_blas_holder.release)
            allowed = {pool: pool.get_num_threads() or 1 for pool in _blas().lib_controllers}
            stack.enter_context(thread_limit(min([MAX_THREADS, *allowed.values()])))
            for pool, threads in allowed.items():
                stack.callback(pool.set_num_threads, threads)
                pool.set_num_threads(1)
        yield


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def on_thread_limit(listener: Callable[[int], None]) -> None:
    """Tell `listener` the thread count, now and whenever it changes."""
    _listeners.append(listener)
    _announce()


def _announce() -> None:
    for listener in _listeners:
        listener(thread_count())
