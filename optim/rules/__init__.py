"""One file for each built-in optimizer."""

from .adam import TAdam

__all__ = ["TAdam"]  # The default of `minimize`. `optim` exports them all.
