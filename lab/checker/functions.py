"""A reference written as a function, driven as an optimizer."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from ...optim import State, VOptimizer
from .failures import BadReference

SIGNATURE = "(w, g, state, rate, step)"


class Function(VOptimizer):
    """Its `memories` are plain dicts, as the function may keep anything in them."""

    _rule: Callable[..., Any]

    def __init__(self, parameters: Any, **options: Any) -> None:
        super().__init__(parameters, **options)
        self.memories: dict[str, dict[str, Any]] = {name: {} for name in self.parameters}

    def UpdateWeights(self, weights: np.ndarray, gradients: np.ndarray, state: State) -> None:
        memory, step = self.memories[self.parameter.name], self.parameter.step
        new = self._rule(weights.copy(), gradients.copy(), memory, self.rate, step)
        if np.shape(new) != weights.shape:
            raise BadReference("must return the new w")
        weights[...] = new

    UpdateBiases = UpdateWeights


def as_class(function: Callable[..., Any]) -> type[VOptimizer]:
    try:
        inspect.signature(function).bind(*range(5))
    except TypeError:
        raise ValueError(f"a reference function takes {SIGNATURE} and returns the new w") from None
    return type("Reference", (Function,), {"_rule": staticmethod(function)})


def memories(optimizer: VOptimizer) -> dict[str, dict[str, Any]]:
    """Each array's live state by slot, whether the reference is a function or a class."""
    if isinstance(optimizer, Function):
        return optimizer.memories
    return {name: vars(state) for name, state in optimizer.state.items()}
