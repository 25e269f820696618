"""Run things: `compare` and `fit`, their jobs, workers and folders."""

from .comparison import compare
from .folder import numbered_folder
from .model import Model, fit, predict
from .space import Range
from .surfaces import plot_paths

__all__ = ["Model", "Range", "compare", "fit", "numbered_folder", "plot_paths", "predict"]
