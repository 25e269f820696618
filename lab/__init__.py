"""Check, compare, tune and use optimizers. Names load when first used, to keep start-up quick."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .checker import check_optimizer
    from .comparison import compare
    from .model import Model, fit, predict
    from .paths import plot_paths
    from .results import Results
    from .search import Range

_HOMES = {
    "check_optimizer": "checker",
    "compare": "comparison",
    "Model": "model",
    "fit": "model",
    "predict": "model",
    "plot_paths": "paths",
    "Results": "results",
    "Range": "search",
}
__all__ = [
    "Model",
    "Range",
    "Results",
    "check_optimizer",
    "compare",
    "fit",
    "plot_paths",
    "predict",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
