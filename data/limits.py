"""The stated limits. Each is checked before the work that it guards."""

from .errors import DataError

MAX_FILE_BYTES = 8 * 10**9
MAX_WORKBOOK_BYTES = 250 * 10**6  # Unzipped. A sheet cannot be read in pieces.
MAX_CLASSES = 10_000
MAX_CATEGORIES = 1_000  # In one text column; each becomes a feature.


def require_memory(size: float, purpose: str) -> None:
    """Refuse now what would swap, or be killed, later."""
    import psutil

    available = psutil.virtual_memory().available
    if size > available:
        raise DataError(
            f"{purpose} needs about {size / 1e9:,.1f} GB of memory and {available / 1e9:,.1f} GB "
            "is available. Use fewer rows or columns."
        )


def looks_like_ids(distinct: int, rows: int) -> bool:
    """Whether nearly every row has a value of its own, so that none could be learnt."""
    return rows >= 10 and distinct > 0.9 * rows
