"""Notes and progress for the user, on standard error."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

_wording = ContextVar[Callable[[str], str]]("wording", default=str)


def tell(note: str) -> None:
    """Print it above any progress bar. It names keywords in backticks, as errors do."""
    tqdm.write(_wording.get()(note), file=sys.stderr)


@contextlib.contextmanager
def worded_by(reword: Callable[[str], str]) -> Iterator[None]:
    """Pass notes through a function, as the command line does to turn keywords into flags."""
    token = _wording.set(reword)
    try:
        yield
    finally:
        _wording.reset(token)


def progress_bar(epochs: int | None, shown: bool) -> Any:
    """A log file gets only a few updates."""
    interval = 0.1 if sys.stderr.isatty() else 5
    return tqdm(total=epochs, unit="epoch", leave=False, disable=not shown, mininterval=interval)
