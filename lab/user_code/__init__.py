"""Users' optimizers and files: find them by name, tell if they changed, and place their errors."""

from .blame import describe_error, is_users, users_frame
from .files import from_file
from .optimizers import (
    LAB_OPTIMIZERS,
    OptimizerSpec,
    resolve_optimizer,
    resolve_optimizers,
    share_out,
    with_options,
)
from .reach import UNREADABLE, Reach

__all__ = [
    "LAB_OPTIMIZERS",
    "UNREADABLE",
    "OptimizerSpec",
    "Reach",
    "describe_error",
    "from_file",
    "is_users",
    "resolve_optimizer",
    "resolve_optimizers",
    "share_out",
    "users_frame",
    "with_options",
]
