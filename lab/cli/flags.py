"""Flags, made from the keywords of Python functions: their types, defaults and help.

A keyword has a flag if its annotation has help: `Annotated[int, "Rows per step."]`. A flag's value
is None unless it is given, so the default that applies is the function's.
"""

import inspect
import typing
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import click

from ..experiments import Range, assignment, literal


def _widths(text: str) -> list[int]:
    if not all(word.strip().isdecimal() for word in text.split(",")):
        raise ValueError(f"expected widths such as 256,128, not {text!r}")
    return [int(word) for word in text.split(",")]


def _search_space(texts: tuple[str, ...]) -> dict[str, Any]:
    """From "beta1=0.8,0.9", "epsilon=1e-9..1e-3" (a log scale) or "momentum=linear:0..0.9"."""
    space = {}
    for name, value in map(assignment, texts):
        if isinstance(value, str) and ".." in value:
            low, high = map(float, value.removeprefix("linear:").split("..", 1))
            space[name] = Range(low, high, log=not value.startswith("linear:"))
        elif isinstance(value, str):
            space[name] = [literal(word) for word in value.split(",")]
        else:
            space[name] = value if isinstance(value, list | tuple) else [value]
    return space


def _sweep(text: str) -> dict[str, Any]:
    """From "batch_size=16,64", "hidden=[64],[64,64]" or "schedule=constant,cosine"."""
    name, values = assignment(text)
    if isinstance(values, str):
        return {name: [literal(word) for word in values.split(",")]}
    return {name: list(values) if isinstance(values, tuple) else [values]}


def _options(texts: tuple[str, ...]) -> dict[str, Any]:
    return dict(map(assignment, texts))


def _reasons(texts: tuple[str, ...]) -> dict[str, str]:
    return {check.strip(): reason for check, _, reason in (text.partition("=") for text in texts)}


# Keywords that hold a dict, filled by repeating a flag of another name.
_REPEATED = {
    "options": ("--option", _options),
    "space": ("--search", _search_space),
    "expected_failures": ("--expect-failure", _reasons),
}
_PARSERS = {"hidden": _widths, "init": literal, "sweep": _sweep}
_ALIASES = {"learning_rate": ["--lr"]}
# What `--help` shows after a flag, where that says more than its type.
_PLACEHOLDERS = {
    "activation": "NAME|FILE.py:CLASS",
    "against": "NAME|FILE.py:NAME",
    "categorical": "COLUMN",
    "class_weights": "balanced",
    "custom": "FILE.py:CLASS",
    "data": "NAME|FILE",
    "data_dir": "DIR",
    "expected_failures": "CHECK=REASON",
    "hidden": "256,128",
    "ignore": "COLUMN",
    "keep": "COLUMN",
    "measure": "updates|sharpness",
    "optimizer": "NAME|FILE.py:CLASS",
    "optimizers": "sgd,adam,FILE.py:CLASS",
    "options": "NAME=VALUE",
    "out": "DIR",
    "patience": "EPOCHS",
    "problem": "FILE.py:NAME",
    "schedule": "NAME|FILE.py:NAME",
    "scheduler": "ADDRESS",
    "score_every": "STEPS",
    "space": "NAME=VALUES",
    "suite": "quick|full",
    "sweep": "NAME=VALUES",
    "target": "COLUMN",
    "test_file": "FILE",
    "warmup": "EPOCHS",
}


def flags_of(*functions: Callable[..., Any]) -> list[click.Option]:
    """Where two functions have the same keyword, the first one's counts."""
    found: dict[str, click.Option] = {}
    for function in functions:
        for name, keyword in inspect.signature(function).parameters.items():
            if typing.get_origin(keyword.annotation) is Annotated and name not in found:
                found[name] = flag(name, keyword.annotation, keyword.default)
    return list(found.values())


def flag(name: str, annotation: Any, default: Any) -> click.Option:
    kind, *_, text = typing.get_args(annotation)
    if typing.get_origin(kind) is typing.Union:
        kind = typing.get_args(kind)[0]
    spelling, parse = _REPEATED.get(name, ("--" + name.replace("_", "-"), _PARSERS.get(name)))
    if kind is bool:
        spelling += "" if default is False else f"/--no-{spelling[2:]}"
        return click.Option([spelling, name], is_flag=True, default=None, help=text)
    repeats = name in _REPEATED or (typing.get_origin(kind) is Sequence and not parse)
    return click.Option(
        [spelling, *_ALIASES.get(name, ()), name],
        type=kind if kind in (int, float) else str,
        multiple=repeats,
        callback=_parsing(parse) if parse else None,
        metavar=_PLACEHOLDERS.get(name),
        help=text + (" Repeatable." if repeats else "") + _shown(default),
    )


def _shown(default: Any) -> str:
    """Nothing for a default that only leaves something off."""
    if not default and type(default) is not int:
        return ""
    if isinstance(default, tuple):
        default = ",".join(default)
    return f" [default: {getattr(default, '__name__', default)}]"


def _parsing(parse: Callable[[Any], Any]) -> Callable[..., Any]:
    def callback(_context: click.Context, _option: click.Parameter, given: Any) -> Any:
        try:
            return parse(given) if given else None
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback
