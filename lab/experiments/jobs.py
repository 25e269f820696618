"""One run of one optimizer: the unit of work that is saved, resumed and sent to workers."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...data import Dataset
from ...nets import DeepNet, Diverged, train
from ...optim import VOptimizer
from ...optim.core import to_plain
from ..user_code import OptimizerSpec
from .recipe import Recipe

Record = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """`options` are all that differ from the class's defaults. A trial never sees the test rows."""

    spec: OptimizerSpec
    options: Mapping[str, Any]
    seed: int
    recipe: Recipe
    is_trial: bool = False

    @property
    def key(self) -> str:
        """Names the job's files. More epochs keep the key, unless they change the schedule."""
        options = to_plain(self.spec.cls.checked_options(self.options))
        text = json.dumps([self.spec.label, options, self.seed, self.is_trial], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def start(self, data: Dataset) -> tuple[DeepNet, VOptimizer]:
        net = self.recipe.net(data, self.seed)
        return net, self.spec.cls(net, **self.options)

    def run(
        self, data: Dataset, fingerprint: str, checkpoint: Path | None, **more: Any
    ) -> tuple[DeepNet, dict[str, Any]]:
        """Train, or carry on from the checkpoint. Return the net and the record for the results."""
        net, optimizer = self.start(data)
        record = {
            "optimizer": self.spec.label,
            "seed": self.seed,
            "learning_rate": optimizer.learning_rate,
            "options": to_plain(optimizer.options, progress=False),
            "diverged": None,
        }
        try:
            history = train(
                net,
                optimizer,
                data.x_train,
                data.y_train,
                seed=self.seed,
                validation=(data.x_validation, data.y_validation)
                if data.y_validation.size
                else None,
                test=(data.x_test, data.y_test) if data.y_test.size and not self.is_trial else None,
                rescore=not self.is_trial,
                checkpoint=checkpoint,
                resume=checkpoint is not None,
                fingerprint=fingerprint,
                extra={"preprocessing": data.preprocessing.state_dict()},
                **self.recipe.training(),
                **more,
            )
        except Diverged as error:
            history, record["diverged"] = error.history, str(error)
        timing = {"seconds": history.seconds, "best_epoch": history.best_epoch}
        return net, record | {"history": dict(history)} | timing
