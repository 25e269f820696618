"""Compile a rule written as scalar maths, with NumPy's treatment of Python numbers."""

import types as python
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numba.core import ir, ir_utils, types
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.untyped_passes import IRProcessing

from .jit import inner, intrinsic, renamed


@intrinsic
def _weaken(_: Any, value: Any, other: Any) -> Any:
    """`value` as float32 if it is a number that meets a float32, else unchanged."""
    narrow = other == types.float32 and isinstance(value, types.Float | types.Integer)
    result = types.float32 if narrow else value

    def codegen(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return context.cast(builder, args[0], value, result)

    return result(value, other), codegen


@register_pass(mutates_CFG=False, analysis_only=False)
class _WeakScalars(FunctionPass):
    """Keep `(1 - beta) * g` in g's dtype, and compile the plain functions that a rule calls.

    Left alone, numba widens the product to float64, at half the speed. As in NumPy, scalars keep
    full precision among themselves: in float32, 1 - 0.9999 would be wrong in its fourth digit.
    """

    _name = "voptim_weak_scalars"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> Any:
        for block in state.func_ir.blocks.values():
            statements, block.body = block.body, []
            for statement in statements:
                if isinstance(statement, ir.Assign):
                    _rewrite(statement, block)
                block.body.append(statement)
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        return True


def _rewrite(statement: Any, block: Any) -> None:
    value = statement.value
    operation = value.op if isinstance(value, ir.Expr) else None

    def emit(expression: Any) -> Any:
        variable = block.scope.redefine("$weak", value.loc)
        block.body.append(ir.Assign(expression, variable, value.loc))
        return variable

    def weakened(operands: list[Any]) -> Iterator[Any]:
        for operand in operands:
            result = operand
            for other in operands:
                if other is not operand:
                    function = emit(ir.Global("_weaken", _weaken, value.loc))
                    result = emit(ir.Expr.call(function, [result, other], (), value.loc))
            yield result

    if _is_helper(helper := _named(value, block)):
        statement.value = ir.Global(helper.__name__, compile_rule(helper), value.loc)
    elif operation in ("binop", "inplace_binop"):
        value.lhs, value.rhs = weakened([value.lhs, value.rhs])
    elif operation == "call" and not _is_helper(_named(value.func, block)):  # Those do their own.
        value.args = list(weakened(list(value.args)))


def _named(value: Any, block: Any) -> Any:
    """The Python object that a global name stands for, through any `module.attribute`."""
    if isinstance(value, ir.Var):
        source = value.is_temp and block.find_variable_assignment(value.name)
        return _named(source.value, block) if source else None
    if isinstance(value, ir.Expr) and value.op == "getattr":
        return getattr(_named(value.value, block), value.attr, None)
    return value.value if isinstance(value, ir.Global | ir.FreeVar) else None


def _source(value: Any) -> Any:
    """The plain function behind a `fused` or numba one."""
    own = vars(value) if callable(value) and hasattr(value, "__dict__") else {}
    return own.get("rule", own.get("py_func", value))


def _is_helper(value: Any) -> bool:
    value = _source(value)
    return isinstance(value, python.FunctionType) and not f"{value.__module__}".startswith("numpy")


class _RuleCompiler(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_WeakScalars, IRProcessing)
        pipeline.finalize()
        return [pipeline]


def compile_rule(rule: Callable[..., Any]) -> Any:
    """Compile a rule, or a helper of one, which may itself be a `fused` rule."""
    function = renamed(_source(rule), fingerprint(rule))
    return inner(function, pipeline_class=_RuleCompiler, forceinline=True)


def fingerprint(rule: Callable[..., Any]) -> str | None:
    """Describe all that is compiled into a rule, or None if that cannot be done for certain."""
    try:
        return repr(_describe(rule, ()))
    except (TypeError, RecursionError):
        return None


def _describe(value: Any, names: tuple[str, ...]) -> Any:
    """`names` are those that the enclosing code uses, and so may look up in a module."""
    if _is_helper(value):
        function = _source(value)
        names = tuple(_names(function.__code__))
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        used = [function.__globals__.get(name) for name in names]
        return _describe((function.__code__, function.__defaults__, *cells, *used), names)
    if isinstance(value, python.CodeType):
        return value.co_code, value.co_names, value.co_argcount, _describe(value.co_consts, names)
    if isinstance(value, python.ModuleType) and value.__name__ not in ("math", "numpy"):
        return _describe(tuple(vars(value).get(name) for name in names), names)
    if type(value) is tuple:
        return [_describe(item, names) for item in value]
    if isinstance(value, python.ModuleType | python.BuiltinFunctionType | np.ufunc):
        return repr(value)
    if value is None or isinstance(value, int | float | str | np.generic):
        return repr(value)
    raise TypeError(value)


def _names(code: python.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, python.CodeType):
            yield from _names(constant)
