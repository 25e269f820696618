"""How a check says that something is wrong. One that passes returns a sentence instead."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from ...optim import CannotFuse
from ..user_code import users_frame

# A rule that calls sys.exit() has failed, whatever status it asks for.
ERRORS = (Exception, SystemExit)


class Failure(Exception):
    """A check's finding."""


class BadReference(Failure):
    """The reference is at fault, so nothing was learnt about the rule."""


def raised(error: BaseException) -> str:
    """The error, and the last line of the user's own code that it passed through."""
    if isinstance(error, CannotFuse):  # It has its own file and line.
        return f"has a @fused hook that cannot be compiled: {error}"
    message = " ".join(str(error).split())[:300]
    if isinstance(error, SystemExit):
        what = f"calls sys.exit({message})"
    else:
        what = f"raises {type(error).__name__}: {message}"
    if frame := users_frame(error):
        return f"{what} ({Path(frame.filename).name}, line {frame.lineno}: {frame.line})"
    return what


@contextlib.contextmanager
def circumstance(words: str) -> Iterator[None]:
    """Say in what circumstances the rule raised an error."""
    try:
        yield
    except Failure:
        raise
    except ERRORS as error:
        raise Failure(f"{words}, it {raised(error)}") from error
