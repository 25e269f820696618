"""Run compiled loops over many arrays, shared among the cores."""

import functools
from typing import Any

import numpy as np
from numba import types

from ..jit import address, caller, compiled, inner, record_at, stack_buffer
from ..threads import install, parallel, span
from ..tracing import MAX_ARRAYS
from .loops import COMMIT, LOOP
from .objects import BYTES_CONTENT, fits, floats_at, is_plain, is_writeable, item, size_of, words_at

# An array is cut into slices by its size alone, so no sum depends on the number of threads.
SLICE, MAX_SLICES = 3072, 64
VALUES_PER_THREAD = 12_000

JOB = np.dtype(
    [
        ("loop", np.int64),
        ("arrays", np.int64),  # The address of their addresses.
        ("numbers", np.int64),
        ("totals", np.int64),  # Room for a sum for each slice.
        ("size", np.int64),
        ("turn", np.float64),  # From 0 to 1. It picks the thread for an array of one slice.
    ]
)
job_at = record_at(JOB)
_call_loop = caller(LOOP)
_job_buffer = stack_buffer(JOB.itemsize // 8 + MAX_ARRAYS + MAX_SLICES)
_ARRAYS_AT, _TOTALS_AT = JOB.itemsize, JOB.itemsize + 8 * MAX_ARRAYS
_FLOAT32 = ord(np.dtype(np.float32).char)


@inner
def _slices(size: int) -> int:
    return max(1, min(MAX_SLICES, size // SLICE) // 2 * 2)


@inner
def _run_slice(job: Any, start: int, stop: int) -> float:
    return _call_loop(job.loop, (words_at(job.arrays), floats_at(job.numbers), start, stop))


@parallel
def _run_part(part: int, parts: int, jobs: int, count: int, backwards: int) -> None:
    for place in range(count):
        job = job_at(jobs, count - 1 - place if backwards else place)
        slices = _slices(job.size)
        first, last = span(part, parts, slices, 1)
        if slices == 1:
            is_mine = int(job.turn * parts) == part
            first, last = 0, int(is_mine)
        for done in range(last - first):
            piece = last - 1 - done if backwards else first + done
            start, stop = span(piece, slices, job.size, 64)
            floats_at(job.totals)[piece] = _run_slice(job, start, stop)


@inner
def run_pass(jobs: int, count: int, most_parts: int, backwards: int) -> float:
    """Run the jobs on up to `most_parts` threads, and add up their sums.

    Sums go `backwards`, so that the pass after them starts on what is still in the cache.
    """
    _run_part(most_parts, (jobs, count, backwards))
    total = 0.0
    for index in range(count):
        job = job_at(jobs, index)
        for piece in range(_slices(job.size)):
            total += floats_at(job.totals)[piece]
    return total


@inner
def commit(job: Any) -> None:
    _run_slice(job, COMMIT, COMMIT)


def _run_one(
    loop: int, arrays: int, count: int, written: int, single: int, letter: int, numbers: int
) -> float | None:
    memory = address(_job_buffer(0))
    model, addresses = item(arrays, 0), words_at(memory + _ARRAYS_AT)
    if not is_plain(model, letter):
        return None
    size = size_of(model)
    extent = size * (4 if letter == _FLOAT32 else 8)
    for index in range(count):
        array = item(arrays, index)
        if not (array.type == model.type if single >> index & 1 else fits(array, model)):
            return None
        if written >> index & 1 and not is_writeable(array):
            return None
        addresses[index] = array.data
        for other in range(index):
            pair = (1 << index) | (1 << other)
            if written & pair and not single & pair and abs(array.data - addresses[other]) < extent:
                return None
    job = job_at(memory, 0)
    job.loop, job.size, job.turn, job.numbers = loop, size, 0.0, numbers + BYTES_CONTENT
    job.arrays, job.totals = memory + _ARRAYS_AT, memory + _TOTALS_AT
    total = run_pass(memory, 1, size // VALUES_PER_THREAD, int(written == 0))
    if written & single:
        commit(job)
    return total


@functools.cache
def single_pass() -> Any:
    """run(loop, id of a tuple of arrays, count, written, single, dtype letter, id of bytes).

    `written` and `single` have a bit for each array. The result is None, and nothing has changed,
    if an array is not plain and like the first, or overlaps one that is written.
    """
    install()
    return compiled(_run_one, (types.int64,) * 7)
