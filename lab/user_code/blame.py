"""Where in the user's own code an error came from."""

import sysconfig
import traceback
from pathlib import Path

_LIBRARIES = [
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")),
    *(Path(__file__).parents[2] / name for name in ("optim", "nets", "data", "lab")),
]


def users_frame(error: BaseException) -> traceback.FrameSummary | None:
    """The last line that the error passed through in a file outside the installed libraries."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        if path.is_file() and not any(map(path.is_relative_to, _LIBRARIES)):
            return frame
    return None
