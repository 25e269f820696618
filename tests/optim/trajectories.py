"""The runs that we compare with other libraries, and the script that records their side.

    python -m tests.optim.trajectories [TEXT]      # Records the cases whose id has TEXT.

It needs torch, optax, keras, schedulefree, prodigyopt, timm and pytorch-optimizer. To keep the
file small, each array is stored as one fixed, weighted sum of its displacement after each step.
"""

import math
import sys
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from voptim.optim import Parameter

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
    frozen_steps: int = 0  # How long "wide" is frozen at the start.

    @property
    def id(self):
        return f"{self.name}-{self.library}-{self.label}"

    @property
    def options(self):
        return matching_options(self.name, self.library, **{"schedule": schedule} | self.ours)

    @property
    def evaluates(self):
        return self.name == "schedulefreeadamw" and self.library != "keras"

    @property
    def averages(self):
        return self.name.startswith("averaged+")

    @property
    def problem(self):
        return Valley(self.shapes) if self.name == "lbfgs" else Problem(self.shapes)


def same(name, libraries, **options):
    """Cases for options that the libraries spell as we do."""
    label = "+".join(options)
    return [Case(name, library, label, options, options) for library in libraries.split()]


def decayed(name, libraries, ours="weight_decay"):
    """Cases for the libraries' `weight_decay`, which some of them mean as our `l2`."""
    options = {ours: 0.3, "decay_biases": True}
    return [Case(name, each, ours, options, {"weight_decay": 0.3}) for each in libraries.split()]


def packaged(name, label, ours, theirs, shapes=SHAPES):
    return Case(name, "pytorch_optimizer", label, ours, theirs, shapes)


def warm_up(step):
    return schedule(step) * min(1, (step + 1) / 8)


def from_zero(step):
    return schedule(step) * min(1, max(0, step - 2) / 8)


ALL, BETAS = "torch optax keras", {"beta1": 0.7, "beta2": 0.9}
AMSGRAD = {"amsgrad": True, **BETAS}  # With a short memory, v falls, and its maximum matters.
STACKED, LARGE = {**SHAPES, "stack": (2, 3, 4)}, {"factored": (128, 130), "whole": (127, 130)}
KERNELS = {**SHAPES, "conv1d": (3, 5, 2), "conv2d": (4, 3, 2, 5)}
NOT_BIAS = {name: name != "bias" for name in SHAPES}
POLAR = {"coefficients": "polar_express"}
# Its own Schur-Newton roots stop at an error of 1e-3. Those by SVD are exact, but have no ridge.
EXACT_ROOTS = {"ridge": 1e-14}, {"matrix_eps": 1e-14, "use_svd": True}
# These are replayed on the same layers in each layout.
LAYERS = [
    Case("muon", "torch", "layers"),
    Case("muon", "optax", "layers", {"weight_decay": 0.3}, {"weight_decay": 0.3}, KERNELS),
    Case(
        "muon",
        "keras",
        "layers",
        {"weight_decay": 0.3},
        {"weight_decay": 0.3},
        KERNELS | {"embedding": (6, 3)},
    ),
    Case("adafactor", "torch", "layers", shapes=KERNELS),
    Case("adafactor", "keras", "layers", shapes=KERNELS),
    Case(
        "adafactor", "optax", "layers", {"min_factored": 3}, {"min_dim_size_to_factor": 3}, KERNELS
    ),
    *(packaged(name, "layers", {}, {}, KERNELS) for name in ("soap", "klsoap", "normuon", "scion")),
    packaged("scion", "sign", {"norm": "sign"}, {"norm_type": 4}),
    packaged("shampoo", "layers", *EXACT_ROOTS, KERNELS),
]
CASES = [
    *LAYERS,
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
        {"mask": NOT_BIAS},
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
    *decayed("adafactor", "torch"),
    Case(
        "adafactor",
        "optax",
        "weight_decay",
        {"weight_decay": 0.03, "decay_biases": True},
        {"weight_decay_rate": 0.03},
    ),
    *same("muon", ALL, nesterov=False),
    Case("muon", "optax", "polar", POLAR, {"path": "polar_express"}),
    Case(
        "muon",
        "optax",
        "long_polar",
        POLAR | {"iterations": 9},
        {"path": "polar_express", "ns_steps": 9},
    ),
    packaged(
        "normuon",
        "original",
        {"scaling": "original", "neuron_beta": 0.8, "nesterov": False, "weight_decay": 0.3},
        {"update_scale": "preserve_norm", "beta2": 0.8, "nesterov": False, "weight_decay": 0.3},
        KERNELS,
    ),
    packaged(
        "scion",
        "constrained",
        {"weight_decay": 1, "decay_biases": True, "radius": 3, "momentum": 0.7},
        {"constraint": True, "scale": 3, "momentum": 0.3},
    ),
    packaged(
        "klsoap",
        "floored",
        {"shampoo_beta": 0.8, "min_eigenvalue": 0.25, "initial_eigenvalue": 2, "refresh_every": 3},
        {
            **{"shampoo_beta": 0.8, "max_preconditioner_value": 2},
            **{"init_factor": 2, "precondition_frequency": 3},
        },
    ),
    packaged("klsoap", "unrotated", {"max_side": 4}, {"max_precondition_dim": 4}),
    packaged(
        "shampoo",
        "adagrad",
        EXACT_ROOTS[0] | {"graft": "adagrad", "nesterov": False, "refresh_every": 7},
        EXACT_ROOTS[1] | {"graft_type": 2, "nesterov": False, "preconditioning_compute_steps": 7},
    ),
    packaged(
        "shampoo",
        "sgd",
        EXACT_ROOTS[0] | {"graft": "sgd", "weight_decay": 0.3, "decay_biases": True},
        EXACT_ROOTS[1] | {"graft_type": 1, "weight_decay": 0.3},
    ),
    packaged(
        "shampoo",
        "one_sided",
        EXACT_ROOTS[0] | {"max_side": 4},
        EXACT_ROOTS[1] | {"pre_conditioner_type": 2},
        {"tall": (5, 4)},
    ),
    packaged("shampoo", "ridge", {"ridge": 0.1}, {"matrix_eps": 0.1}),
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
    Case("prodigy", "prodigyopt", "from_zero", {"schedule": from_zero}, {"schedule": from_zero}),
    Case(
        "prodigy",
        "prodigyopt",
        "corrected_from_zero",
        {"schedule": from_zero, "bias_correction": True, "safeguard_warmup": True},
        {"schedule": from_zero, "use_bias_correction": True, "safeguard_warmup": True},
    ),
    *(Case(name, "torch", "thawed", frozen_steps=25) for name in ("adam", "nadam", "radam")),
    *(case for name in ("adabelief", "adan", "lars") for case in decayed(name, "optax")),
    Case("adabelief", "optax", "betas", BETAS, {"b1": 0.7, "b2": 0.9}),
    Case("adan", "optax", "betas", BETAS | {"beta3": 0.8}, {"b1": 0.7, "b2": 0.9, "b3": 0.8}),
    Case("adopt", "optax", "unclipped", {"clip_power": None}, {"use_clipping": False}),
    Case("adopt", "optax", "betas", BETAS, {"b1": 0.7, "b2": 0.9}),
    Case(
        "lars",
        "optax",
        "spared",
        {"scale_biases": False, "trust": 0.02, "weight_decay": 0.3},
        {"trust_coefficient": 0.02, "weight_decay": 0.3}
        | dict.fromkeys(["trust_ratio_mask", "weight_decay_mask"], NOT_BIAS),
    ),
    Case("polyak", "optax", "floor", {"lowest_loss": 9.0}, {"f_min": 9.0, "variant": "sps+"}),
    Case(
        "sophia",
        "optax",
        "unclipped",
        {"gamma": 2.0, "beta2": 0.6, "refresh_every": 3},
        {"gamma": 2.0, "b2": 0.6, "update_interval": 3},
    ),
    Case("lbfgs", "torch", "short_memory", {"memory": 3}, {"history_size": 3}),
    Case("lbfgs", "torch", "too_long", {"learning_rate": 30}, {"lr": 30}),
    Case("lbfgs", "torch", "too_short", {"learning_rate": 0.01}, {"lr": 0.01}),
    Case(
        "mars",
        "timm",
        "strong",
        {"gamma": 1.0, "learning_rate": 0.1, "weight_decay": 0.3, "decay_biases": True},
        {"gamma": 1.0, "lr": 0.1, "weight_decay": 0.3},
    ),
    *same("accumulated+adam", "optax", clip_norm=2.0),
    Case("averaged+adam", "torch", "quick", {"average_decay": 0.9}, {"decay": 0.9}),
    Case(
        "averaged+adam",
        "torch",
        "uniform",
        {"averaging": "uniform", "average_after": 10},
        {"decay": None, "after": 10},
    ),
    *decayed("cautious+adamw", "timm"),
    Case(
        "lookahead+adam",
        "optax",
        "often",
        {"sync_every": 2, "slow_step": 0.8},
        {"sync_period": 2, "slow_step_size": 0.8},
    ),
    *same("sam+adam", "optax", radius=1.0),
]


class Problem:
    """A noisy bowl. The bias's gradients span ten decades, so that epsilon's place shows."""

    def __init__(self, shapes):
        self.random = np.random.RandomState(0)  # Its stream never changes between NumPy versions.
        self.start, self.bottom, self.probe = (
            {name: self.random.uniform(low, high, shape) for name, shape in shapes.items()}
            for low, high in [(-0.5, 0.5), (-1, 1), (0.5, 1.5)]
        )

    def next_objective(self):
        """The function from weights to (loss, gradients) on the next batch."""
        batch = {}
        for name, start in self.start.items():
            scale = np.logspace(-10, 0, start.size) if start.ndim == 1 else 1.0
            noise = self.random.standard_normal(start.shape)
            batch[name] = scale, self.bottom[name], 0.5 * noise
        return partial(self.on_batch, batch)

    @staticmethod
    def on_batch(batch, weights):
        gaps = {name: weights[name] - bottom + noise for name, (_, bottom, noise) in batch.items()}
        gradients = {name: batch[name][0] * gap for name, gap in gaps.items()}
        return sum((gradients[name] * gap).sum() for name, gap in gaps.items()) / 2, gradients

    def summary(self, weights):
        return [np.sum(self.probe[n] * (weights[n] - start)) for n, start in self.start.items()]


class Valley(Problem):
    """For a line search: no noise, a floor that is far from quadratic, and a slow way down."""

    def next_objective(self):
        return self.whole

    def whole(self, weights):
        loss, gradients = 0.0, {}
        for name, bottom in self.bottom.items():
            scale = np.logspace(3, 6, bottom.size).reshape(bottom.shape)  # torch skips s·y < 1e-10.
            gap = weights[name] - bottom
            loss += np.sum(scale * (np.sqrt(1 + 4 * gap**2) + gap**4))
            gradients[name] = scale * (4 * gap / np.sqrt(1 + 4 * gap**2) + 4 * gap**3)
        return loss, gradients


def record(case):
    """The peer's summaries: a row for each step, then one for any evaluation weights."""
    problem, rows = case.problem, []
    peer = build(case.name, case.library, problem.start, **{"schedule": schedule} | case.theirs)
    for step in range(STEPS):
        objective = problem.next_objective()
        _, gradients = objective(peer.weights())
        if step < case.frozen_steps:
            del gradients["wide"]
        peer.load(gradients, objective)
        peer.step()
        rows.append(problem.summary(peer.evaluation_weights() if case.averages else peer.weights()))
    return np.array(rows + ([problem.summary(peer.evaluation_weights())] if case.evaluates else []))


def laid_out(array, library, output_axis):
    """A view of a library's array, as the same layer has it with its outputs on this axis."""
    is_theirs = output_axis in (None, -1 if library in ("optax", "keras") else 0)
    if is_theirs or array.ndim < 2:
        return array
    # torch has (outputs, inputs, *window), and JAX and Keras (*window, inputs, outputs).
    if output_axis == 0:
        return np.moveaxis(array, (-1, -2), (0, 1))
    return np.moveaxis(array, (0, 1), (-1, -2))


def replay(case, cls, dtype=np.float64, output_axis=None):
    """The same for one of our classes."""
    problem, rows = case.problem, []
    weights = {name: start.astype(dtype) for name, start in problem.start.items()}

    def ours(arrays):
        return {name: laid_out(a, case.library, output_axis) for name, a in arrays.items()}

    def closure(objective):
        loss, gradients = objective(weights)
        return loss, ours(gradients)

    roles = {"embedding": "embedding"}
    parameters = [Parameter(n, a, roles.get(n), output_axis) for n, a in ours(weights).items()]
    optimizer = cls(parameters, **case.options)
    for step in range(STEPS):
        if case.frozen_steps:
            optimizer.frozen = "wide" if step < case.frozen_steps else ()
        optimizer.Step(closure=partial(closure, problem.next_objective()))
        if case.averages:
            optimizer.use_evaluation_weights()
        rows.append(problem.summary(weights))
        optimizer.use_training_weights()
    optimizer.use_evaluation_weights()
    return np.array(rows + ([problem.summary(weights)] if case.evaluates else []))


if __name__ == "__main__":
    stored = dict(np.load(FILE)) if FILE.exists() else {}
    stored |= {case.id: record(case) for case in CASES if "".join(sys.argv[1:]) in case.id}
    np.savez_compressed(FILE, **{case.id: stored[case.id] for case in CASES if case.id in stored})
