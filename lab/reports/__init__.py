"""Show results: tables, plots and the report. Matplotlib and Jinja load when first needed."""

from .contour_plots import Trail, draw_trails
from .results import Results

__all__ = ["Results", "Trail", "draw_trails"]
