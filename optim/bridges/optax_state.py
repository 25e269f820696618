"""The leaves of an optax state, by the array that each belongs to."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from ..core import require_same, state_dict


def _place(path: tuple[Any, ...], names: Any) -> tuple[str, str]:
    """The array that a leaf of the state belongs to, or "", and the rest of the leaf's path."""
    own = [key for key in path if getattr(key, "key", None) in names][-1:]
    rest = tuple(key for key in path if key not in own)
    return own[0].key if own else "", jax.tree_util.keystr(rest, simple=True, separator=".")


def keeping(before: Any, after: Any, frozen: Any) -> Any:
    """The new state, with the leaves of frozen arrays as they were."""

    def choose(path: Any, old: Any, new: Any) -> Any:
        return old if _place(path, frozen)[0] else new

    return jax.tree.map_with_path(choose, before, after)


def by_place(state: Any, names: tuple[str, ...]) -> dict[str, dict[str, np.ndarray]]:
    found: dict[str, dict[str, np.ndarray]] = {}
    for path, leaf in jax.tree.leaves_with_path(state):
        owner, slot = _place(path, names)
        found.setdefault(owner, {})[slot] = _plain(leaf)
    return found


def filled(fresh: Any, names: tuple[str, ...], saved: Any) -> Any:
    """A state like `fresh`, from what `by_place` gave."""
    require_same("the leaf", _forms(saved), _forms(by_place(fresh, names)))

    def fill(path: Any, leaf: Any) -> Any:
        owner, slot = _place(path, names)
        return _like(saved[owner][slot], leaf)

    return jax.tree.map_with_path(fill, fresh)


def is_key(leaf: Any) -> bool:
    return jax.numpy.issubdtype(getattr(leaf, "dtype", float), jax.dtypes.prng_key)


def _plain(leaf: Any) -> np.ndarray:
    array = np.array(jax.random.key_data(leaf) if is_key(leaf) else leaf)
    return array.astype(np.float32) if array.dtype.kind == "V" else array  # Such as bfloat16.


def _like(array: np.ndarray, fresh: Any) -> Any:
    if is_key(fresh):
        return jax.random.wrap_key_data(jax.numpy.array(array), impl=jax.random.key_impl(fresh))
    return jax.numpy.array(array, fresh.dtype)


def _forms(leaves: Mapping[str, Mapping[str, np.ndarray]]) -> dict[str, str]:
    return {f"{s} {o}": state_dict.form(a) for o, own in leaves.items() for s, a in own.items()}
