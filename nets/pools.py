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


@contextlib.contextmanager
def one_pool() -> Iterator[None]:
    """Our threads take over BLAS's limit, which is put back afterwards."""
    allowed = [pool.num_threads or 1 for pool in _blas().lib_controllers]
    # The setting is shared by the process, so two threads could each put back the other's.
    may_set = threading.current_thread() is threading.main_thread()
    with (
        thread_limit(min([thread_count(), *allowed])),
        _blas().limit(limits=1) if may_set else contextlib.nullcontext(),
    ):
        yield
