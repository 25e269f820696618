"""`train`: the one training loop."""

import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...optim import VOptimizer
from ...optim.compiler.cores import one_pool
from ...optim.compiler.jit import working_clock
from ...optim.core import Count, NonNegative, Whole, checked, tell, total_norm
from ..checkpoint import checkpoint_path, digest, read_checkpoint, write_checkpoint
from ..inputs import is_finite, require_memory, row_weights
from ..net import DeepNet
from .callbacks import Callback, EachEpoch, EarlyStopping
from .interrupts import HeldSignals
from .run import Diverged, History, Run

Examples = tuple[np.ndarray, np.ndarray]


def train(
    net: DeepNet,
    optimizer: VOptimizer,
    x: Any,
    y: Any,
    *,
    epochs: int = 1,
    batch_size: int = 64,
    seed: int = 0,
    shuffle: bool = True,
    sample_weights: Any = None,
    class_weights: str | Mapping[int, float] | None = None,
    validation: tuple[Any, Any] | None = None,
    test: tuple[Any, Any] | None = None,
    rescore: bool = False,
    patience: int | None = None,
    min_delta: float = 0.0,
    callbacks: Iterable[Callback | Callable[[Run], Any]] = (),
    checkpoint: str | Path | None = None,
    resume: bool = False,
    fingerprint: str | None = None,
    extra: Mapping[str, Any] | None = None,
) -> History:
    """Train `net` in place, and return the history, with one value per epoch.

    "train_loss" is the mean over the epoch's rows as they were met or, with `rescore`, the loss on
    the whole training set after the epoch. `validation` and `test` are (x, y) pairs to score.
    `patience` stops after that many epochs without a validation loss lower by `min_delta`, and
    leaves the best weights in the net, however the run ends.

    `checkpoint` is a folder or an .npz file, written after each epoch and on Ctrl-C or SIGTERM.
    `resume` carries on from it if it exists. It also keeps `extra`, and the data's `fingerprint`,
    which is worked out if not given.
    """
    if any(optimizer.parameters.get(name) is not array for name, array in net.parameters.items()):
        raise ValueError("the optimizer was made for another net")
    x, targets = net.examples(x, y)
    weights = row_weights(targets, sample_weights, class_weights)
    pairs = {"validation": validation, "test": test}
    held_out = {
        name: _examples(net, name, pair) for name, pair in pairs.items() if pair is not None
    }
    epochs = checked("epochs", Count, epochs)
    settings = {
        "optimizer": type(optimizer).__name__,
        "batch_size": checked("batch_size", Count, batch_size),
        "seed": checked("seed", Whole, seed),
        "shuffle": checked("shuffle", bool, shuffle),
        "rescore": checked("rescore", bool, rescore),
        "patience": checked("patience", Count | None, patience),
        "min_delta": checked("min_delta", NonNegative, min_delta),
    }
    if patience and validation is None:
        raise ValueError("patience needs a validation set to watch")
    if resume and checkpoint is None:
        raise ValueError("resume needs a checkpoint to resume from")
    rows = min(batch_size, len(x))
    require_memory(2 * rows * sum(net.widths) * x.itemsize, f"a batch of {rows:,} rows")

    watchers = [each if isinstance(each, Callback) else EachEpoch(each) for each in callbacks]
    run = Run(net, optimizer, epochs, settings, EarlyStopping(patience, min_delta), watchers)
    if checkpoint is not None:
        settings["weights"] = digest(weights)
        for name, pair in {"training": (x, targets), **held_out}.items():
            settings[f"{name} data"] = fingerprint or digest(*pair)
        if (path := checkpoint_path(checkpoint)).exists():
            if not resume:
                raise FileExistsError(f"{path} exists: resume that run, or save somewhere else")
            run.resume(read_checkpoint(path))

    def save() -> None:
        if checkpoint is not None:
            optimizer.use_evaluation_weights()
            write_checkpoint(checkpoint, run.state_dict() | {"extra": extra})

    # Overflow needs no warning from NumPy, since it ends in Diverged.
    with HeldSignals() as signals, one_pool(), np.errstate(all="ignore"):
        try:
            while run.epoch < epochs and not (run.stopping or run.early_stopping.is_due):
                _take_steps(run, x, targets, weights, signals)
                if run.place.row == len(x):
                    _finish_epoch(run, (x, targets, weights), held_out)
                save()
                if signals.pending:
                    signals.release()
        finally:
            optimizer.use_evaluation_weights()
            run.early_stopping.restore(net)
            run.history.best_epoch = run.early_stopping.best_epoch
    return run.history


def _take_steps(run: Run, x: Any, targets: Any, weights: Any, signals: HeldSignals) -> None:
    """Go on through the epoch, to its end or to the first step after which we must stop."""
    net, optimizer, place, size = run.net, run.optimizer, run.place, run.settings["batch_size"]
    optimizer.use_training_weights()
    if place.row == 0:
        place.first_step = optimizer.global_step
    # The order depends on the step count, so two calls of one epoch equal one call of two.
    order = np.arange(len(x))
    if run.settings["shuffle"]:
        np.random.default_rng([run.settings["seed"], place.first_step, 1]).shuffle(order)
    targets, weights = targets[order], None if weights is None else weights[order]
    watchers = [each for each in run.callbacks if type(each).on_step is not Callback.on_step]
    rows, wanted, shares, backward = order[:size].copy(), targets[:size].copy(), None, None

    started = working_clock()
    for start in range(place.row, len(x), size):
        stop = start + size
        if backward is None or stop > len(x) or watchers:  # A watcher may have changed a layer.
            rows, wanted = rows[: len(x) - start], wanted[: len(x) - start]
            shares = None if weights is None else np.empty(len(rows))
            backward = net.backward_on(x, rows, wanted, shares)
        rows[...], wanted[...] = order[start:stop], targets[start:stop]
        if shares is not None and weights is not None:
            shares[...] = weights[start:stop]
        run.loss = backward()
        step = optimizer.global_step + 1
        try:
            optimizer.Step(net.gradients)
        except FloatingPointError as error:
            raise _diverged(run, step, str(error)) from None
        if not math.isfinite(run.loss):
            raise _diverged(run, step, f"the loss is {run.loss}")
        place.row, place.loss_sum = start + len(rows), place.loss_sum + run.loss * len(rows)
        for watcher in watchers:
            watcher.on_step(run)
        if signals.pending or run.stopping:
            break
    place.seconds += working_clock() - started


def _finish_epoch(run: Run, training: Any, held_out: Mapping[str, Examples]) -> None:
    net, optimizer, place = run.net, run.optimizer, run.place
    optimizer.use_evaluation_weights()
    values = {"train_loss": place.loss_sum / place.row}
    if run.settings["rescore"]:
        values |= {f"train_{key}": value for key, value in net.score(*training).items()}
        values["train_loss"] += net.penalty()
    for name, pair in held_out.items():
        values |= {f"{name}_{key}": value for key, value in net.score(*pair).items()}
    values |= {
        "learning_rate": optimizer.rate,
        "gradient_norm": total_norm(net.gradients.values()),
        "steps": optimizer.global_step,
    }
    faults = [f"{key} is {value}" for key, value in values.items() if not math.isfinite(value)]
    if faults or not all(map(is_finite, net.arrays.values())):
        raise _diverged(run, optimizer.global_step, "".join(faults[:1]))

    for key, value in values.items():
        run.history.setdefault(key, []).append(value)
    run.history.seconds.append(place.seconds)
    place.epoch, place.row, place.loss_sum = place.epoch + 1, 0, 0.0
    watched = values.get("validation_loss", values["train_loss"])
    tell(optimizer.schedule, optimizer.global_step, watched)
    run.early_stopping.observe(net, place.epoch, watched)
    for callback in run.callbacks:
        callback.on_epoch(run)


def _diverged(run: Run, step: int, symptom: str) -> Diverged:
    arrays = run.net.arrays
    if broken := [name for name, array in arrays.items() if not is_finite(array)]:
        symptom = f"{broken[0]!r} is not finite"
    elif not any(name in symptom for name in arrays):
        largest = max(arrays, key=lambda name: np.abs(arrays[name]).max(initial=0))
        symptom += f", with {largest!r} reaching {np.abs(arrays[largest]).max():.3g}"
    error = Diverged(
        f"training diverged at step {step} (epoch {run.epoch + 1}): {symptom}. Try a learning rate "
        f"below {run.optimizer.learning_rate:g}, a warm-up, clip_norm, or smaller inputs."
    )
    error.history = run.history
    return error


def _examples(net: DeepNet, name: str, pair: Any) -> Examples:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise ValueError(f"{name} must be (x, y). voptim.data.split_indices makes a seeded split.")
    try:
        return net.examples(*pair)
    except ValueError as error:
        raise ValueError(f"in the {name} set, {error}") from None
