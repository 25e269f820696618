"""The one training loop, and what watches it."""

from .callbacks import Callback
from .loop import train
from .run import Diverged, History, Run

__all__ = ["Callback", "Diverged", "History", "Run", "train"]
