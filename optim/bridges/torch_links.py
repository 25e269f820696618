"""The NumPy array through which a rule steps one torch tensor."""

from typing import Any

import numpy as np
import torch

_IN_PLACE = (torch.float32, torch.float64)


def refuse_unsupported(name: str, tensor: torch.Tensor, what: str = "") -> None:
    if tensor.layout is not torch.strided:
        raise TypeError(
            f"{what}{name!r} is sparse ({tensor.layout}), and a rule takes dense arrays"
        )
    if tensor.is_complex():
        raise TypeError(f"{what}{name!r} is complex ({tensor.dtype}), and a rule takes real arrays")


class Link:
    """`array` is the tensor's own memory if NumPy can use that, and otherwise a master copy.

    With `may_permute`, its axes are in the order of that memory, which a compiled step needs.
    """

    def __init__(self, name: str, tensor: torch.Tensor, may_permute: bool) -> None:
        refuse_unsupported(name, tensor)
        self.name, self.tensor, self.place = name, tensor, _place(tensor)
        self.master, self.axes = None, None
        if tensor.is_cpu and tensor.dtype in _IN_PLACE:
            if may_permute and not tensor.is_contiguous():
                self.axes = tensor.dim_order()
            self.array = self.inward(tensor.detach().numpy())
        else:
            dtype = torch.promote_types(tensor.dtype, torch.float32)
            self.master = tensor.detach().to("cpu", dtype, copy=True).contiguous()
            self.array = self.master.numpy()

    def has_moved(self) -> bool:
        """As after `model.double()` or `p.data = …`."""
        return _place(self.tensor) != self.place

    def inward(self, array: np.ndarray) -> np.ndarray:
        """From the tensor's order of axes to ours."""
        return array.transpose(self.axes) if self.axes and array.ndim == len(self.axes) else array

    def outward(self, array: np.ndarray) -> np.ndarray:
        if self.axes and array.ndim == len(self.axes):
            return array.transpose(np.argsort(self.axes))
        return array

    def as_array(self, values: torch.Tensor) -> np.ndarray:
        """Of a gradient, or another tensor of this shape."""
        if values.is_sparse:
            refuse_unsupported(self.name, values, "the gradient of ")
        if self.master is not None:
            values = values.to("cpu", self.master.dtype)
        return self.inward((values.detach() if values.requires_grad else values).numpy())

    def pull(self) -> None:
        """The master takes any value that someone else has set, and keeps its finer ones."""
        if self.master is not None:
            theirs = self.tensor.detach().cpu()
            if not torch.equal(rounded := self.master.to(theirs.dtype), theirs):
                self.master.copy_(torch.where(rounded == theirs, self.master, theirs))

    def push(self) -> None:
        if self.master is not None:
            self.tensor.detach().copy_(self.master)


def _place(tensor: torch.Tensor) -> Any:
    return tensor.data_ptr(), tensor.stride(), tensor.dtype
