"""Record calls on fixed arrays once, and repeat them without the Python that led to them."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

recording: dict[int, list[Callable[[], Any]]] = {}  # By thread.


@contextlib.contextmanager
def record() -> Iterator[list[Callable[[], Any]]]:
    """List this thread's calls to `fused` rules, to kernels and through `call`."""
    try:
        yield recording.setdefault(threading.get_ident(), [])
    finally:
        del recording[threading.get_ident()]


def note(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> None:
    if (calls := recording.get(threading.get_ident())) is not None:
        calls.append(functools.partial(function, *arguments, **keywords))


def call(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Call a function that writes its result into an array, such as a ufunc with `out`."""
    if recording:
        note(function, *arguments, **keywords)
    return function(*arguments, **keywords)
