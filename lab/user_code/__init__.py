"""The optimizers and files that users name, and the line of theirs that an error came from."""

from .blame import users_frame
from .files import from_file
from .optimizers import (
    LAB_OPTIMIZERS,
    OptimizerSpec,
    resolve_optimizer,
    resolve_optimizers,
    share_out,
    with_options,
)

__all__ = [
    "LAB_OPTIMIZERS",
    "OptimizerSpec",
    "from_file",
    "resolve_optimizer",
    "resolve_optimizers",
    "share_out",
    "users_frame",
    "with_options",
]
