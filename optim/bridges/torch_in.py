"""A torch optimizer, driven as one of ours."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from ..core import Parameter, closures
from .foreign import Foreign
from .signatures import REQUIRED, arguments_of, public_name, takes_any_keyword
from .torch_gradients import Differentiable, Loan, copied, outputs_first
from .torch_needs import Needs, needs_of, seeded
from .torch_state import Translator
from .torch_threads import torchs_threads

_NOT_PARAMETERS = {
    "model": "takes a torch model, and there are only arrays here",
    "optimizer": "wraps another optimizer: give from_torch a function (params, lr) that makes both",
}
_known_needs: dict[Any, Needs] = {}


class FromTorch(Foreign):
    """`optimizer` is theirs. Its tensors share our arrays' memory, with the outputs on axis 0."""

    _restarts = ("optimizer", "_tensors", "_views", "_copied", "_scales", "_addresses")
    _wants_copies = True

    @classmethod
    def arguments_for(cls, source: Any) -> dict[str, Any]:
        is_other_class = isinstance(source, type) and not hasattr(source, "step")
        if is_other_class or not callable(source) or not (found := arguments_of(source)):
            raise TypeError(f"from_torch takes a class such as torch.optim.Adam, not {source!r}")
        first = found.pop(next(iter(found))).name
        if first in _NOT_PARAMETERS:
            raise ValueError(f"{public_name(source)} {_NOT_PARAMETERS[first]}")
        if "base_optimizer" in found and "lr" not in found and takes_any_keyword(source):
            found["lr"] = inspect.Parameter("lr", inspect.Parameter.KEYWORD_ONLY, default=REQUIRED)
        return found

    def start(self) -> None:
        self._needs = self._find_needs()
        groups = self.groups(self._parameters.values())
        views = {p.name: outputs_first(p, p.array) for group in groups for p in group}
        # A transposed view costs nothing. A class that cannot take one gets a copy.
        apart = [
            name
            for name, view in views.items()
            if view.strides != self._parameters[name].array.strides
            and (self._needs.contiguous or view.ndim > 2)
        ]
        tensors = {
            name: torch.nn.Parameter(torch.from_numpy(view.copy() if name in apart else view))
            for name, view in views.items()
        }
        given = [self._group(each, tensors) for each in groups]
        if all(group.keys() == {"params"} for group in given):  # Some classes take no groups.
            given = list(tensors.values())
        rate = float(self.shared.first_rate) if self._needs.rate else self.usual_rate
        with seeded(self._run_seed % 2**32) if self._needs.seeds else contextlib.nullcontext():
            optimizer = self._make(rate, given)
        self.optimizer, self._tensors = optimizer, tensors
        self._last_rate = float(self.shared.first_rate)
        self._views = {name: tensor.detach().numpy() for name, tensor in tensors.items()}
        self._copied = {name: views[name] for name in apart}
        self._addresses = {name: tensor.data_ptr() for name, tensor in tensors.items()}
        self._scales = {id(tensors[name]): p.rate_scale for name, p in self._parameters.items()}

    def _make(self, rate: float, parameters: list[Any]) -> Any:
        optimizer = self.source(parameters, **self.keywords(rate, self.weight_decay))
        if hasattr(optimizer, "train"):
            optimizer.train()
        return optimizer

    def _group(self, members: list[Parameter], tensors: Mapping[str, Any]) -> dict[str, Any]:
        group: dict[str, Any] = {"params": [tensors[each.name] for each in members]}
        if members[0].rate_scale != 1:
            group["lr"] = float(self.shared.first_rate) * members[0].rate_scale
        if "weight_decay" in self.arguments and members[0].weight_decay != self.weight_decay:
            group["weight_decay"] = members[0].weight_decay
        return group

    def _find_needs(self) -> Needs:
        arrays = self.parameters.values()
        ranks, dtype = frozenset(a.ndim for a in arrays), min(a.dtype for a in arrays)
        key = self.source, repr(self.keywords(0.0, self.weight_decay)), ranks, dtype
        if key not in _known_needs:
            make = functools.partial(self._make, type(self).learning_rate)
            _known_needs[key] = needs_of(make, ranks, getattr(torch, dtype.name))
        return _known_needs[key]

    def _own_generators(self) -> contextlib.AbstractContextManager[None]:
        is_random = self._needs.seeds
        return seeded(int(self.rng.integers(2**32))) if is_random else contextlib.nullcontext()

    def reseed(self, run_seed: int) -> None:
        super().reseed(run_seed)
        if self._needs.seeds and self.global_step == 0:
            self.start()

    # The step.

    @property
    def uses_closure(self) -> bool:
        return self._needs.closure or self._needs.graph or super().uses_closure

    @property
    def uses_loss(self) -> bool:
        return self._needs.closure or super().uses_loss

    def _step_at(self, rate: float, gradients: Any, loss: Any, closure: Any) -> None:
        with torchs_threads():
            super()._step_at(rate, gradients, loss, closure)

    def their_step(self, rate: float) -> None:
        needs, loan = self._needs, Loan()
        self._copy_in()
        self._set_gradients({p.name: p.gradient for p in self._active}, self._lent(loan))
        if needs.rate:
            self._set_rate(rate)
        keeps_start = needs.closure or not needs.rate
        start = {n: view.copy() for n, view in self._views.items()} if keeps_start else {}
        put_frozen_back = self._hold_frozen()
        try:
            with self._own_generators():
                if needs.closure:
                    self.optimizer.step(self._their_closure(start))
                else:
                    self.optimizer.step()
        finally:
            put_frozen_back()
            for tensor in self._tensors.values():
                tensor.grad = None
            if not loan.is_returned():  # Then it gets new arrays from now on.
                self._wants_copies, self._plan = False, None
        if not needs.rate:  # Then ours scales its step, which is whole at the default rate.
            for name, view in self._views.items():
                share = rate / self.usual_rate * self._parameters[name].rate_scale
                view += (share - 1) * (view - start[name])
        self._copy_out()

    def _lent(self, loan: Loan) -> dict[str, torch.Tensor]:
        """The copies that were made while checking, if we have no further use for them."""
        is_only_reader = not (self._needs.closure or self._needs.graph or self._has_hooks())
        if not (self._wants_copies and self._plan and is_only_reader):
            return {}
        found = {}
        for name, copy in self._plan.copies.items():
            view = outputs_first(self._parameters[name], copy)
            if view.strides == self._views[name].strides:
                found[name] = loan.of(view)
        return found

    def _set_rate(self, rate: float) -> None:
        """Some classes change their own "lr", and then it is scaled, as by most schedulers."""
        last, self._last_rate = self._last_rate, rate
        for group in self.optimizer.param_groups:
            scale = self._scales.get(id(group["params"][0]), 1.0) if group["params"] else 1.0
            is_ours = not last or group["lr"] in (None, last * scale)
            group["lr"] = rate * scale if is_ours else group["lr"] * (rate / last)

    def _hold_frozen(self) -> Callable[[], None]:
        """Having no gradient is not enough: a class may decay or average every tensor."""
        if len(self._active) == len(self._views):
            return lambda: None
        frozen = self._views.keys() - {each.name for each in self._active}
        return closures.backup([self._views[name] for name in frozen], [])

    def _set_gradients(self, gradients: Mapping[str, np.ndarray], lent: Mapping[str, Any]) -> None:
        made = dict(lent)
        for name in (name for name in gradients if name not in lent):
            made[name] = copied(self._tensors[name], self._parameters[name], gradients[name])
        if self._needs.graph:
            with torch.enable_grad():
                linked: Any = Differentiable.apply(self, made, *map(self._tensors.get, made))
            made = dict(zip(made, linked, strict=True))
        for name, gradient in made.items():
            self._tensors[name].grad = gradient

    def _their_closure(self, start: Mapping[str, np.ndarray]) -> Callable[[], torch.Tensor]:
        def closure() -> torch.Tensor:
            is_at_start = all(np.array_equal(self._views[name], start[name]) for name in start)
            if is_at_start and "loss" in vars(self):
                loss, gradients = self.loss, {each.name: each.gradient for each in self._active}
            else:
                self._copy_out()
                loss, gradients = self.evaluate()
            self._set_gradients(gradients, lent={})
            return torch.tensor(loss, dtype=torch.float64)

        return closure

    def _copy_in(self) -> None:
        for name, ours in self._copied.items():
            self._views[name][...] = ours

    def _copy_out(self) -> None:
        for name, tensor in self._tensors.items():
            if tensor.data_ptr() != self._addresses[name]:  # After `p.data = …`.
                self._views[name][...] = tensor.numpy(force=True)
                tensor.data = torch.from_numpy(self._views[name])
        for name, ours in self._copied.items():
            ours[...] = self._views[name]

    def their_evaluation_weights(self) -> dict[str, np.ndarray]:
        if not hasattr(self.optimizer, "eval"):
            return {}
        put_back = closures.backup(list(self.parameters.values()), [])
        self._copy_in()
        self.optimizer.eval()
        self._copy_out()
        shown = {name: array.copy() for name, array in self.parameters.items()}
        self.optimizer.train()
        self._copy_out()
        put_back()  # Their way back is only exact to rounding.
        return shown

    # Their state.

    def _translator(self) -> Translator:
        return Translator(self._tensors, type(self.optimizer).__module__.partition(".")[0])

    def _order(self) -> list[str]:
        """The names, in the order that their `state_dict` numbers."""
        names = {id(tensor): name for name, tensor in self._tensors.items()}
        listed = [tensor for group in self.optimizer.param_groups for tensor in group["params"]]
        return [names.get(id(tensor), f"#{place}") for place, tensor in enumerate(listed)]

    def their_state(self) -> Any:
        saved, order = dict(self.optimizer.state_dict()), self._order()
        numbered = saved.get("state")
        if isinstance(numbered, Mapping):
            saved["state"] = {k: v for k, v in numbered.items() if type(k) is not int}
            saved["each"] = {order[k]: v for k, v in numbered.items() if type(k) is int}
        return {"order": order, "last_rate": self._last_rate, **self._translator().plain(saved)}

    def load_their_state(self, saved: Any) -> None:
        order = self._order()
        if saved["order"] != order:
            raise ValueError(f"the state is for arrays in the order {saved['order']}, not {order}")
        theirs = self._translator().restored(dict(saved), self.optimizer.state_dict())
        del theirs["order"]
        self._last_rate = theirs.pop("last_rate")
        each = theirs.pop("each", {})
        theirs.get("state", {}).update({order.index(name): each[name] for name in each})
        with torch.optim.preserve_state_dtype_on_load():  # Or all takes its parameter's dtype.
            self.optimizer.load_state_dict(theirs)

    def backup_theirs(self) -> Callable[[], None]:
        saved = self.their_state()
        return lambda: self._resume(saved)
