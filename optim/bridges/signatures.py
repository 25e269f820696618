"""Read a name, and options with their kinds, from another library's class or function."""

import contextlib
import functools
import inspect
import sys
import typing
from annotationlib import Format
from collections.abc import Iterator
from typing import Any, Literal

from ..core import checked

REQUIRED: Any = inspect.Parameter.empty


def public_name(source: Any) -> str:
    """As users import it: "torch.optim.AdamW". That of a lone file's class has no prefix."""
    while isinstance(source, functools.partial):
        source = source.func
    name, path = source.__name__, source.__module__.split(".")
    for end in range(1, len(path)):
        if getattr(sys.modules.get(package := ".".join(path[:end])), name, None) is source:
            return f"{package}.{name}"
    return name


def arguments_of(source: Any) -> dict[str, inspect.Parameter]:
    """The named ones. A subclass that takes `**kwargs` is taken to pass them to its parent."""
    found = _all_arguments(source)
    named = {p.name: p for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    if isinstance(source, type) and takes_any_keyword(source):
        parents = [each for each in source.__mro__[:-1] if "__init__" in vars(each)]
        if len(parents) > 2:  # The last is torch's own base, which takes no options.
            inherited = arguments_of(parents[1])
            is_bare = not named or found[0].kind is found[0].VAR_POSITIONAL
            more = {n: p for n, p in inherited.items() if is_bare or p.default is not REQUIRED}
            return more | named if is_bare else named | more | named
    return named


def takes_any_keyword(source: Any) -> bool:
    return any(p.kind is p.VAR_KEYWORD for p in _all_arguments(source))


def _all_arguments(source: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(source, annotation_format=Format.FORWARDREF).parameters.values())


def kind_and_default(argument: inspect.Parameter) -> tuple[Any, Any]:
    """Our annotation for an argument. Where theirs is not plain, their code judges the values."""
    annotation = argument.annotation
    default: Any = argument.default
    if annotation in (bool, int, float) and default is not REQUIRED:
        with contextlib.suppress(ValueError):  # The default may belie the annotation.
            return annotation, checked(argument.name, annotation, default)
    parts = list(_parts(annotation))
    choices = [part for part in parts if typing.get_origin(part) is Literal]
    if type(default) is int and float in parts and int not in parts:
        default = float(default)
    numbers = [type(default)] if isinstance(default, int | float) else parts
    hints = choices or [kind for kind in (float, int, bool) if kind in numbers][:1]
    return typing.Union[*hints, Any], default


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    if typing.get_origin(annotation) is typing.Union:
        for each in typing.get_args(annotation):
            yield from _parts(each)
