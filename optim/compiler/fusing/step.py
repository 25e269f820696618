"""The whole of a step as one compiled call: check, clip and add `l2`, then update every array."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types

from ..jit import address_of, caller, compiled, inner, record_at
from ..threads import install
from ..tracing import CLOCK
from .objects import array_at, fits, floats_at, is_writeable, item, words_at
from .passes import JOB, MAX_SLICES, SLICE, VALUES_PER_THREAD, commit, job_at, run_pass
from .traced import Call

Calls = Sequence[Call]
"""One for each array. The second array of each stands for the gradient."""

RECEIVE, UPDATE = 1, 2
_RATE, _GLOBAL_STEP, _STEP, _LOSS = range(len(CLOCK))
_FACTOR = len(CLOCK)  # The first scalar of the pass that conditions.

_PASSES = ("magnitudes", "squares", "conditions", "updates")
_PLAN = np.dtype(
    [
        *[(name, np.int64) for name in _PASSES],  # Tables of jobs, or 0.
        *[(name, np.int64) for name in ("entries", "count", "bounds")],
        # The most threads: now, for a call from Python, and for one from a loop.
        *[(name, np.int64) for name in ("parts", "own_parts", "loop_parts")],
        ("step", np.int64),  # The address of `_step`.
        ("gradients", np.int64),  # The id of a tuple, for `_take_step`.
        ("conditioned", np.int64),  # Likewise, of the arrays that `conditions` writes.
        ("may_grow", np.int64),
        ("global_step", np.int64),
        ("clip_norm", np.float64),
        ("surely_fine", np.float64),
    ]
)
_ENTRY = np.dtype(
    [
        *[(name, np.int64) for name in ("weights", "bytes", "last_gradient", "misfit")],
        *[(name, np.int64) for name in ("steps_missed", "commits")],
        ("rate_scale", np.float64),
    ]
)
_plan_at, _entry_at = record_at(_PLAN), record_at(_ENTRY)


@inner
def _overlaps_weights(plan: Any, start: int, stop: int) -> bool:
    """A gradient that is itself a parameter, as for w²/2, would change during the step."""
    bounds, low, high = words_at(plan.bounds), 0, plan.count
    while low < high:  # Count the arrays that start before `stop`.
        middle = (low + high) // 2
        low, high = (middle + 1, high) if bounds[2 * middle] < stop else (low, middle)
    return low > 0 and bounds[2 * low - 1] > start


@inner
def _all_fit(plan: Any, gradients: int) -> bool:
    misfits = 0
    for index in range(plan.count):
        entry, gradient = _entry_at(plan.entries, index), item(gradients, index)
        weights = array_at(entry.weights, 0)
        is_fine = fits(gradient, weights) and is_writeable(weights)
        if is_fine and gradient.data != entry.last_gradient:
            is_fine = not _overlaps_weights(plan, gradient.data, gradient.data + entry.bytes)
            entry.last_gradient = gradient.data if is_fine else 0
        entry.misfit = not is_fine
        misfits += entry.misfit
    return misfits == 0


@inner
def _run(plan: Any, jobs: int, gradients: int) -> float:
    for index in range(plan.count):
        words_at(job_at(jobs, index).arrays)[1] = item(gradients, index).data
    return run_pass(jobs, plan.count, plan.parts, int(jobs != plan.updates))


@inner
def _receive(plan: Any, gradients: int) -> bool:
    """Whether the gradients are of ordinary size, before and after conditioning."""
    if not _run(plan, plan.magnitudes, gradients) <= plan.surely_fine:
        return False
    if not plan.conditions:
        return True
    if plan.squares:
        norm = math.sqrt(_run(plan, plan.squares, gradients))
        factor = plan.clip_norm / max(plan.clip_norm, norm)
        for index in range(plan.count):
            floats_at(job_at(plan.conditions, index).numbers)[_FACTOR] = factor
    _run(plan, plan.conditions, gradients)
    return not plan.may_grow or _run(plan, plan.magnitudes, plan.conditioned) <= plan.surely_fine


@inner
def _update(plan: Any, gradients: int, rate: float, loss: float) -> None:
    for index in range(plan.count):
        entry = _entry_at(plan.entries, index)
        numbers = floats_at(job_at(plan.updates, index).numbers)
        numbers[_RATE], numbers[_LOSS] = rate * entry.rate_scale, loss
        numbers[_GLOBAL_STEP] = plan.global_step
        numbers[_STEP] = plan.global_step - entry.steps_missed
    _run(plan, plan.updates, gradients)
    for index in range(plan.count):
        if _entry_at(plan.entries, index).commits:
            commit(job_at(plan.updates, index))


def _step(address: int, gradients: int, stages: int, step: int, rate: float, loss: float) -> int:
    plan = _plan_at(address, 0)
    if not _all_fit(plan, gradients):
        return 0
    if stages & RECEIVE:
        if not _receive(plan, gradients):
            return 0
        gradients = plan.conditioned if plan.conditions else gradients
    if stages & UPDATE:
        plan.global_step = step
        _update(plan, gradients, rate, loss)
    return 1


_STEP_SIGNATURE = types.int64(*[types.int64] * 4, types.float64, types.float64)
_call_step = caller(_STEP_SIGNATURE)


def _take_step(address: int, rate: float, loss: float) -> int:
    plan = _plan_at(address, 0)
    if not math.isfinite(loss):
        return 0
    plan.parts = plan.loop_parts
    arguments = address, plan.gradients, RECEIVE | UPDATE, plan.global_step + 1, rate, loss
    return _call_step(plan.step, arguments)


@functools.cache
def _step_address() -> int:
    install()
    return address_of(_step, _STEP_SIGNATURE)


def _enter(address: int, gradients: int, stages: int, step: int, rate: float, loss: float) -> int:
    plan = _plan_at(address, 0)
    plan.parts = plan.own_parts
    return _call_step(plan.step, (address, gradients, stages, step, rate, loss))


@functools.cache
def _entry() -> Any:
    return compiled(_enter, _STEP_SIGNATURE.args)


@functools.cache
def _take_step_address() -> int:
    return address_of(_take_step, types.int64(types.int64, types.float64, types.float64))


class CompiledStep:
    """The tables that the code above reads, for these arrays, in this order."""

    def __init__(self, weights: Sequence[np.ndarray], surely_fine: float) -> None:
        self._table, self._entries = np.zeros(1, _PLAN), np.zeros(len(weights), _ENTRY)
        self._plan, self.address = self._table[0], self._table.ctypes.data
        self._kept: dict[str, Any] = {"weights": weights}  # All whose address is in a table.
        self._sizes = np.array([each.size for each in weights], np.int64)
        self._entries["weights"] = [id(each) for each in weights]
        self._entries["bytes"] = [each.nbytes for each in weights]
        self._point("entries", self._entries)
        self._point("bounds", _bounds(weights))
        self._plan["count"] = len(weights)
        self._plan["own_parts"] = self._plan["loop_parts"] = self._sizes.sum() // VALUES_PER_THREAD
        self._plan["surely_fine"] = surely_fine
        self._plan["step"], self._enter = _step_address(), _entry()

    def check_with(self, magnitudes: Calls) -> None:
        self._set_pass("magnitudes", magnitudes)

    def clip_with(self, squares: Calls, clip_norm: float) -> None:
        self._set_pass("squares", squares)
        self._plan["clip_norm"] = clip_norm

    def condition_with(self, conditions: Calls, may_grow: bool) -> None:
        """Each writes its first array. Its first scalar is set to the factor for clipping."""
        self._set_pass("conditions", conditions)
        self._kept["conditioned"] = results = tuple(each.arrays[0] for each in conditions)
        self._plan["conditioned"], self._plan["may_grow"] = id(results), may_grow

    def update_with(self, updates: Calls, scales: list[float], steps_missed: list[int]) -> None:
        self._update_numbers = self._set_pass("updates", updates)
        self._entries["rate_scale"], self._entries["steps_missed"] = scales, steps_missed
        self._entries["commits"] = [bool(c.traced.written & c.traced.single) for c in updates]

    def renumber(self, numbers: Sequence[Sequence[float]]) -> None:
        """Give the same updates other numbers."""
        self._update_numbers[...] = _rows(numbers, np.float64)

    def take(self, gradients: tuple[Any, ...], step: int, rate: float, loss: float) -> bool:
        """Receive and update. After False, no weight or state has changed."""
        return self._enter(self.address, id(gradients), RECEIVE | UPDATE, step, rate, loss) == 1

    def receive(self, gradients: tuple[Any, ...]) -> bool:
        """Check and condition. False if any gradient is among the `misfits`, or is huge."""
        return self._enter(self.address, id(gradients), RECEIVE, 0, 0.0, 0.0) == 1

    def update(self, gradients: tuple[Any, ...], step: int, rate: float, loss: float) -> bool:
        """Update. After False there are `misfits`, and nothing has changed."""
        return self._enter(self.address, id(gradients), UPDATE, step, rate, loss) == 1

    def misfits(self) -> list[int]:
        """The places of the last call's gradients that were not plain arrays like their weights."""
        return np.flatnonzero(self._entries["misfit"]).tolist()

    def hold(self, gradients: tuple[Any, ...], steps_taken: int) -> None:
        """Get ready for calls of `function`."""
        self._kept["gradients"] = gradients
        self._plan["gradients"], self._plan["global_step"] = id(gradients), steps_taken

    def share(self, most_parts: int) -> None:
        """Let `function` use as many threads as the work around it, so that data stays put."""
        self._plan["loop_parts"] = most_parts

    @property
    def function(self) -> int:
        """The address of `take_step(address, rate, loss)`, which gives 1 if it took the step."""
        return _take_step_address()

    def _point(self, name: str, table: np.ndarray, *more: Any) -> None:
        self._plan[name], self._kept[name] = table.ctypes.data, (table, *more)

    def _set_pass(self, name: str, calls: Calls) -> np.ndarray:
        """Gives the table of their numbers."""
        arrays = [each.arrays for each in calls]
        addresses = _rows([[each.ctypes.data for each in row] for row in arrays], np.int64)
        numbers = _rows([each.numbers for each in calls], np.float64)
        totals = np.zeros((len(calls), MAX_SLICES))
        jobs = np.zeros(len(calls), JOB)
        jobs["loop"], jobs["size"] = [each.traced.loop for each in calls], self._sizes
        for column, table in ("arrays", addresses), ("numbers", numbers), ("totals", totals):
            jobs[column] = table.ctypes.data + table.strides[0] * np.arange(len(calls))
        # Lay the arrays of one slice end to end. Each one's turn is where its middle falls.
        small = np.where(self._sizes < 2 * SLICE, self._sizes, 0)
        jobs["turn"] = (small.cumsum() - small / 2) / (small.sum() + 1)
        self._point(name, jobs, arrays, addresses, numbers, totals)
        return numbers


def _rows(rows: Sequence[Sequence[Any]], dtype: Any) -> np.ndarray:
    width = max(map(len, rows), default=0)
    return np.array([[*row, *[0] * (width - len(row))] for row in rows], dtype)


def _bounds(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Rows of where an array starts, in order, and the furthest end of it and all before it."""
    bounds = np.array(sorted(map(np.lib.array_utils.byte_bounds, arrays)), np.int64).reshape(-1, 2)
    bounds[:, 1] = np.maximum.accumulate(bounds[:, 1])
    return bounds
