"""Option values as plain data, so that they can be stored and compared without running code."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from .schedule import Schedule


def to_plain(value: Any, progress: bool = True) -> Any:
    """Describe `value` as JSON could. A function or a foreign object leaves only its name.

    `progress` includes what a schedule has learnt, beside its settings.
    """
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, Mapping):
        return {str(key): to_plain(item, progress) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item, progress) for item in value]
    if isinstance(value, Schedule):
        names = [each.name for each in dataclasses.fields(value) if each.init or progress]
        fields = {name: to_plain(getattr(value, name), progress) for name in names}
        return {"__schedule__": type(value).__name__, **fields}
    return {"__object__": getattr(value, "__name__", type(value).__name__)}


def from_plain(saved: Any, current: Any, name: str, built_in: Mapping[str, Any]) -> Any:
    """Rebuild a value. What is not built in comes from `current`, which the user has given."""
    if to_plain(current) == saved:
        return current
    if isinstance(saved, list):
        items = [from_plain(item, None, name, built_in) for item in saved]
        return tuple(items) if isinstance(current, tuple) else items
    if not isinstance(saved, dict):
        return saved
    if "__object__" not in saved and "__schedule__" not in saved:
        return {key: from_plain(item, None, name, built_in) for key, item in saved.items()}
    title = saved.get("__schedule__") or saved["__object__"]
    cls: Any = type(current) if type(current).__name__ == title else built_in.get(title)
    if "__object__" in saved or not (isinstance(cls, type) and issubclass(cls, Schedule)):
        raise ValueError(f"the saved {name} uses your own {title}: give it as an option again")
    fields = dataclasses.fields(cls)
    values = {
        f.name: from_plain(saved[f.name], getattr(current, f.name, None), name, built_in)
        for f in fields
    }
    schedule = cls(**{each.name: values[each.name] for each in fields if each.init})
    vars(schedule).update(values)
    return schedule
