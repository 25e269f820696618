"""Stand-ins for numbers and arrays. Maths on them is written into a graph instead of being done."""

import functools
from collections.abc import Callable
from numbers import Real
from typing import Any, NoReturn, Protocol

import numpy as np

from .graph import WHERE, Graph
from .settings import Settings

# By the name of NumPy's function. These give true or false, and the rest give numbers.
TESTS = {
    "less": "{} < {}",
    "less_equal": "{} <= {}",
    "greater": "{} > {}",
    "greater_equal": "{} >= {}",
    "equal": "{} == {}",
    "not_equal": "{} != {}",
    "logical_and": "({} != 0) & ({} != 0)",
    "logical_or": "({} != 0) | ({} != 0)",
    "logical_xor": "({} != 0) ^ ({} != 0)",
    "logical_not": "{} == 0",
    **{name: f"np.{name}({{}})" for name in ("isfinite", "isinf", "isnan", "signbit")},
}
_ONE_OPERAND = """absolute fabs sign sqrt cbrt square reciprocal exp exp2 expm1 log log2 log10 log1p
    sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh floor ceil trunc rint"""
_TWO_OPERANDS = "maximum minimum fmax fmin copysign hypot arctan2 logaddexp remainder fmod power"
FORMULAS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "negative": "-{}",
    "positive": "{}",
    "where": WHERE,
    **{name: f"np.{name}({{}})" for name in _ONE_OPERAND.split()},
    **{name: f"np.{name}({{}}, {{}})" for name in _TWO_OPERANDS.split()},
    **{name: f"math.{name}({{}})" for name in ("erf", "erfc", "gamma", "lgamma")},
    **TESTS,
}
_BITWISE = {f"bitwise_{name}": f"logical_{name}" for name in ("and", "or", "xor")}
_BITWISE["invert"] = "logical_not"
_KEEP_MASKS = ("multiply", "maximum", "minimum", "absolute", "where")
_NEVER_RAISE = {*TESTS, *_KEEP_MASKS, "add", "subtract", "negative", "positive"}


class Unsupported(Exception):
    """The body does something that the compiled loop would not do in the same way."""


class Run(Protocol):
    """One run through a body."""

    graph: Graph
    settings: Settings

    def constant(self, value: float) -> int: ...
    def decide(self, condition: int) -> bool: ...
    def inspect(self, name: str) -> Any: ...


def _operator(name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The methods for `symbol + other` and for `other + symbol`."""
    return lambda self, other: apply(name, self, other), lambda self, b: apply(name, b, self)


class Symbol:
    """A number: a rate, a step count, or one element. `if` on it makes the tracer go both ways."""

    def __init__(self, run: Run, node: int, is_truth: bool = False) -> None:
        self._run, self._node, self._is_truth = run, node, is_truth

    __add__, __radd__ = _operator("add")
    __sub__, __rsub__ = _operator("subtract")
    __mul__, __rmul__ = _operator("multiply")
    __truediv__, __rtruediv__ = _operator("divide")
    __floordiv__, __rfloordiv__ = _operator("floor_divide")
    __mod__, __rmod__ = _operator("remainder")
    __pow__, __rpow__ = _operator("power")
    __and__, __rand__ = _operator("bitwise_and")
    __or__, __ror__ = _operator("bitwise_or")
    __xor__, __rxor__ = _operator("bitwise_xor")
    __lt__, __gt__ = _operator("less")
    __le__, __ge__ = _operator("less_equal")
    __eq__, __ne__ = _operator("equal")[0], _operator("not_equal")[0]

    def __neg__(self) -> Symbol:
        return apply("negative", self)

    def __pos__(self) -> Symbol:
        return apply("positive", self)

    def __abs__(self) -> Symbol:
        return apply("absolute", self)

    def __invert__(self) -> Symbol:
        return apply("invert", self)

    def __bool__(self) -> bool:
        return self._run.decide(truth(self)._node)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **more: Any) -> Any:
        if method != "__call__" or more.keys() - {"out", "where"}:
            raise Unsupported(f"np.{ufunc.__name__} can take only its operands, `out` and `where`")
        result = apply(ufunc.__name__, *operands)
        if not more:
            return result
        (out,) = more["out"]
        return out.store(apply("where", more["where"], result, out) if "where" in more else result)

    def _needs_a_value(self, *_: Any, **__: Any) -> NoReturn:
        raise Unsupported("it needs the value of something that changes from step to step")

    __float__ = __index__ = __hash__ = __repr__ = __format__ = __array__ = _needs_a_value

    def __getattr__(self, name: str) -> NoReturn:
        raise Unsupported(f".{name} is not element-wise maths")

    def __matmul__(self, _: Any) -> NoReturn:
        raise Unsupported("a matrix product is not element-wise maths")


def _in_place(name: str) -> Callable[..., Any]:
    return lambda self, other: self.store(apply(name, self, other))


class Array(Symbol):
    """A NumPy array, seen through one element. Like the real one, it can be changed in place."""

    def __init__(self, run: Run, node: int, is_truth: bool = False, locked: str = "") -> None:
        """`locked` gives the reason why it may not be changed."""
        super().__init__(run, node, is_truth)
        self._locked, self._has_axes = locked, run.graph.varies(node)

    __iadd__, __isub__ = _in_place("add"), _in_place("subtract")
    __imul__, __itruediv__ = _in_place("multiply"), _in_place("divide")
    __ifloordiv__, __imod__ = _in_place("floor_divide"), _in_place("remainder")
    __ipow__, __ixor__ = _in_place("power"), _in_place("bitwise_xor")
    __iand__, __ior__ = _in_place("bitwise_and"), _in_place("bitwise_or")

    def store(self, value: Any) -> Array:
        value = symbol(self._run, value)
        if self._locked:
            raise Unsupported(self._locked)
        if self._is_truth and not value._is_truth:
            raise Unsupported("it stores numbers in a mask")
        if is_array(value) and not self._has_axes:
            raise Unsupported("it stores a whole array in a single number")
        graph, self._node = self._run.graph, value._node
        if self._has_axes and not graph.varies(self._node):
            self._node = graph.add("{}", self._node, varies=True)
        return self

    def __getitem__(self, index: Any) -> Array:
        if index is not ... and not (isinstance(index, slice) and index == slice(None)):
            raise Unsupported("an index or a slice is not element-wise; for a mask, use np.where")
        return self

    def __setitem__(self, index: Any, value: Any) -> None:
        self[index].store(value)

    def __iter__(self) -> NoReturn:
        raise Unsupported("a loop or a sum over an array is not element-wise maths")

    def __bool__(self) -> bool:
        if self._has_axes:
            raise Unsupported("`if`, `and` and `or` cannot take a whole array; use np.where")
        return super().__bool__()

    def __getattr__(self, name: str) -> Any:
        if self._has_axes and not self._is_truth and name in ("dtype", "shape", "ndim", "size"):
            return self._run.inspect(name)
        return super().__getattr__(name)

    def copy(self) -> Array:
        return Array(self._run, self._node, self._is_truth)

    def fill(self, value: Any) -> None:
        self.store(number(value))

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:
        return clip(self, min, max, out)

    def astype(self, dtype: Any) -> Array:
        if np.dtype(dtype) != self._run.inspect("dtype") or not self._has_axes:
            raise Unsupported("the maths must stay in the arrays' dtype")
        return Array(self._run, self._node)


def is_array(value: Any) -> bool:
    return isinstance(value, Array) and value._has_axes


def number(value: Any) -> Any:
    """`value` where Python wants a single number, which a whole array cannot be."""
    if is_array(value):
        raise Unsupported("this takes a single number, not a whole array; use NumPy's function")
    return Symbol(value._run, value._node, value._is_truth) if isinstance(value, Symbol) else value


def symbol(run: Run, value: Any) -> Symbol:
    if isinstance(value, Symbol):
        return value
    if not isinstance(value, Real | np.bool):
        raise Unsupported(
            f"it does maths on {value!r}, which is not a number, a slot or an argument"
        )
    return Symbol(run, run.constant(float(value)), isinstance(value, bool | np.bool))


def clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None) -> Any:
    result = +a if a_min is None else np.maximum(a, a_min)  # Never `a` itself.
    result = result if a_max is None else np.minimum(result, a_max)
    return result if out is None else out.store(result)


def truth(value: Symbol) -> Symbol:
    return value if value._is_truth else apply("not_equal", value, 0)


def apply(name: str, *given: Any) -> Symbol:
    """NumPy's function of this name, on operands of which at least one is a symbol."""
    run = next(each._run for each in given if isinstance(each, Symbol))
    on_arrays = any(map(is_array, given))
    if name == "power" and (shortcut := _short_power(*given)):
        return shortcut(given[0])
    operands = [symbol(run, each) for each in given]
    if name == "floor_divide":
        return _floor_divide(*operands)
    if name == "where":
        operands[0] = truth(operands[0])
    on_truths = all(each._is_truth for each in operands)
    if name in _BITWISE:
        if not on_truths or (name == "invert" and not on_arrays):
            raise Unsupported("&, |, ^ and ~ can only combine comparisons")
        name = _BITWISE[name]
    if name not in FORMULAS:
        raise Unsupported(f"{name} is not among the functions that can be compiled")
    if len(operands) != (wanted := FORMULAS[name].count("{")):
        raise Unsupported(f"{name} can be compiled only with {wanted} argument(s)")
    is_truth = name in TESTS or (on_truths and name in _KEEP_MASKS)
    if on_truths and on_arrays and not is_truth:
        raise Unsupported(f"NumPy's {name} treats masks unlike numbers; multiply one by 1.0 first")
    node = run.graph.add(FORMULAS[name], *[each._node for each in operands])
    run.settings.follow(node, may_raise=name not in _NEVER_RAISE)
    return (Array if on_arrays else Symbol)(run, node, is_truth)


def _floor_divide(a: Any, b: Any) -> Symbol:
    """As in NumPy, 2.5 // 0.1 is 24, to agree with the remainder. numba's own gives 25."""
    rest = np.fmod(a, b)
    towards_zero, is_negative = np.rint((a - rest) / b), rest * np.sign(b) < 0
    return apply("where", b, towards_zero - is_negative, a / b)


def _short_power(base: Any, exponent: Any) -> Callable[[Symbol], Symbol] | None:
    if not (isinstance(base, Symbol) and base._run.graph.varies(base._node)) or base._is_truth:
        return None
    if isinstance(exponent, Symbol):
        exponent = base._run.settings.value(exponent._node)
    return _SHORT_POWERS.get(exponent) if isinstance(exponent, Real) else None


# These avoid the general power, which is ten times slower.
_SHORT_POWERS: dict[Any, Callable[[Symbol], Symbol]] = {
    -1: lambda x: 1 / x,
    0.5: functools.partial(apply, "sqrt"),
    2: lambda x: x * x,
    3: lambda x: x * x * x,
}
