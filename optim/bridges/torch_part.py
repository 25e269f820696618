"""One of our optimizers, for the torch groups that agree on all but their rates and decay."""

import glob
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..base import VOptimizer
from ..core import Parameter
from .carrying import Saved, rearranged, take_over
from .torch_groups import rate_of, shared_options
from .torch_links import Link


class Member(NamedTuple):
    group: dict[str, Any]
    links: list[Link]


class Part:
    """`olds` are the states, from `saved`, of the parts whose arrays it takes over."""

    def __init__(
        self,
        cls: type[VOptimizer],
        members: Sequence[Member],
        defaults: Mapping[str, Any],
        olds: Sequence[Saved],
    ) -> None:
        self.cls, self.members, self.defaults = cls, members, defaults
        self.links = {link.name: link for each in members for link in each.links}
        parameters = [
            Parameter(link.name, link.array, group.get("role"), group.get("output_axis", 0))
            for group, links in members
            for link in links
        ]
        olds = [old for old in olds if not self.links.keys().isdisjoint(old["parameters"])]
        self._scales = [1.0] * len(members)
        rate = self.rate() or max(float(group.get("initial_lr", 0)) for group, _ in members)
        rate = olds[0]["options"]["learning_rate"] if olds else rate
        self._settings = self._read(idle=[])
        self.optimizer = cls(parameters, learning_rate=rate, **self._options(*self._settings))
        if olds:
            take_over(self.optimizer, [self._rearranged(old, Link.inward) for old in olds])

    def rate(self) -> float:
        """The highest of the groups'. Each array's is a share of it."""
        rates = [rate_of(group) for group, _ in self.members]
        if top := max(rates):
            # Rounded, or rounding in a scheduler would have the step planned anew each time.
            self._scales = [float(f"{rate / top:.13g}") for rate in rates]
        return top

    def gradients(self) -> dict[str, np.ndarray]:
        return {
            name: link.as_array(gradient)
            for name, link in self.links.items()
            if (gradient := link.tensor.grad) is not None
        }

    def follow_groups(self, idle: list[str]) -> None:
        """Take up any change to the groups' options, and freeze the arrays without a gradient."""
        if (settings := self._read(idle)) != self._settings:
            self.optimizer.configure(self.optimizer.options | self._options(*settings))
            self._settings = settings

    def _read(self, idle: list[str]) -> tuple[Any, ...]:
        decays = [(group["weight_decay"], group["l2"]) for group, _ in self.members]
        shared = shared_options(self.cls, self.members[0].group, self.defaults)
        return shared, self._scales, decays, idle

    def _options(self, shared: Any, scales: Any, decays: Any, idle: Any) -> dict[str, Any]:
        usual, overrides = dict(zip(("weight_decay", "l2"), decays[0], strict=True)), {}
        for (group, links), scale in zip(self.members, scales, strict=True):
            own = {key: group[key] for key in usual if group[key] != usual[key]}
            for link in links:
                role = group.get("role") or ("bias" if link.array.ndim < 2 else "weight")
                changes = own if shared["decay_biases"] or role not in ("bias", "gain") else {}
                if changes := changes | ({"rate_scale": scale} if scale != 1 else {}):
                    overrides[glob.escape(link.name)] = changes
        frozen = [glob.escape(name) for name in idle]
        return shared | usual | {"overrides": overrides or None, "frozen": frozen}

    def saved(self) -> Saved:
        """The `state_dict`, with its arrays' axes as the tensors have them."""
        return self._rearranged(self.optimizer.state_dict(), Link.outward)

    def _rearranged(self, saved: Saved, turn: Any) -> Saved:
        links = self.links
        return rearranged(saved, lambda name, a: turn(links[name], a) if name in links else a)
