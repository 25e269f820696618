"""What `fit` and `compare` share: the optimizers' options, and the record of the set-up."""

import contextlib
import dataclasses
import hashlib
import inspect
import platform
import sys
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

from tqdm import tqdm

from ...data import Dataset
from ...optim import VOptimizer, builtin_optimizers
from ...optim.core import to_plain, unknown
from .optimizers import Entrant
from .recipe import Recipe


def share_out(given: Mapping[str, Any], entrants: Sequence[Entrant]) -> dict[str, dict[str, Any]]:
    """By label: "beta1" goes to each optimizer that has the option, and "adam.beta1" to one."""
    shares: dict[str, dict[str, Any]] = {each.label: {} for each in entrants}
    for key in sorted(given, key=lambda key: "." in key):
        label, _, name = key.rpartition(".")
        if label and label not in shares:
            raise ValueError(unknown("optimizer", label, shares))
        meant = [each for each in entrants if label in ("", each.label)]
        takers = [each for each in meant if name in each.cls.defaults()]
        if not takers:
            known = {option: None for each in meant for option in each.cls.defaults()}
            raise ValueError(unknown("option", name, known))
        for each in takers:
            shares[each.label][name] = given[key]
    return shares


def with_options(
    entrants: Sequence[Entrant], learning_rate: float | None, options: Mapping[str, Any] | None
) -> list[Entrant]:
    """The entrants with the shared options added, all checked. An entrant's own ones win."""
    rate = {} if learning_rate is None else {"learning_rate": learning_rate}
    shares = share_out(rate | dict(options or {}), entrants)
    result = [dataclasses.replace(e, options=shares[e.label] | dict(e.options)) for e in entrants]
    for each in result:
        each.cls.checked_options(each.options)
    return result


def with_schedule(entrant: Entrant, recipe: Recipe, data: Dataset) -> dict[str, Any]:
    schedule = recipe.schedule_for(data)
    return ({} if schedule is None else {"schedule": schedule}) | dict(entrant.options)


def describe(entrants: Sequence[Entrant], recipe: Recipe, data: Dataset) -> dict[str, Any]:
    """The part of the config that says what is trained, how, and on what."""
    own = [each for each in entrants if each.cls not in builtin_optimizers().values()]
    return {
        "optimizers": [each.label for each in entrants],
        **recipe.config(data),
        "classes": {each.label: each.cls.__name__ for each in entrants},
        "options": {each.label: to_plain(each.options, progress=False) for each in entrants},
        "code": {each.label: _code_digest(each.cls) for each in own},
    }


def _code_digest(cls: type[VOptimizer]) -> str:
    """Changes with a class's defaults, its methods and the functions that those name."""
    texts = [repr(to_plain(cls.defaults()))]
    for base in cls.__mro__:
        if base.__module__.startswith("voptim."):
            break
        for method in filter(inspect.isfunction, vars(base).values()):
            named = map(method.__globals__.get, method.__code__.co_names)
            for function in [method, *filter(inspect.isfunction, named)]:
                with contextlib.suppress(OSError):  # Typed at a prompt that keeps no source.
                    texts.append(inspect.getsource(function))
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:12]


def versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("voptim", "numpy", "numba")}
    return packages | {"python": platform.python_version(), "machine": platform.machine()}


def announce(data: Dataset) -> None:
    """Tell the user what was loaded, and each choice made on the way."""
    print(repr(data).strip("<>"), *data.notes, sep="\n  ", file=sys.stderr)


def progress_bar(epochs: int, shown: bool) -> Any:
    """On standard error. A log file gets only a few updates."""
    interval = 0.1 if sys.stderr.isatty() else 5
    return tqdm(total=epochs, unit="epoch", leave=False, disable=not shown, mininterval=interval)
