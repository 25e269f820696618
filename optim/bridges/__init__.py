"""Our rules in PyTorch and optax, and theirs here. Neither library is imported until it is used."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Iterator
from typing import Any

from ..base import VOptimizer
from ..core import Parameter
from .foreign import Foreign
from .signatures import arguments_of

__all__ = [
    "Foreign",
    "as_optax",
    "as_torch",
    "bridged",
    "from_optax",
    "from_torch",
    "installed",
    "seeded",
    "torch_parameters",
]

_EXTRAS = {"torch": "torch", "optax": "optax", "jax": "optax"}


def as_torch(cls: type[VOptimizer]) -> Any:
    """A subclass of `torch.optim.Optimizer` that takes this rule's steps."""
    with installed():
        from .torch_out import optimizer_class
    return optimizer_class(_rule(cls, "as_torch"))


def as_optax(cls: type[VOptimizer], **options: Any) -> Any:
    """An `optax.GradientTransformation` that takes this rule's steps.

    `learning_rate` may be an optax schedule. `roles` maps patterns of leaves' names to their roles,
    and `output_axis` is the axis of a layer's outputs: the last, unless it is given.
    """
    with installed():
        from .optax_out import transformation
    return transformation(_rule(cls, "as_optax"), **options)


def from_torch(source: Any) -> type[VOptimizer]:
    """A `VOptimizer` around a torch optimizer class, or a function `(params, …)` that makes one."""
    with installed():
        from .torch_in import FromTorch
    return FromTorch.around(source)


def from_optax(source: Any) -> type[VOptimizer]:
    """A `VOptimizer` around a function that makes a `GradientTransformation`, as `optax.lion`."""
    with installed():
        from .optax_in import FromOptax
    return FromOptax.around(source)


def torch_parameters(model: Any) -> list[Parameter]:
    """Views of a CPU model's trainable tensors, each with its name, role and axis of outputs."""
    from .torch_models import parameters_of

    return parameters_of(model)


def bridged(given: Any) -> Any:
    """The `VOptimizer` for a torch class or an optax factory. Anything else is kept."""
    inner = given.func if isinstance(given, functools.partial) else given
    if isinstance(inner, type):
        torch = sys.modules.get("torch")
        return from_torch(given) if torch and issubclass(inner, torch.optim.Optimizer) else given
    if inspect.isfunction(inner) and "optax" in sys.modules:
        is_optaxs = inner.__module__.partition(".")[0] == "optax"
        if is_optaxs or next(iter(arguments_of(inner)), "") in Foreign.RATE_NAMES:
            return from_optax(given)
    return given


def seeded(seed: int) -> contextlib.AbstractContextManager[None]:
    """Seed the global generators of torch, NumPy and Python, and then put them back."""
    from . import torch_needs

    return torch_needs.seeded(seed)


@contextlib.contextmanager
def installed() -> Iterator[None]:
    """Say how to get PyTorch or optax, if an import fails for want of it."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        message = f"{error.name} is not installed: pip install 'voptim[{_EXTRAS[error.name]}]'"
        raise ModuleNotFoundError(message, name=error.name) from None


def _rule(cls: Any, function: str) -> type[VOptimizer]:
    if not (isinstance(cls, type) and issubclass(cls, VOptimizer)) or inspect.isabstract(cls):
        raise TypeError(f"{function} takes an optimizer class, such as TAdam, not {cls!r}")
    return cls
