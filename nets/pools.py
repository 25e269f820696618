"""One thread pool while training: ours, with BLAS held to a single thread.

Two spinning pools fight over the cores, and BLAS's sums can change order with its thread count.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController

from ..optim import thread_count, thread_limit

_blas = functools.cache(lambda: ThreadpoolController().select(user_api="blas"))
_lock = threading.Lock()
_limits = contextlib.ExitStack()
_users = 0


@contextlib.contextmanager
def one_pool() -> Iterator[None]:
    """Our threads take over BLAS's limit. The last Python thread to leave gives it back."""
    global _users
    with _lock:
        _users += 1
        if _users == 1:
            allowed = [pool.num_threads or 1 for pool in _blas().lib_controllers]
            _limits.enter_context(thread_limit(min([thread_count(), *allowed])))
            _limits.enter_context(_blas().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _limits.close()
