"""A torch closure, called again as a rule needs: with the same dropout, and leaving no trace."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.modules.module import register_module_forward_pre_hook

from .torch_links import Link


class Batch:
    """Our kind of closure, for the arrays in `links`. Make it before the first call of theirs."""

    def __init__(self, closure: Callable[[], Any] | None, tensors: Sequence[torch.Tensor]) -> None:
        self.closure, self.tensors = closure, tensors
        self.links: Sequence[Link] = ()
        devices = {each.device for each in tensors if not each.is_cpu}
        self._generators = [(torch, ()), *[(torch.get_device_module(d), (d,)) for d in devices]]
        self._draws = self._random_states()

    def follow(self, links: Sequence[Link]) -> Batch | None:
        """After `backward(create_graph=True)`, autograd gives exact products with the Hessian."""
        self.links, self._gradients = links, [each.tensor.grad for each in links]
        if any(each is not None and each.requires_grad for each in self._gradients):
            self.hessian_times = self._hessian_times
        return self if self.closure or hasattr(self, "hessian_times") else None

    def __call__(self) -> tuple[float, dict[str, np.ndarray]]:
        if self.closure is None:
            raise ValueError("this rule evaluates its batch again: call step(closure)")
        for each in self.links:
            each.push()
        with self._without_trace(), torch.enable_grad():
            loss = self.closure()
            found = {
                each.name: np.zeros_like(each.array) if grad is None else each.as_array(grad)
                for each, grad in ((each, each.tensor.grad) for each in self.links)
            }
        return number(loss), found

    def _hessian_times(self, vectors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        with torch.enable_grad():
            slope: Any = sum(
                (gradient * torch.tensor(each.outward(vectors[each.name])).to(gradient)).sum()
                for each, gradient in zip(self.links, self._gradients, strict=True)
                if gradient is not None
            )
        tensors = [each.tensor for each in self.links]
        products = torch.autograd.grad(slope, tensors, retain_graph=True, materialize_grads=True)
        return {e.name: e.as_array(p) for e, p in zip(self.links, products, strict=True)}

    @contextlib.contextmanager
    def _without_trace(self) -> Iterator[None]:
        """The gradients, the generators and the running statistics end as they began."""
        buffers: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        places: dict[tuple[int, str], tuple[torch.nn.Module, torch.Tensor]] = {}

        def note_buffers(module: torch.nn.Module, _: Any) -> None:
            for name, each in module.named_buffers(recurse=False, remove_duplicate=False):
                places.setdefault((id(module), name), (module, each))
                if id(each) not in buffers:
                    buffers[id(each)] = each, each.clone()

        gradients, draws = [each.grad for each in self.tensors], self._random_states()
        for each in self.tensors:
            each.grad = None
        self._set_random_states(self._draws)
        try:
            with register_module_forward_pre_hook(note_buffers):
                yield
        finally:
            for each, values in buffers.values():
                # An expanded tensor cannot be written to, and so has not changed.
                if each.layout is not torch.strided or 0 not in each.stride():
                    each.data.copy_(values)
            for (_, name), (module, each) in places.items():
                if getattr(module, name) is not each:
                    setattr(module, name, each)
            self._set_random_states(draws)
            for each, gradient in zip(self.tensors, gradients, strict=True):
                each.grad = gradient

    def _random_states(self) -> list[torch.Tensor]:
        return [module.get_rng_state(*device) for module, device in self._generators]

    def _set_random_states(self, states: Sequence[torch.Tensor]) -> None:
        for (module, device), state in zip(self._generators, states, strict=True):
            module.set_rng_state(state, *device)


def number(loss: Any) -> Any:
    return loss.item() if isinstance(loss, torch.Tensor) else loss
