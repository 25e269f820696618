"""What a net is made of: its parts, joined up after any change, and saved as they are."""

import copy
import operator
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from ..optim.core import copy_into, require_same
from .blueprint import Blueprint
from .layers import Layer, LiveArrays, Workspace, connect
from .losses import Loss
from .parts import Makeup, Part, describe, find, note_built, put_back

_PREDICTING = "forward", "predict", "probabilities"
REPLACEABLE = *_PREDICTING, "backward", "penalty", "evaluate"


class Assembly:
    """All of `DeepNet` but its arithmetic."""

    _originals: ClassVar[Mapping[str, Any]]

    def __init__(self, plan: Blueprint) -> None:
        self.dtype, self.l1, self.l2 = np.dtype(plan.dtype), plan.l1, plan.l2
        self.rng = np.random.default_rng(plan.seed)
        self.loss, self.layers = plan.make_loss(), plan.make_layers()
        self.widths = [plan.inputs]
        self._parts: list[Part] = []
        self._connect()
        self.parameters = self._gather("parameters")
        self.gradients = self._gather("gradients")
        self.arrays = LiveArrays(self.parameters | self._gather("state"))
        self.settings = plan.settings()

    def _gather(self, kind: str) -> LiveArrays:
        return LiveArrays(
            (f"{title}.{name}", array)
            for title, layer in self.layers.items()
            for name, array in getattr(layer, kind).items()
        )

    def _connect(self) -> None:
        """Take in any new layers or loss."""
        parts = [*self.layers.values(), self.loss]
        same_count = len(parts) == len(self._parts)
        if same_count and all(map(operator.is_, parts, self._parts, strict=True)):
            return
        if not isinstance(self.loss, Loss):
            raise TypeError(f"a net's loss must be an instance of a Loss, not {self.loss!r}")
        widths = connect(self.layers, self.widths[0], self.rng, self.dtype)
        if self._parts:
            held = self._gather("parameters") | self._gather("state")
            for name in [*self.arrays, *held]:
                if held.get(name) is not self.arrays.get(name):
                    raise ValueError(
                        f"{name!r} cannot be added, removed or replaced: make a new net"
                    )
        for part in parts:
            note_built(part)
        self.loss.workspace = Workspace(self.dtype)
        self.widths[:] = widths  # In place, as `DeepNet` refuses to have it replaced.
        self._parts = parts

    def has_replaced(self, method: str) -> bool:
        """Whether a subclass or a patch has taken the place of this method."""
        function = getattr(getattr(self, method), "__func__", None)
        return function is not self._originals[method]

    def describe(self) -> Makeup:
        """The layers, loss and penalties as they are now."""
        self._connect()
        layers = {name: describe(layer) for name, layer in self.layers.items()}
        methods = [name for name in self._originals if self.has_replaced(name)]
        return Makeup(
            layers=layers, loss=describe(self.loss), l1=self.l1, l2=self.l2, methods=methods
        )

    def state_dict(self) -> dict[str, Any]:
        """A copy of the settings, the parts as they are now, the arrays and the random state."""
        return {
            "settings": copy.deepcopy(self.settings),
            "makeup": self.describe(),
            "arrays": {name: array.copy() for name, array in self.arrays.items()},
            "random": self.rng.bit_generator.state,
        }

    def load_state_dict(self, saved: Mapping[str, Any], custom: Sequence[Part] = ()) -> None:
        """Write a `state_dict` into the live arrays. Its net may differ from this one in seed.

        `custom` has any parts of your own that were put into that net after it was made.
        """
        layers, loss = self.parts_for(saved, custom)
        copy_into(self.arrays, saved["arrays"], "array")
        if makeup := saved.get("makeup"):
            for name, layer in layers.items():
                put_back(layer, makeup["layers"][name])
            put_back(loss, makeup["loss"])
            self.layers, self.loss = layers, loss
            self.l1, self.l2 = makeup["l1"], makeup["l2"]
            self._connect()
        self.rng.bit_generator.state = saved["random"]

    def parts_for(
        self, saved: Mapping[str, Any], custom: Sequence[Part] = ()
    ) -> tuple[dict[str, Layer], Loss]:
        """Layers and a loss with the code that a `state_dict` had, or a ValueError."""
        require_same("the net's", saved["settings"] | {"seed": 0}, self.settings | {"seed": 0})
        makeup = saved.get("makeup") or self.describe()  # Format 1 has none.
        for name in set(makeup["methods"]) & set(_PREDICTING):
            if not self.has_replaced(name):
                raise ValueError(f"the saved net had its own {name}(): make it and load into it")
        layers = {
            name: find(description, self.layers.get(name), custom)
            for name, description in makeup["layers"].items()
        }
        return layers, find(makeup["loss"], self.loss, custom)

    def moment(self) -> tuple[Any, dict[str, np.ndarray]]:
        """What a training pass changes beside the gradients: random and running state."""
        running = {n: a.copy() for n, a in self.arrays.items() if n not in self.parameters}
        return self.rng.bit_generator.state, running

    def return_to(self, moment: tuple[Any, dict[str, np.ndarray]]) -> None:
        self.rng.bit_generator.state, running = moment
        for name, values in running.items():
            self.arrays[name] = values
