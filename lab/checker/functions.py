"""A reference written as a function, driven as an optimizer."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any

import numpy as np

from ...optim import Parameter, State, VOptimizer
from ...optim.core import total_norm
from .failures import BadReference

SIGNATURE = "(w, g, state, rate, step)"
EXTRAS = ("loss", "norm", "gradient_at", "hessian_times", "rng")


class Function(VOptimizer):
    """Its `memories` are plain dicts, as the function may keep anything in them."""

    _rule: Callable[..., Any]
    _extras: list[str]

    def __init__(self, parameters: Any, **options: Any) -> None:
        super().__init__(parameters, **options)
        self.memories: dict[str, dict[str, Any]] = {name: {} for name in self.parameters}

    def before_step(self, parameters: list[Parameter]) -> None:
        if "norm" in self._extras:
            self.norm = total_norm([each.gradient for each in parameters])

    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        memory, step = self.memories[self.parameter.name], self.parameter.step
        own = {"gradient_at": self._gradient_at, "hessian_times": self._hessian_times}
        extras = {name: own.get(name) or getattr(self, name) for name in self._extras}
        new = self._rule(weights.copy(), gradients.copy(), memory, self.rate, step, **extras)
        if np.shape(new) != weights.shape:
            raise BadReference("must return the new w")
        weights[...] = new

    UpdateBiases = UpdateWeights

    # In the checker's losses an array's gradient depends on no other array, so these are exact.

    def _gradient_at(self, weights: np.ndarray) -> np.ndarray:
        live = self.parameter.array
        before, live[...] = live.copy(), weights
        gradient = self.evaluate()[1][self.parameter.name]
        live[...] = before
        return gradient

    def _hessian_times(self, vector: np.ndarray) -> np.ndarray:
        return self.hessian_times({self.parameter.name: vector})[self.parameter.name]


def as_class(function: Callable[..., Any]) -> type[VOptimizer]:
    try:
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        extras = [name for name in list(signature.parameters)[5:] if name in EXTRAS]
        signature.bind(*range(5), **dict.fromkeys(extras))
    except TypeError:
        raise ValueError(
            f"a reference function takes {SIGNATURE}, then any of {', '.join(EXTRAS)}, "
            "and returns the new w"
        ) from None
    return type("Reference", (Function,), {"_rule": staticmethod(function), "_extras": extras})


def memories(optimizer: VOptimizer) -> dict[str, dict[str, Any]]:
    """Each array's live state by slot, whether the reference is a function or a class."""
    if isinstance(optimizer, Function):
        return optimizer.memories
    return {name: vars(state) for name, state in optimizer.state.items()}
