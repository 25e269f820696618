"""`fused` and `summed`: the maths for one element, run over whole arrays in one compiled pass."""

import functools
from collections.abc import Callable
from typing import Any

from . import tape


def fused(rule: Callable[..., Any]) -> Callable[..., Any]:
    """Run `rule(w, g, *state, *scalars) -> (new w, *new state)` on arrays, in place.

    >>> import numpy as np
    >>> @fused
    ... def signum(w, g, velocity, rate, momentum):
    ...     velocity = momentum * velocity + g
    ...     return w - rate * np.sign(velocity), velocity
    >>> w, velocity = np.zeros(2), np.zeros(2)
    >>> _ = signum(w, np.array([3.0, -4.0]), velocity, 0.5, 0.9)
    >>> w, velocity
    (array([-0.5,  0.5]), array([ 3., -4.]))

    The arrays come first and share one shape. The second is only read. None in place of an array
    reads as zero, and its new value is dropped. Scalars arrive as Python floats, and the maths
    stays in the first array's dtype, as it would in NumPy. Subnormal results are stored as zero.
    """
    return _Pass(rule, updates=True).function()


def summed(rule: Callable[..., Any]) -> Callable[..., float]:
    """Add up `rule(*elements, *scalars)` over arrays of one shape, with no temporary array.

    >>> import numpy as np
    >>> summed(lambda a, b: a * b)(np.array([1.0, 2.0]), np.array([3.0, 4.0]))
    11.0
    """
    return _Pass(rule, updates=False).function()


class _Pass:
    """Puts off importing numba until the first call, and leaves compiled code out of pickles."""

    def __init__(self, rule: Callable[..., Any], updates: bool) -> None:
        self.rule, self.updates = rule, updates
        self.loop: Any = None
        self.direct: Callable[..., Any] = lambda *_: None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Pass, (self.rule, self.updates)

    def function(self) -> Callable[..., Any]:
        @functools.wraps(self.rule)
        def run(*arguments: Any) -> Any:
            if tape.recording:
                tape.note(run, *arguments)
            try:
                result = self.direct(*arguments)
            except TypeError:
                result = None
            return self.carefully(arguments) if result is None else result

        run.__dict__["rule"] = self.rule
        return run

    def carefully(self, arguments: tuple[Any, ...]) -> float:
        if self.loop is None:
            from .loops import Loop

            self.loop = Loop(self.rule, self.updates)
        result = self.loop.run(arguments)
        self.direct = self.loop.latest
        return result
