"""ByName: a different rule for each group of arrays."""

from collections.abc import Mapping
from typing import Any, ClassVar

from ..core import matching
from .wrapper import Wrapper


class ByName(Wrapper):
    """Each array goes to the rule of the first pattern that matches its name.

    An option goes to every rule that has it. Where their defaults differ, it starts as None, and
    each keeps its own. `learning_rate` is the first rule's, and the others keep the ratio of their
    defaults to it. `functools.partial(cls, **options)` gives a rule other defaults.

    >>> import numpy as np
    >>> from voptim.optim import TSGD, TAdam
    >>> w, b = np.zeros(1), np.zeros(1)
    >>> optimizer = ByName({"w": TSGD, "*": TAdam})({"w": w, "b": b}, learning_rate=0.1)
    >>> optimizer.Step({"w": [50.0], "b": [50.0]})
    >>> w.round(6), b.round(6)
    (array([-5.]), array([-0.1]))
    """

    takes_many = True
    allows_idle_rules: ClassVar[bool] = False
    """Whether a pattern may be left with no array. Usually that is a misspelling."""

    @classmethod
    def rules_from(cls, given: Any) -> dict[str, Any]:
        if not (isinstance(given, Mapping) and given and all(isinstance(p, str) for p in given)):
            raise TypeError('ByName takes patterns and classes: {"dense1.*": TMuon, "*": TAdamW}')
        return dict(given)

    def names_by_pattern(self) -> dict[str, list[str]]:
        left, found = list(self._parameters), {}
        for pattern in self.rules:
            try:
                matches = matching(pattern, self._parameters)
            except ValueError:
                if not self.allows_idle_rules:
                    raise
                matches = set()
            if names := [name for name in left if name in matches]:
                found[pattern], left = names, [name for name in left if name not in matches]
            elif pattern != "*" and not self.allows_idle_rules:
                raise ValueError(
                    f"earlier patterns take all that {pattern!r} matches: put it first"
                )
        if left:
            raise ValueError(f'no pattern matches {left[0]!r}: add a rule for "*", last')
        return found
