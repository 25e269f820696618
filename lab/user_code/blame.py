"""Where in the user's own code an error came from."""

import traceback
from pathlib import Path

from .installed import library_of


def is_users(file: str) -> bool:
    """Generated and compiled code has names such as "<string>" and "lib/parsers.pyx"."""
    return Path(file).is_absolute() and not file.endswith(".pyx") and not library_of(file)


def users_frame(error: BaseException) -> traceback.FrameSummary | None:
    """The last line of the user's that the error passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    return next((frame for frame in reversed(frames) if is_users(frame.filename)), None)


def describe_error(error: BaseException) -> str:
    """As "mine.py, line 7: NameError: …", with the user's last line or else the very last."""
    frame = users_frame(error) or traceback.extract_tb(error.__traceback__)[-1]
    text = f"sys.exit({error.code!r}) was called" if isinstance(error, SystemExit) else error
    return f"{frame.filename}, line {frame.lineno}: {type(error).__name__}: {text}"
