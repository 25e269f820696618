"""Work on pieces of a large input, on several cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Piece = TypeVar("Piece")
Result = TypeVar("Result")
_THREADS = min(4, os.cpu_count() or 1)


def in_threads(work: Callable[[Piece], Result], pieces: Iterable[Piece]) -> Iterator[Result]:
    """Results in order, as from Executor.map, but with only a few pieces in memory at a time."""
    with ThreadPoolExecutor(_THREADS) as pool:
        running: deque[Future[Result]] = deque()
        for piece in pieces:
            running.append(pool.submit(work, piece))
            if len(running) > _THREADS:
                yield running.popleft().result()
        yield from (future.result() for future in running)
