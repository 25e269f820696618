"""Look for mistakes in an optimizer."""

from .checking import check_optimizer
from .report import Report, Verdict

__all__ = ["Report", "Verdict", "check_optimizer"]
