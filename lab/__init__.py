"""Check, compare, tune and use optimizers. Names load when first used, to keep start-up quick."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .checker import check_optimizer
    from .experiments import Model, Range, compare, fit, plot_paths, predict
    from .reports import Results

_HOMES = {
    "check_optimizer": "checker",
    "compare": "experiments",
    "Model": "experiments",
    "fit": "experiments",
    "predict": "experiments",
    "plot_paths": "experiments",
    "Results": "reports",
    "Range": "experiments",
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
