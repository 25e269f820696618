"""Give our gradients to torch's tensors. Many optimizers write to a `grad`, and some keep it."""

import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from ..core import Parameter, copy_of


def outputs_first(parameter: Parameter, array: np.ndarray) -> np.ndarray:
    """A view of an array of this parameter's shape, as torch would lay the layer out."""
    if parameter.role != "weight" or not parameter.output_axis:
        return array
    if array.ndim == 2:
        return array.T
    if parameter.output_axis == -1:  # A kernel of (…, inputs, outputs).
        return np.moveaxis(array, (-1, -2), (0, 1))
    return np.moveaxis(array, parameter.output_axis, 0)


def copied(tensor: torch.Tensor, parameter: Parameter, gradient: np.ndarray) -> torch.Tensor:
    """A new tensor that is laid out like `tensor`, as autograd's would be."""
    # torch takes no read-only array, but it transposes twice as fast as NumPy.
    own = torch.from_numpy(outputs_first(parameter, copy_of(gradient)))
    return own if own.stride() == tensor.stride() else torch.empty_like(tensor).copy_(own)


class Loan:
    """Tensors on arrays that we may want to use again, if nobody has kept them."""

    def __init__(self) -> None:
        self._views: list[weakref.ref[np.ndarray]] = []

    def of(self, array: np.ndarray) -> torch.Tensor:
        view = array.view()  # It lives for as long as any tensor uses this memory.
        self._views.append(weakref.ref(view))
        return torch.from_numpy(view)

    def is_returned(self) -> bool:
        return all(each() is None for each in self._views)


class Differentiable(torch.autograd.Function):
    """Gradients that can be differentiated again, by the owner's `hessian_times`."""

    @staticmethod
    def forward(ctx: Any, owner: Any, gradients: Mapping[str, Any], *_: Any) -> Any:
        ctx.owner, ctx.names = owner, list(gradients)
        return tuple(gradients.values())

    @staticmethod
    def backward(ctx: Any, *vectors: torch.Tensor) -> Any:
        parameters = [ctx.owner._parameters[name] for name in ctx.names]
        along = {each.name: np.empty_like(each.array) for each in parameters}
        for each, vector in zip(parameters, vectors, strict=True):
            outputs_first(each, along[each.name])[...] = vector.numpy(force=True)
        products = ctx.owner.hessian_times(along)
        return None, None, *[torch.tensor(outputs_first(p, products[p.name])) for p in parameters]
