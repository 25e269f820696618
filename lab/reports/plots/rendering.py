"""Which figures each kind of results gets, and their bytes."""

import io
from collections.abc import Iterator
from dataclasses import dataclass

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ...results import Records
from .comparison import comparison_plots
from .looks import Plot
from .suite import suite_plots
from .sweep import sweep_plots

DPI = 120
PLOT_NAMES = (
    *("ranking", "differences", "loss", "accuracy", "test_loss", "validation_loss", "time"),
    *("rates", "updates", "sharpness"),
    *("leaderboard", "workloads", "adamw"),
    *("sweep", "sweep_rates", "sweep_target", "sweep_updates", "sweep_sharpness"),
)


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    png: bytes
    pdf: bytes | None


def figures(records: Records) -> Iterator[Plot]:
    """Each plot that has something to show. The first is the one that goes with the answer."""
    if "suite" in records.config:
        return suite_plots(records)
    if "sweep" in records.config:
        return sweep_plots(records)
    return comparison_plots(records)


def pictures(records: Records, pdf: bool = False) -> list[Picture]:
    return [
        Picture(name, caption, _png(figure), _pdf(figure) if pdf else None)
        for name, caption, figure in figures(records)
    ]


def _png(figure: Figure) -> bytes:
    figure.set_dpi(DPI)
    FigureCanvasAgg(figure).print_png(file := io.BytesIO())  # `savefig` would draw it twice.
    return file.getvalue()


def _pdf(figure: Figure) -> bytes:
    # Journals refuse Type 3 fonts, which are Matplotlib's default. 42 is TrueType.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(file := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
    return file.getvalue()
