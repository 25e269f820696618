"""The one training loop, and what watches it."""

from .loop import train
from .run import Callback, Diverged, History, Run

__all__ = ["Callback", "Diverged", "History", "Run", "train"]
