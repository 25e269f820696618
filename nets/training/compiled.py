"""Many steps in one call: a batch's program, then the optimizer's step, again and again."""

from typing import Any

import numpy as np

from ...optim import compiler
from ...optim.compiler import (
    AT_ONCE,
    Calls,
    Doubles,
    Indices,
    Kernel,
    OutDoubles,
    OutIndices,
    Program,
)

# Python sees Ctrl-C between calls, so each is held to some hundredths of a second.
_WORK_PER_CALL, _MOST_STEPS = 10**9, 4096
_MEAN, _PENALTY, _LOSS_SUM, _STEPS_TAKEN = range(4)
_NO_RATES = np.empty(0)


@Kernel
def _steps(
    _part: int,
    _parts: int,
    tally: OutDoubles,
    calls: Calls,
    rows: OutIndices,
    order: Indices,
    rates: Doubles,
    function: int,
    plan: int,
) -> None:
    """With no rates, one batch and no step."""
    for step in range(max(1, len(rates))):
        for i in range(len(rows)):
            rows[i] = order[step * len(rows) + i]
        tally[_MEAN] = tally[_PENALTY] = 0
        compiler.run_calls(calls)
        loss, tally[_STEPS_TAKEN] = tally[_MEAN] + tally[_PENALTY], step
        if not (len(rates) and compiler.call_step(function, (plan, rates[step], loss))):
            return
        tally[_LOSS_SUM] += loss * len(rows)
    tally[_STEPS_TAKEN] = len(rates)


class CompiledBatch:
    """A program that reads the batch numbered in `rows`, and adds its loss to `terms`.

    `work` is roughly the multiplications in a step.
    """

    def __init__(self, program: Program, rows: np.ndarray, work: int) -> None:
        self.program, self.rows, self._tally = program, rows, np.zeros(4)
        self.terms = self._tally[:_LOSS_SUM]
        self.most_steps = max(1, min(_MOST_STEPS, _WORK_PER_CALL // max(1, work)))

    def backward(self, rows: np.ndarray) -> float:
        return self._run(rows, _NO_RATES, 0, 0)[1]

    def take_steps(
        self, order: np.ndarray, rates: np.ndarray, plan: Any, loss_sum: float
    ) -> tuple[int, float, float]:
        """A step for each rate, on rows from `order`. Give the steps taken, last loss and sum.

        It stops early at a batch that has its gradients, and whose step must go through `Step`.
        """
        self._tally[_LOSS_SUM] = loss_sum
        return self._run(order, rates, plan.function, plan.address)

    def _run(self, order: np.ndarray, rates: np.ndarray, *step: int) -> tuple[int, float, float]:
        assert len(order) >= max(1, len(rates)) * len(self.rows)
        AT_ONCE.call(_steps, 1, self._tally, self.program.calls, self.rows, order, rates, *step)
        mean, penalty, loss_sum, taken = self._tally.tolist()
        return int(taken), mean + penalty, loss_sum
