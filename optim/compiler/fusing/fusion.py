"""`fused` and `summed`: element-wise maths, run over whole arrays in one compiled pass."""

import functools
import inspect
import types
from annotationlib import Format
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..tracing import Declared, trace
from .traced import Traced

TRACES_KEPT = 64  # For one function. They differ in classes, dtypes, options or globals.
_FLOATS = np.dtype(np.float32), np.dtype(np.float64)


def fused(rule: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a hook, or another method whose body is element-wise NumPy on its arguments.

    The result is that of the undecorated body, except that subnormal numbers are stored as zero
    and the maths stays in the arrays' dtype. Any other body raises `CannotFuse` when first run.

    On a plain function, the body is the maths for one element, and the call updates arrays in
    place: `rule(w, g, *state, *scalars) -> (new w, *new state)`.

    >>> @fused
    ... def signum(w, g, velocity, rate, momentum):
    ...     velocity = momentum * velocity + g
    ...     return w - rate * np.sign(velocity), velocity
    >>> w, velocity = np.zeros(2), np.zeros(2)
    >>> signum(w, np.array([3.0, -4.0]), velocity, 0.5, 0.9)
    >>> w, velocity
    (array([-0.5,  0.5]), array([ 3., -4.]))

    The arrays come first and share one shape. The second is only read. None in place of an array
    reads as zero, and its new value is dropped.
    """
    return Fused(rule)


def summed(rule: Callable[..., Any]) -> Callable[..., float]:
    """Add up `rule(*elements, *scalars)` over arrays of one shape, with no temporary array.

    >>> summed(lambda a, b: a * b)(np.array([1.0, 2.0]), np.array([3.0, 4.0]))
    11.0

    A method is written as for `fused`, and returns the array whose sum the call gives.
    """
    return Fused(rule, sums=True)


class Fused(Declared):
    """What the two decorators give. `rule` is the plain function."""

    def __init__(self, rule: Callable[..., Any], sums: bool = False) -> None:
        rule = rule.rule if isinstance(rule, Fused) else rule
        if not isinstance(rule, types.FunctionType):
            raise TypeError(f"only a function written in Python can be fused, not {rule!r}")
        super().__init__(rule, sums)
        functools.update_wrapper(self, rule, updated=())
        self._traces: dict[int, list[Traced]] = {}  # By the number of arguments, newest first.

    def __get__(self, instance: Any, _owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return Fused, (self.rule, self.sums)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if keywords:
            arguments = _by_position(self.rule, arguments, keywords)
        traced = self._known(arguments)
        total = traced.run(arguments) if traced and traced.is_compiled else None
        if total is None:
            if isinstance(arguments[0], np.ndarray):
                total = self._run_on_copies(arguments)
            else:
                return self._run_method(arguments)
        return total if self.sums else None

    def traced(self, arguments: Sequence[Any]) -> Traced:
        """The trace that holds for a call with these arguments. It is made if need be."""
        if traced := self._known(arguments):
            return traced
        traced = Traced(trace(self, arguments))
        count = len(arguments)
        self._traces[count] = [traced, *self._traces.get(count, ())][:TRACES_KEPT]
        return traced

    def _known(self, arguments: Sequence[Any]) -> Traced | None:
        traces = self._traces.get(len(arguments), [])
        for place, traced in enumerate(traces):
            if traced.holds(arguments):
                if place > 3:  # Those in use stay near the front.
                    self._traces[len(arguments)] = [traced, *traces[:place], *traces[place + 1 :]]
                return traced
        return None

    def _run_method(self, arguments: Sequence[Any]) -> Any:
        """Arrays that are strided, overlap or differ in form are left to NumPy itself."""
        arrays = [each for each in arguments if isinstance(each, np.ndarray)]
        if not arrays:
            raise TypeError(f"{self.rule.__name__} is compiled for arrays, and was given none")
        forms = {(type(each), each.dtype, each.shape) for each in arrays}
        if len(forms) == 1 and type(arrays[0]) is np.ndarray and arrays[0].dtype in _FLOATS:
            traced = self.traced(arguments)
            if traced.is_compiled and (total := traced.run(arguments)) is not None:
                return total if self.sums else None
        returned = self.rule(*arguments)
        return float(np.sum(returned)) if self.sums else returned

    def _run_on_copies(self, arguments: Sequence[Any]) -> float:
        """As in NumPy, all is read before anything is written, whatever the layout or overlap."""
        arrays, scalars = self._checked(arguments)
        dtype = arrays[0].dtype.newbyteorder("=")

        def plain(array: np.ndarray) -> np.ndarray:
            as_it_is = self.sums and array.flags.aligned  # A sum writes nothing.
            return array.astype(dtype, "C", "same_kind", subok=False, copy=not as_it_is)

        copies = [each if each is None else plain(each) for each in arrays]
        total = self.traced([*copies, *scalars]).run([*copies, *scalars])
        assert total is not None
        for place in self._outputs(arrays):
            arrays[place][...] = copies[place]
        return total

    def _outputs(self, arrays: Sequence[Any]) -> list[int]:
        return [n for n, a in enumerate(arrays) if a is not None and n != 1 and not self.sums]

    def _checked(self, arguments: Sequence[Any]) -> tuple[Any, list[Any]]:
        name, first = self.rule.__name__, arguments[0]
        if not isinstance(first, np.ndarray) or first.dtype.type not in (np.float32, np.float64):
            raise TypeError(f"{name}: the first argument must be a float32 or float64 array")
        arrays = list(_leading_arrays(arguments))
        scalars = arguments[len(arrays) :]
        if len({each.shape for each in arrays if each is not None}) > 1:
            shapes = ", ".join(str(each.shape) for each in arrays if each is not None)
            raise ValueError(f"{name}: the arrays must have one shape, not {shapes}")
        for place in self._outputs(arrays):
            if not arrays[place].flags.writeable:
                raise ValueError(f"{name}: argument {place + 1} is updated, but is read-only")
        if any(np.ndim(each) or each is None for each in scalars):
            raise TypeError(f"{name}: pass the arrays first, then only numbers")
        # Scalars keep their types where they can, so that the next such call finds its trace.
        kept = Real | np.bool
        return arrays, [each if isinstance(each, kept) else float(each) for each in scalars]


def _leading_arrays(arguments: Sequence[Any]) -> Any:
    """The arguments up to the first scalar. A 0-d array beside larger ones is a scalar."""
    for argument in arguments:
        is_array = isinstance(argument, np.ndarray) and (argument.ndim or not np.ndim(arguments[0]))
        if not (is_array or argument is None):
            return
        yield argument


def _by_position(rule: Any, arguments: Sequence[Any], keywords: Any) -> tuple[Any, ...]:
    signature = inspect.signature(rule, annotation_format=Format.FORWARDREF)
    call = signature.bind(*arguments, **keywords)
    call.apply_defaults()
    if call.kwargs:
        raise TypeError(f"{rule.__name__} is fused, so it cannot take keyword-only arguments")
    return call.args
