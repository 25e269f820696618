"""One run of one optimizer: the unit of work that is saved, resumed and sent to workers."""

import functools
import hashlib
import json
import math
import platform
import signal
import traceback
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...data import Dataset
from ...nets import DeepNet, Diverged, train
from ...optim import VOptimizer
from ...optim.core import to_plain
from ..results import Run, judged
from ..user_code import OptimizerSpec, describe_error, users_frame
from .recipe import Recipe

ROWS_FOR_INITIAL_LOSS = 2000


class Done(NamedTuple):
    """A job's record, and the versions of the software that ran it."""

    record: Run
    versions: dict[str, str]


@dataclass(frozen=True)
class Job:
    """`options` are all that differ from the class's defaults. A trial never sees the test rows.

    `code` has the digests of the user's code that it runs. `rescore` makes a trial's training loss
    that of the whole set after each epoch, as it is for other runs.
    """

    spec: OptimizerSpec
    options: Mapping[str, Any]
    seed: int
    recipe: Recipe
    is_trial: bool = False
    rescore: bool = False
    code: tuple[str, ...] = ()

    @functools.cached_property
    def all_options(self) -> dict[str, Any]:
        return self.spec.cls.checked_options(self.options)

    @property
    def key(self) -> str:
        """Tells jobs apart. More epochs keep the key, unless they change the schedule."""
        return self.key_from(self.all_options)

    def key_from(self, option_names: Iterable[str]) -> str:
        options = {name: to_plain(self.all_options.get(name)) for name in option_names}
        parts = [self.spec.label, options, self.seed, self.is_trial, *self.code]
        text = json.dumps(parts + ["rescore"] * self.rescore, sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def start(self, data: Dataset) -> tuple[DeepNet, VOptimizer]:
        net = self.recipe.net(data, self.seed)
        optimizer = self.spec.cls(net, **self.options)
        optimizer.reseed(self.seed)
        return net, optimizer

    def run(
        self, data: Dataset, fingerprint: str, checkpoint: Path | None, **more: Any
    ) -> tuple[DeepNet, Run]:
        """Train, or carry on from the checkpoint. Return the net and the record for the results."""
        net, optimizer = self.start(data)
        record = self._blank_record()
        validation, test = (data.x_validation, data.y_validation), (data.x_test, data.y_test)
        try:
            history = train(
                net,
                optimizer,
                data.x_train,
                data.y_train,
                seed=self.seed,
                validation=validation if data.y_validation.size else None,
                test=test if data.y_test.size and not self.is_trial else None,
                rescore=self.rescore or not self.is_trial,
                checkpoint=checkpoint,
                resume=checkpoint is not None,
                fingerprint=fingerprint,
                extra={"preprocessing": data.preprocessing.state_dict()},
                min_delta=self.recipe.min_delta,
                **self.recipe.training(),
                **more,
            )
        except Diverged as error:
            history, record["diverged"] = error.history, str(error)
        record["history"], record["seconds"] = dict(history), history.seconds
        record["best_epoch"] = history.best_epoch
        return net, judged(record, self.initial_loss(data))

    def attempt(
        self, data: Dataset, fingerprint: str, checkpoint: Path | None, **more: Any
    ) -> Done:
        """`run`, where an error fails this job alone. A full disk or a signal stops them all."""
        try:
            return Done(self.run(data, fingerprint, checkpoint, **more)[1], versions())
        except (Exception, SystemExit) as error:
            if (isinstance(error, OSError) and not users_frame(error)) or _is_from_signal(error):
                raise
            return self.failure(describe_error(error))

    def failure(self, reason: str) -> Done:
        record = self._blank_record()
        record["diverged"], record["failed"] = f"failed: {reason}", True
        return Done(record, {})

    def initial_loss(self, data: Dataset) -> float:
        """The untrained net's training loss, on an even sample of the rows."""
        net = self.recipe.net(data, self.seed)
        rows = slice(None, None, math.ceil(len(data.x_train) / ROWS_FOR_INITIAL_LOSS))
        x, y = net.examples(data.x_train[rows], data.y_train[rows])
        weights = None
        if self.recipe.class_weights:
            weights = 1 / np.bincount(y)[y]
            weights /= weights.mean()
        with np.errstate(all="ignore"):
            return net.score(x, y, weights)["loss"] + net.penalty()

    def _blank_record(self) -> Run:
        return Run(
            optimizer=self.spec.label,
            seed=self.seed,
            learning_rate=self.all_options["learning_rate"],
            options=to_plain(self.all_options, progress=False),
            diverged=None,
            history={},
            seconds=[],
            best_epoch=None,
        )


@functools.cache
def versions() -> dict[str, str]:
    from importlib.metadata import version

    packages = {name: version(name) for name in ("voptim", "numpy", "numba")}
    return packages | {"python": platform.python_version(), "machine": platform.machine()}


def _is_from_signal(error: BaseException) -> bool:
    """Whether a signal's handler raised it, as one does that answers SIGTERM with `sys.exit`."""
    handlers = [getattr(signal.getsignal(n), "__code__", None) for n in signal.valid_signals()]
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))
