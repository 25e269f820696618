"""Run things: `compare` and `fit`, their jobs, workers and folders."""

from .comparison import compare
from .folder import numbered_folder
from .literals import assignment, literal
from .model import Model, fit, predict
from .notes import worded_by
from .options import Options
from .recipe import Recipe
from .schedules import SCHEDULES
from .space import Range
from .surfaces import plot_paths

__all__ = [
    "SCHEDULES",
    "Model",
    "Options",
    "Range",
    "Recipe",
    "assignment",
    "compare",
    "fit",
    "literal",
    "numbered_folder",
    "plot_paths",
    "predict",
    "worded_by",
]
