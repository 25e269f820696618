"""The stated limits. Each is checked before the work that it guards."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .errors import DataError

MAX_FILE_BYTES = 8 * 10**9
MAX_WORKBOOK_BYTES = 250 * 10**6  # Unzipped. A sheet cannot be read in pieces.
MAX_CLASSES = 10_000
MAX_CATEGORIES = 1_000  # In one text column; each becomes a feature.

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, which is nameless in version 2: the limit, and what counts against it.
_GROUP_FILES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def require_memory(size: float, purpose: str) -> None:
    """Refuse now what would swap, or be killed, later."""
    import psutil

    available = min([psutil.virtual_memory().available, *_room_in_containers()])
    if size > available:
        raise DataError(
            f"{purpose} needs about {size / 1e9:,.1f} GB of memory and {available / 1e9:,.1f} GB "
            "is available. Use fewer rows or columns."
        )


def _room_in_containers() -> Iterator[int]:
    """What is left under the limit of each Linux control group around us. psutil sees none."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents) if controller in _GROUP_FILES else ():
            folder, (limit, used) = _GROUPS / controller / group, _GROUP_FILES[controller]
            with suppress(OSError, ValueError, KeyError):  # No such group in here, or "max".
                usage = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield int((folder / limit).read_text()) - int(usage[used])
