"""One of our rules as a `torch.optim.Optimizer`."""

import collections
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import torch

from ..base import VOptimizer
from ..core import require_same
from ..wrappers import dealing
from .carrying import Saved, restricted
from .torch_closures import Batch, number
from .torch_groups import (
    defaults_of,
    named_tensors,
    rate_of,
    respelled,
    shared_options,
    split_by_options,
)
from .torch_links import Link, refuse_unsupported
from .torch_part import Member, Part
from .torch_slots import TensorState
from .torch_state import Translator
from .torch_threads import torchs_threads
from .traits import is_elementwise

FORMAT = 1


class RuleOptimizer(torch.optim.Optimizer):
    """Takes `rule`'s options, and so does each group. A group may also name its arrays' `role`
    and `output_axis`.

    `state` shows the rule's slots. A tensor whose entry is removed starts afresh, as in torch.
    """

    rule: ClassVar[type[VOptimizer]]

    def __init__(self, params: Any, lr: float | None = None, **options: Any) -> None:
        self._forget()
        self._options = defaults_of(self.rule, options if lr is None else options | {"lr": lr})
        super().__init__(params, dict(self._options))

    def _forget(self) -> None:
        self._parts: list[Part] = []
        self._links: dict[str, Link] = {}
        self._waiting: list[torch.Tensor] | None = None  # Those that need no gradient as yet.
        self._is_evaluating = False

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        group = respelled(param_group, self._options)
        filled = self._options | group
        options = {name: filled[name] for name in ("weight_decay", "l2")}
        options |= shared_options(self.rule, filled, self._options)
        self.rule.checked_options(options | {"learning_rate": rate_of(filled)})
        super().add_param_group(group)
        try:
            for name, tensor in named_tensors(self.param_groups)[-1].items():
                refuse_unsupported(name, tensor)
            self._split()
        except TypeError, ValueError:
            self.param_groups.pop()
            raise
        self._waiting = None

    @property
    def optimizers(self) -> list[VOptimizer]:
        """Ours, which hold the state: one, unless groups differ in more than rate and decay."""
        self._refresh()
        return [each.optimizer for each in self._parts]

    # The step.

    def step(self, closure: Callable[[], Any] | None = None, *, loss: Any = None) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        """A rule that reads the loss takes it from `closure`, or from `loss`."""
        if self._is_evaluating:
            raise RuntimeError("the evaluation weights are in use: call optimizer.train() first")
        batch = None
        if closure:
            batch = Batch(closure, [p for group in self.param_groups for p in group["params"]])
            with torch.enable_grad():
                loss = closure()
        self._refresh()
        steps = [(part, part.rate(), found) for part in self._parts if (found := part.gradients())]
        for part, _, found in steps:
            is_whole = len(found) == len(part.links)
            part.follow_groups([] if is_whole else [n for n in part.links if n not in found])
        for part, _, found in steps[1:]:  # If any gradient is refused, nothing has moved.
            part.optimizer._check_gradients(found)
        for part, rate, found in steps:
            self._step_part(part, rate, found, loss, batch)
        return loss

    def _step_part(self, part: Part, rate: float, found: Any, loss: Any, batch: Any) -> None:
        links, optimizer = [part.links[name] for name in found], part.optimizer
        reads_loss, closure = optimizer.uses_loss, None
        if reads_loss and loss is None:
            raise ValueError(f"{self.rule.__name__} reads the loss: step(closure) or step(loss=…)")
        if optimizer.uses_closure and not (closure := (batch or Batch(None, [])).follow(links)):
            raise ValueError(f"{self.rule.__name__} evaluates its batch again: call step(closure)")
        masters = [each for each in links if each.master is not None]
        for each in masters:
            each.pull()
        try:
            with torchs_threads():
                optimizer._step_at(rate, found, number(loss) if reads_loss else None, closure)
        finally:
            for each in masters:
                each.push()
        torch.autograd.graph.increment_version([each.tensor for each in links])

    def eval(self) -> None:
        """Put the evaluation weights into the model, for a rule that trains on others."""
        self._swap("use_evaluation_weights", True)

    def train(self) -> None:
        """Undo `eval`."""
        if self._is_evaluating:
            self._swap("use_training_weights", False)

    def _swap(self, method: str, is_evaluating: bool) -> None:
        self._refresh()
        for part in self._parts:
            part.follow_groups(idle=[])
            for each in part.links.values():
                each.pull()
            getattr(part.optimizer, method)()
            for each in part.links.values():
                each.push()
        torch.autograd.graph.increment_version([each.tensor for each in self._links.values()])
        self._is_evaluating = is_evaluating

    # Which of our optimizers steps which tensors.

    def _split(self) -> list[list[int]]:
        return split_by_options(self.rule, self.param_groups, self._options)

    def _refresh(self) -> None:
        """Follow any change to the groups, to the tensors' memory, or to `state`."""
        links = self._links
        if (
            self._waiting is None
            or self._grouping() != self._built_for
            or any(map(Link.has_moved, links.values()))
            or any(each.grad is not None for each in self._waiting)
            or not all(map(self._is_shown, links.values()))
        ):
            now = self._tensors()
            same = {name for name, link in links.items() if now.get(name) is link.tensor}
            kept = {name for name in same if self._is_shown(links[name])}
            masters = {name: each for name, each in self._masters().items() if name in same}
            self._rebuild([restricted(part.saved(), kept) for part in self._parts], masters)

    def _tensors(self) -> dict[str, torch.Tensor]:
        return {name: t for named in named_tensors(self.param_groups) for name, t in named.items()}

    def _grouping(self) -> Any:
        groups = self.param_groups
        members = [(id(group), *map(id, group["params"])) for group in groups]
        return len(groups) > 1 and self._split(), members

    def _rebuild(self, olds: Sequence[Saved], masters: Mapping[str, Any]) -> None:
        known = {name for old in olds for name in old["parameters"]}
        members, waiting = [], []
        for group, tensors in zip(self.param_groups, named_tensors(self.param_groups), strict=True):
            members.append(Member(group, []))
            for name, tensor in tensors.items():
                if tensor.requires_grad or tensor.grad is not None or name in known:
                    members[-1].links.append(link := Link(name, tensor, is_elementwise(self.rule)))
                    if link.master is not None and name in masters:
                        link.master.copy_(masters[name])
                else:
                    waiting.append(tensor)
        places = self._split()
        split = [[members[i] for i in own if members[i].links] for own in places]
        rule = dealing(self.rule) if waiting or len(split) > 1 else self.rule
        self._parts = [Part(rule, each, self._options, olds) for each in split if each]
        self._links = {link.name: link for each in members for link in each.links}
        self._waiting, self._built_for = waiting, self._grouping()
        self._show_state(known)

    def _show_state(self, carried: set[str]) -> None:
        """Fill `state`. What a user has put there in place of an entry of ours is taken up."""
        for part in self._parts:
            for name, link in part.links.items():
                entry = self.state.get(link.tensor, {})
                is_ours = isinstance(entry, TensorState) and name in carried
                entry, given = (entry, {}) if is_ours else (TensorState(), entry)
                entry.follow(part.optimizer, link)
                entry.update(given)
                self.state[link.tensor] = entry

    def _is_shown(self, link: Link) -> bool:
        return getattr(self.state.get(link.tensor), "link", None) is link

    def _masters(self) -> dict[str, torch.Tensor]:
        return {
            n: each.master.clone() for n, each in self._links.items() if each.master is not None
        }

    # Saving and copying.

    def _stored_state(self) -> Any:
        """What others keep in `state`, and all of ours under one more key."""
        self._refresh()
        notes = {key: getattr(entry, "notes", entry) for key, entry in self.state.items()}
        return {key: each for key, each in notes.items() if each} | {"voptim": self._own_state()}

    def _own_state(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "rule": self.rule.__name__,
            "shapes": self._shapes(),
            "parts": [Translator({}, "").restored(part.saved()) for part in self._parts],
            "masters": self._masters(),
            "is_evaluating": self._is_evaluating,
        }

    def _shapes(self) -> dict[str, list[int]]:
        return {name: list(each.shape) for name, each in self._tensors().items()}

    def state_dict(self) -> dict[str, Any]:
        """Tensors and plain values, so `torch.load` reads it with `weights_only`."""
        stored = self._stored_state()
        shown, self.state = self.state, stored
        try:
            return super().state_dict()
        finally:
            self.state = shown

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """A mismatch is refused, and changes nothing."""
        before = dict(vars(self))
        try:
            super().load_state_dict(state_dict)
        except BaseException:
            vars(self).update(before)
            raise

    def __getstate__(self) -> dict[str, Any]:
        own = {"state": self._stored_state(), "_options": self._options}
        return super().__getstate__() | own

    def __setstate__(self, state: dict[str, Any]) -> None:
        """torch calls this from `load_state_dict` too."""
        saved = state["state"].get("voptim", {})
        if (saved.get("format"), saved.get("rule")) != (FORMAT, self.rule.__name__):
            raise ValueError(f"this is no state of as_torch({self.rule.__name__}), format {FORMAT}")
        notes = {key: entry for key, entry in state["state"].items() if entry is not saved}
        super().__setstate__(state | {"state": collections.defaultdict(dict, notes)})
        self._forget()
        require_same("the shape of", saved["shapes"], self._shapes())
        self._rebuild([Translator({}, "").plain(each) for each in saved["parts"]], saved["masters"])
        self._is_evaluating = saved["is_evaluating"]

    def __reduce__(self) -> tuple[Any, ...]:
        if "rule" not in vars(type(self)):  # A user's subclass has a name of its own.
            return object.__new__, (type(self),), self.__getstate__()
        return _blank, (self.rule,), self.__getstate__()


@functools.cache
def optimizer_class(rule: type[VOptimizer]) -> type[RuleOptimizer]:
    body = {"rule": rule, "__doc__": rule.__doc__, "__module__": __name__}
    return type(rule.__name__, (RuleOptimizer,), body)


def _blank(rule: type[VOptimizer]) -> RuleOptimizer:
    return object.__new__(optimizer_class(rule))
