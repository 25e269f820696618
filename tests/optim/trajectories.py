"""The runs that we compare with other libraries, and the script that records their side.

    python -m tests.optim.trajectories [TEXT]      # Records the cases whose id has TEXT.

It needs torch, optax, keras, schedulefree, prodigyopt and pytorch-optimizer. To keep the file
small, each array is stored as one fixed, weighted sum of its displacement after each step.
"""

import math
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from .peers import PEERS, build, matching_options

FILE = Path(__file__).with_suffix(".npz")
STEPS = 60
SHAPES = {"tall": (5, 4), "wide": (4, 5), "bias": (12,)}


def schedule(step):
    """Falls and rises. The first two rates are the top, since optax's Schedule-Free reads ahead."""
    return 1.0 if step < 2 else 0.6 + 0.4 * math.cos(step / 5)


@dataclass
class Case:
    name: str
    library: str
    label: str = "defaults"
    ours: dict = field(default_factory=dict)
    theirs: dict = field(default_factory=dict)
    shapes: dict = field(default_factory=lambda: SHAPES)

    @property
    def id(self):
        return f"{self.name}-{self.library}-{self.label}"

    @property
    def options(self):
        return matching_options(self.name, self.library, **{"schedule": schedule} | self.ours)

    @property
    def evaluates(self):
        return self.name == "schedulefreeadamw" and self.library != "keras"


def same(name, libraries, **options):
    """Cases for options that the libraries spell as we do."""
    label = "+".join(options)
    return [Case(name, library, label, options, options) for library in libraries.split()]


def decayed(name, libraries, ours="weight_decay"):
    """Cases for the libraries' `weight_decay`, which some of them mean as our `l2`."""
    options = {ours: 0.3, "decay_biases": True}
    return [Case(name, each, ours, options, {"weight_decay": 0.3}) for each in libraries.split()]


def warm_up(step):
    return schedule(step) * min(1, (step + 1) / 8)


ALL, BETAS = "torch optax keras", {"beta1": 0.7, "beta2": 0.9}
AMSGRAD = {"amsgrad": True, **BETAS}  # With a short memory, v falls, and its maximum matters.
STACKED, LARGE = {**SHAPES, "stack": (2, 3, 4)}, {"factored": (128, 130), "whole": (127, 130)}
CASES = [
    *(Case(name, library) for name, libraries in PEERS.items() for library in libraries),
    *same("sgd", "torch optax", momentum=0.8),
    *same("sgd", "torch optax", momentum=0.8, nesterov=True),
    *same("momentum", "keras", momentum=0.8, nesterov=True),
    *same("rmsprop", ALL, centered=True),
    *same("rmsprop", ALL, momentum=0.8),
    *same("rmsprop", ALL, centered=True, momentum=0.8),
    Case("rmsprop", "optax", "outside", {"epsilon_placement": "outside"}, {"eps_in_sqrt": False}),
    Case("adam", "torch", "amsgrad", AMSGRAD, {"amsgrad": True, "betas": (0.7, 0.9)}),
    Case("adam", "keras", "amsgrad", AMSGRAD, {"amsgrad": True, "beta_1": 0.7, "beta_2": 0.9}),
    Case("adam", "optax", "amsgrad", AMSGRAD, {"path": "amsgrad", "b1": 0.7, "b2": 0.9}),
    Case("adamw", "torch", "amsgrad", AMSGRAD, {"amsgrad": True, "betas": (0.7, 0.9)}),
    Case("adam", "optax", "inside", {"epsilon_placement": "inside"}, {"path": "epsilon_inside"}),
    Case("adam", "keras", "clip_norm", {"clip_norm": 2.0}, {"global_clipnorm": 2.0}),
    Case("adam", "keras", "clip_value", {"clip_value": 0.5}, {"clipvalue": 0.5}),
    Case(
        "adamw",
        "optax",
        "spared",
        {"decay_biases": False},
        {"mask": {n: n != "bias" for n in SHAPES}},
    ),
    *(
        case
        for name in ("sgd", "rmsprop", "adam", "adadelta")
        for case in decayed(name, "torch", "l2")
    ),
    *(case for name in ("sgd", "rmsprop", "adafactor") for case in decayed(name, "keras")),
    *decayed("adamw", ALL),
    *decayed("lamb", "optax keras"),
    *decayed("ademamix", "optax"),
    *decayed("prodigy", "prodigyopt optax"),
    *decayed("schedulefreeadamw", "schedulefree optax"),
    Case("adamax", "torch", "betas", BETAS, {"betas": (0.7, 0.9)}),
    Case("nadam", "torch", "betas", BETAS, {"betas": (0.7, 0.9)}),
    Case("radam", "torch", "betas", BETAS, {"betas": (0.7, 0.9)}),
    Case(
        "rprop",
        "torch",
        "limits",
        {"min_gain": 0.2, "max_gain": 2},
        {"step_sizes": (0.002, 0.02)},
    ),
    Case(
        "adafactor",
        "torch",
        "capped",
        {"learning_rate": 0.3, "max_rms": 1.1},
        {"lr": 0.3, "d": 1.1},
    ),
    Case("adafactor", "torch", "stacked", shapes=STACKED),
    Case("adafactor", "keras", "stacked", shapes=STACKED),
    Case("adafactor", "optax", "large", shapes=LARGE),
    Case("ademamix", "pytorch_optimizer", "warm_up", {"warm_up": 40}, {"t_alpha_beta3": 40}),
    *same("muon", ALL, nesterov=False),
    Case(
        "soap",
        "pytorch_optimizer",
        "unrefreshed",
        {"refresh_every": 99},
        {"precondition_frequency": 99},
    ),
    Case(
        "soap",
        "pytorch_optimizer",
        "one_sided",
        {"max_side": 4, "shampoo_beta": 0.8},
        {"max_precondition_dim": 4, "shampoo_beta": 0.8},
    ),
    Case(
        "schedulefreeadamw", "schedulefree", "warm_up", {"schedule": warm_up}, {"warmup_steps": 8}
    ),
    Case(
        "schedulefreeadamw",
        "schedulefree",
        "power",
        {"schedule": warm_up, "weight_power": 1},
        {"warmup_steps": 8, "weight_lr_power": 1},
    ),
    *same("prodigy", "prodigyopt optax", safeguard_warmup=True),
    Case(
        "prodigy",
        "prodigyopt",
        "tuned",
        {"bias_correction": True, "d_scale": 2, "beta3": 0.9, "d0": 0.001},
        {"use_bias_correction": True, "d_coef": 2, "beta3": 0.9, "d0": 0.001},
    ),
]


class Problem:
    """A noisy bowl. The bias's gradients span ten decades, so that epsilon's place shows."""

    def __init__(self, shapes):
        self.random = np.random.RandomState(0)  # Its stream never changes between NumPy versions.
        self.start, self.bottom, self.probe = (
            {name: self.random.uniform(low, high, shape) for name, shape in shapes.items()}
            for low, high in [(-0.5, 0.5), (-1, 1), (0.5, 1.5)]
        )

    def gradients(self, weights):
        gradients = {}
        for name, start in self.start.items():
            scale = np.logspace(-10, 0, start.size) if start.ndim == 1 else 1.0
            noise = self.random.standard_normal(start.shape)
            gradients[name] = scale * (weights[name] - self.bottom[name] + 0.5 * noise)
        return gradients

    def summary(self, weights):
        return [np.sum(self.probe[n] * (weights[n] - start)) for n, start in self.start.items()]


def record(case):
    """The peer's summaries: a row for each step, then one for any evaluation weights."""
    problem, rows = Problem(case.shapes), []
    peer = build(case.name, case.library, problem.start, schedule, **case.theirs)
    for _ in range(STEPS):
        peer.load(problem.gradients(peer.weights()))
        peer.step()
        rows.append(problem.summary(peer.weights()))
    return np.array(rows + ([problem.summary(peer.evaluation_weights())] if case.evaluates else []))


def replay(case, cls, dtype=np.float64):
    """The same for one of our classes."""
    problem, rows = Problem(case.shapes), []
    weights = {name: start.astype(dtype) for name, start in problem.start.items()}
    optimizer = cls(weights, **case.options)
    for _ in range(STEPS):
        optimizer.Step(problem.gradients(weights))
        rows.append(problem.summary(weights))
    optimizer.use_evaluation_weights()
    return np.array(rows + ([problem.summary(weights)] if case.evaluates else []))


if __name__ == "__main__":
    stored = dict(np.load(FILE)) if FILE.exists() else {}
    stored |= {case.id: record(case) for case in CASES if "".join(sys.argv[1:]) in case.id}
    np.savez_compressed(FILE, **{case.id: stored[case.id] for case in CASES if case.id in stored})
