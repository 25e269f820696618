"""A torch optimizer's `state_dict` as JSON values and arrays, and back, with no pickle.

A tensor becomes an array. Whatever else JSON lacks becomes {"__kind__": …, …}.
"""

import collections
import enum
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

_KIND = "__kind__"
_COLLECTIONS = {"tuple": tuple, "set": set, "Size": torch.Size}


class Translator:
    """`tensors` are the parameters by name. Objects are stored if `package` defines them."""

    def __init__(self, tensors: Mapping[str, torch.Tensor], package: str) -> None:
        self.tensors, self.package = tensors, package
        self.names = {id(tensor): name for name, tensor in tensors.items()}

    def plain(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, torch.Tensor):
            return self._plain_tensor(value)
        if isinstance(value, np.ndarray | np.generic):
            return {_KIND: "numpy", "values": np.array(value), "is_scalar": np.isscalar(value)}
        if isinstance(value, Mapping):
            if all(type(key) is str for key in value):
                return {key: self.plain(item) for key, item in value.items()}
            return {_KIND: "dict", "items": [self.plain(list(pair)) for pair in value.items()]}
        if isinstance(value, list):
            return [self.plain(item) for item in value]
        if isinstance(value, collections.deque):
            return {_KIND: "deque", "items": self.plain(list(value)), "maxlen": value.maxlen}
        if _COLLECTIONS.get(type(value).__name__) is type(value):
            return {_KIND: type(value).__name__, "items": self.plain(list(value))}
        if isinstance(value, torch.dtype | torch.device):
            return {_KIND: type(value).__name__, "name": str(value).removeprefix("torch.")}
        return self._plain_object(value)

    def _plain_tensor(self, tensor: torch.Tensor) -> Any:
        if id(tensor) in self.names:
            return {_KIND: "parameter", "name": self.names[id(tensor)]}
        if tensor.is_sparse:
            return {_KIND: "sparse", "values": self.plain(tensor.to_dense())}
        if tensor.dtype is torch.bfloat16:
            return {_KIND: "bfloat16", "values": self.plain(tensor.float())}
        return tensor.numpy(force=True).copy(order="K")

    def _plain_object(self, value: Any) -> Any:
        cls = type(value)
        if cls.__module__.partition(".")[0] == self.package and hasattr(value, "__dict__"):
            fields = value.name if isinstance(value, enum.Enum) else self.plain(vars(value))
            return {_KIND: "object", "class": [cls.__module__, cls.__name__], "fields": fields}
        if callable(value):
            return {_KIND: "function"}
        raise TypeError(f"the state_dict holds a {cls.__name__}, which only pickle could store")

    def restored(self, saved: Any, fresh: Any = None) -> Any:
        """`fresh` is a new optimizer's value at the same place, which supplies any function."""
        if isinstance(saved, np.ndarray):
            return torch.from_numpy(saved.copy(order="K"))
        if isinstance(saved, list):
            others = dict(enumerate(fresh)) if isinstance(fresh, list) else {}
            return [self.restored(item, others.get(i)) for i, item in enumerate(saved)]
        if not isinstance(saved, Mapping):
            return saved
        if _KIND not in saved:
            others = fresh if isinstance(fresh, Mapping) else {}
            return {key: self.restored(item, others.get(key)) for key, item in saved.items()}
        return self._restored_kind(saved, fresh)

    def _restored_kind(self, saved: Mapping[str, Any], fresh: Any) -> Any:
        match saved[_KIND]:
            case "numpy":
                return saved["values"][()] if saved["is_scalar"] else saved["values"].copy()
            case "parameter":
                return self.tensors[saved["name"]]
            case "sparse":
                return self.restored(saved["values"]).to_sparse()
            case "bfloat16":
                return self.restored(saved["values"]).bfloat16()
            case "dict":
                return dict(self.restored(saved["items"]))
            case "deque":
                return collections.deque(self.restored(saved["items"]), saved["maxlen"])
            case "device":
                return torch.device(saved["name"])
            case "dtype" if isinstance(vars(torch).get(saved["name"]), torch.dtype):
                return vars(torch)[saved["name"]]
            case "object":
                module, name = saved["class"]
                return self._restored_object(module, name, saved["fields"])
            case "function" if callable(fresh):
                return fresh
            case kind if kind in _COLLECTIONS:
                return _COLLECTIONS[kind](self.restored(saved["items"]))
        raise ValueError(f"the saved state holds a {saved[_KIND]}, which cannot be restored")

    def _restored_object(self, module: str, name: str, fields: Any) -> Any:
        """Nothing is imported, and no constructor is called."""
        cls = getattr(sys.modules.get(module), "__dict__", {}).get(name)
        if not (isinstance(cls, type) and cls.__module__.partition(".")[0] == self.package):
            raise ValueError(f"the saved state holds a {name}, which is not of {self.package}")
        if issubclass(cls, enum.Enum):
            return cls[fields]
        made = object.__new__(cls)
        vars(made).update(self.restored(fields))
        return made
