"""The one error that bad input raises, and small helps for wording it."""

from collections.abc import Collection
from itertools import islice


class DataError(ValueError):
    """Data that cannot be used as it is. The message names the cause and the way out."""


def listed(items: Collection[object], most: int = 10) -> str:
    """Quote the first few items and count the rest."""
    shown = ", ".join(repr(item) for item in islice(items, most))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
