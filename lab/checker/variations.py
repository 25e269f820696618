"""Other values for a class's options, worked out from their types and present values."""

import typing
from collections.abc import Iterator
from typing import Any, Literal

from ...optim import VOptimizer
from ...optim.core import declared
from .trials import Trial


def own_options(cls: type[VOptimizer]) -> list[str]:
    """The options that the rule itself must honour."""
    others = {*declared(VOptimizer), *getattr(cls, "execution_options", ())}
    own = [name for name in declared(cls) if name not in others]
    return own if cls.decay is VOptimizer.decay else [*own, "weight_decay"]


def variations(trial: Trial, name: str) -> Iterator[Trial]:
    """The trial with other values of one option that its class accepts, the mildest first."""
    value = trial.settings[name]
    for other in _others(declared(trial.cls)[name], value):
        if other != value and (varied := trial.given(**{name: other})).is_valid():
            yield varied


def telling(trial: Trial, name: str) -> Iterator[Trial]:
    """The variations that stand for all: of a number, the mildest, the lowest and the highest."""
    found = {each: each.options[name] for each in variations(trial, name)}
    values = list(found.values())
    if not all(isinstance(value, int | float) for value in values):
        return iter(found)
    return (each for each, value in found.items() if value in (values[0], min(values), max(values)))


def branches(trial: Trial, name: str) -> Iterator[Trial]:
    """The values of an option that may reach other code. A small count brings a late phase on."""
    value = trial.settings[name]
    for varied in variations(enabling(trial, name), name):
        if isinstance(value, bool | str) or (isinstance(value, int) and varied.settings[name] == 3):
            yield varied


def enabling(trial: Trial, name: str) -> Trial:
    """The trial with whatever the option `requires` turned on."""
    needed = trial.cls.requires.get(name)
    if needed is None or trial.settings[needed]:
        return trial
    return next(variations(enabling(trial, needed), needed), trial)


def all_switched_on(trial: Trial) -> Trial:
    """The trial with another value for each option that is False or 0, as far as they combine."""
    for name in own_options(trial.cls):
        if isinstance(value := trial.settings[name], int | float) and not value:
            trial = next(variations(trial, name), trial)
    return trial


def _others(kind: Any, value: Any) -> list[Any]:
    parts = list(_parts(kind))
    if choices := [part for part in parts if typing.get_origin(part) is Literal]:
        return [choice for part in choices for choice in typing.get_args(part)]
    if isinstance(value, bool) or bool in parts:
        return [True, False]
    if isinstance(value, tuple | list):
        return [
            (*value[:i], other, *value[i + 1 :])
            for i, item in enumerate(value)
            for other in _others(type(item), item)
        ]
    if int in parts and float not in parts:
        return [(value or 10) // 2, 1, 2, 3, 10, 2 * (value or 50)]
    if isinstance(value, int | float) or float in parts:
        nearby = [0.8 * value, 1.25 * value] if value else []
        return [*nearby, 0.5, 0.01, 1.01, 1e-4, 100.0, 1e-9]
    return []


def _parts(kind: Any) -> Iterator[Any]:
    """An annotation and all that is nested in it."""
    yield kind
    for argument in typing.get_args(kind):
        yield from _parts(argument)
