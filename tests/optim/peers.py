"""Other people's implementations of the built-in optimizers, behind one interface.

    peer = build("adam", "torch", {"w": w}, amsgrad=True)  # Keywords are the library's own.
    peer.load({"w": gradient})
    peer.step()
    peer.weights()

A peer that needs the loss or a second gradient is loaded with an objective too. That is
`partial(f, data)`, where `f(data, weights)` gives (loss, gradients) in terms that JAX can trace.

`matching_options` gives our options for a peer's defaults. Libraries are imported on first use.
"""

import functools
import inspect
import os

import numpy as np

from voptim.optim import TSGD, ByName, TAdam, builtin_optimizers, builtin_wrappers

from . import variants
from .variants import find

# Our name -> library -> the peer's path in that library's optimizer module.
PEERS = {
    "adabelief": {"optax": "adabelief", "pytorch_optimizer": "AdaBelief"},
    "adadelta": {"torch": "Adadelta", "optax": "adadelta", "keras": "Adadelta"},
    "adafactor": {"torch": "Adafactor", "optax": "adafactor", "keras": "Adafactor"},
    "adagrad": {"torch": "Adagrad", "optax": "adagrad", "keras": "Adagrad"},
    "adam": {"torch": "Adam", "optax": "adam", "keras": "Adam"},
    "adamax": {"torch": "Adamax", "optax": "adamax", "keras": "Adamax"},
    "adamw": {"torch": "AdamW", "optax": "adamw", "keras": "AdamW"},
    "adan": {"optax": "adan", "timm": "adan.Adan"},
    "ademamix": {"optax": "contrib.ademamix", "pytorch_optimizer": "AdEMAMix"},
    "adopt": {"optax": "contrib.adopt", "timm": "adopt.Adopt"},
    "klsoap": {"pytorch_optimizer": "KLSOAP"},
    "lamb": {"optax": "lamb", "keras": "Lamb"},
    "lars": {"optax": "lars"},
    "lbfgs": {"torch": "LBFGS"},
    "lion": {"optax": "lion", "keras": "Lion", "pytorch_optimizer": "Lion"},
    "mars": {"timm": "ExactMars"},
    "momentum": {"keras": "SGD"},
    "muon": {"torch": "Muon", "optax": "contrib.muon", "keras": "Muon"},
    "nadam": {"torch": "NAdam", "optax": "nadam", "keras": "Nadam"},
    "normuon": {"pytorch_optimizer": "NorMuon"},
    "polyak": {"optax": "capped_polyak"},
    "prodigy": {"prodigyopt": "Prodigy", "optax": "contrib.prodigy"},
    "radam": {"torch": "RAdam", "optax": "radam"},
    "rmsprop": {"torch": "RMSprop", "optax": "rmsprop", "keras": "RMSprop"},
    "rprop": {"torch": "Rprop"},
    "schedulefreeadamw": {
        "schedulefree": "AdamWScheduleFree",
        "optax": "contrib.schedule_free_adamw",
        "keras": "ScheduleFreeAdamW",
    },
    "scion": {"pytorch_optimizer": "SCION"},
    "sgd": {"torch": "SGD", "optax": "sgd", "keras": "SGD"},
    "shampoo": {"pytorch_optimizer": "ScalableShampoo"},
    "soap": {"pytorch_optimizer": "SOAP"},
    "sophia": {"optax": "contrib.sophia"},
    "accumulated+adam": {"optax": "accumulated_adam"},
    "averaged+adam": {"torch": "AveragedAdam"},
    "byname+adam+sgd": {"optax": "adam_or_sgd"},
    "cautious+adamw": {"timm": "adamw.AdamWLegacy"},
    "cautious+lion": {"timm": "lion.Lion"},
    "lookahead+adam": {"optax": "lookahead_adam"},
    "sam+adam": {"optax": "sam_adam"},
}
# Where a package's defaults are not ours: our options for it, and its keywords for us.
OUR_OPTIONS = {
    "adan": {"learning_rate": 0.001},
    "adopt": {"clip_power": 0.333},
    "byname+adam+sgd": TAdam.presets["torch"] | {"momentum": 0.9},
    "cautious+adamw": TAdam.presets["torch"] | {"weight_decay": 0.01, "decay_biases": True},
    "mars": {"beta1": 0.9},
    "klsoap": {"decay_biases": True},
    "normuon": {"layout": "outputs_first", "epsilon_placement": "corrected"},
    "scion": {"layout": "outputs_first"},
    "soap": {"decay_biases": True},
}
THEIR_KEYWORDS = {
    "cautious+adamw": {"caution": True},
    "cautious+lion": {"caution": True},
    "klsoap": {"lr": 0.003},
    "momentum": {"momentum": 0.9},
    "normuon": {"lr": 0.001, "adamw_lr": 0.001, "update_scale": "match_rms"},
    "scion": {"lr": 0.01},
    "shampoo": {
        **{"betas": (0.9, 0.99), "moving_average_for_momentum": True, "graft_type": 3},
        **{"start_preconditioning_step": 1, "preconditioning_compute_steps": 20},
        **{"block_size": 0, "shape_interpretation": False, "decoupled_weight_decay": True},
    },
}


# One iteration a step, which nothing but the line search may cut short.
TORCH_LBFGS = {
    **{"line_search_fn": "strong_wolfe", "max_iter": 1, "max_eval": 21},
    **{"tolerance_grad": 0, "tolerance_change": 0},
}


def our_class(name):
    if name == "byname+adam+sgd":
        return ByName({"w*": TAdam, "*": TSGD})
    wrapper, _, rule = name.rpartition("+")
    cls = builtin_optimizers()[rule]
    return builtin_wrappers()[wrapper](cls) if wrapper else cls


def matching_options(name, library, **options):
    """Our options for the peer as `build` makes it."""
    if library in ("torch", "optax", "keras") and not name.startswith("byname"):
        return our_class(name).preset(library, **options)
    return OUR_OPTIONS.get(name, {}) | options


def build(name, library, arrays, schedule=None, path=None, **keywords):
    """The peer, on copies of `arrays`, at its default rate (ours, where it has none).

    `schedule` scales that rate, and `path` picks a variant that has a name of its own.
    """
    kind = {"optax": OptaxPeer, "keras": KerasPeer}.get(library, TorchPeer)
    keywords = THEIR_KEYWORDS.get(name, {}) | keywords
    if library == "optax" and name not in ("prodigy", "schedulefreeadamw"):
        keywords = {"learning_rate": our_class(name).learning_rate} | keywords
    return kind(library, path or PEERS[name][library], arrays, schedule, keywords)


def _is_double(arrays):
    return all(array.dtype == np.float64 for array in arrays.values())


def _orthogonalise_in(dtype):
    """pytorch-optimizer's bfloat16 keeps 8 bits, and is very slow on most CPUs."""
    function = find("pytorch_optimizer.optimizer.utils.matrix", "zero_power_via_newton_schulz_5")
    function.__defaults__ = (*function.__defaults__[:-1], dtype)


class TorchPeer:
    """torch.optim, and the packages built on it."""

    def __init__(self, library, path, arrays, schedule, keywords):
        import torch

        # torch keeps its counters and running products in the default dtype.
        torch.set_default_dtype(torch.float64 if _is_double(arrays) else torch.float32)
        self.tensors = {name: torch.nn.Parameter(torch.tensor(a)) for name, a in arrays.items()}
        make = variants.TORCH.get(path) or find(
            "torch.optim" if library == "torch" else library, path
        )
        tensors = list(self.tensors.values())
        weights, biases = [t for t in tensors if t.ndim > 1], [t for t in tensors if t.ndim < 2]
        if path in ("NorMuon", "SCION"):
            _orthogonalise_in(tensors[0].dtype)
        if path == "LBFGS":
            keywords = TORCH_LBFGS | keywords
        if path == "Muon":  # It takes matrices only, and leaves the rest to the caller.
            self.optimizers = [make(weights, **keywords)]
            if biases:
                self.optimizers.append(torch.optim.Adam(biases, eps=1e-7, fused=True))
        elif path in ("NorMuon", "SCION"):  # The caller says which rule each array takes.
            for_biases = {"params": biases, "use_muon": False, "norm_type": 1}
            self.optimizers = [
                make([{"params": weights, "use_muon": True}, for_biases], **keywords)
            ]
        else:
            self.optimizers = [make(tensors, **keywords)]
        self.path, self.schedule, self.steps = path, schedule, 0
        self.rate = self.optimizers[0].param_groups[0]["lr"]
        if hasattr(self.optimizers[0], "train"):
            self.optimizers[0].train()

    def load(self, gradients, objective=None):
        """An array with no gradient is left out of the step."""
        for name, tensor in self.tensors.items():
            tensor.grad = tensor.new_tensor(gradients[name]) if name in gradients else None
        self.objective = objective
        self.arguments = [self.closure] if self.path in ("LBFGS", "ExactMars") else []

    def closure(self):
        loss, gradients = self.objective({n: t.data.numpy() for n, t in self.tensors.items()})
        for name, tensor in self.tensors.items():
            tensor.grad = find("torch", "from_numpy")(gradients[name])
        return loss

    def step(self):
        if self.schedule is None:
            for optimizer in self.optimizers:
                optimizer.step(*self.arguments)
            return
        factor, self.steps = self.schedule(self.steps), self.steps + 1
        if self.path == "Rprop":  # It reads its rate once, so its steps are scaled from outside.
            before = [tensor.data.clone() for tensor in self.tensors.values()]
            self.optimizers[0].step()
            for tensor, start in zip(self.tensors.values(), before, strict=True):
                tensor.data.copy_(start + factor * (tensor.data - start))
            return
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = self.rate * factor
            optimizer.step(*self.arguments)

    def weights(self):
        return {name: tensor.detach().numpy().copy() for name, tensor in self.tensors.items()}

    def evaluation_weights(self):
        if self.path == "AveragedAdam":
            tensors = zip(self.tensors, self.optimizers[0].evaluation_tensors(), strict=True)
            return {name: tensor.detach().numpy().copy() for name, tensor in tensors}
        self.optimizers[0].eval()
        return self.weights()


def _optax_extras(path, objective, values, gradients):
    """The keywords that this transformation's `update` needs."""

    def loss(values):
        return objective(values)[0]

    match path:
        case "capped_polyak":
            return {"value": loss(values)}
        case "contrib.sophia":
            return {"obj_fn": loss}
        case "lbfgs":
            return {"value": loss(values), "grad": gradients, "value_fn": loss}
        case "sam_adam":
            return {"grad_fn": lambda values, _: objective(values)[1]}
    return {}


class OptaxPeer:
    """One jitted call a step, with the weights and the state donated."""

    def __init__(self, library, path, arrays, schedule, keywords):
        import jax
        import optax

        jax.config.update("jax_enable_x64", _is_double(arrays))
        make = variants.OPTAX.get(path) or find(library, path)
        if schedule is not None:
            rate = keywords.get("learning_rate")
            rate = rate or inspect.signature(make).parameters["learning_rate"].default
            rates = jax.numpy.array([rate * schedule(step) for step in range(1000)])
            keywords = keywords | {"learning_rate": lambda step: rates[step]}
        transform = make(**keywords)

        def update(values, state, gradients, objective):
            if path == "lbfgs":  # As torch's does, it works out the first gradient too.
                gradients = objective(values)[1]
            extras = _optax_extras(path, objective, values, gradients)
            updates, state = transform.update(gradients, state, values, **extras)
            return optax.apply_updates(values, updates), state

        self.copy = functools.partial(jax.tree.map, jax.numpy.array)
        self.values = self.copy(dict(arrays))
        self.state = self.copy(transform.init(self.values))
        self.update = jax.jit(update, donate_argnums=(0, 1))

    def load(self, gradients, objective=None):
        self.gradients = self.copy(dict(gradients))
        traceable = find("jax", "tree_util.Partial")
        self.objective = objective and traceable(objective.func, *self.copy(objective.args))

    def step(self):
        self.values, self.state = self.update(
            self.values, self.state, self.gradients, self.objective
        )
        next(iter(self.values.values())).block_until_ready()

    def weights(self):
        return {name: np.array(value) for name, value in self.values.items()}

    def evaluation_weights(self):
        values = find("optax", "contrib.schedule_free_eval_params")(self.state, self.values)
        return {name: np.array(value) for name, value in values.items()}


class KerasPeer:
    """Keras on JAX, one operation at a time: a reference for values, not for speed."""

    def __init__(self, library, path, arrays, schedule, keywords):
        os.environ["KERAS_BACKEND"] = "jax"
        import jax
        import keras

        jax.config.update("jax_enable_x64", _is_double(arrays))
        keras.config.set_floatx("float64" if _is_double(arrays) else "float32")
        # Left alone, Keras on JAX rounds the result of most float64 operations to float32.
        find("keras.src.backend.common.dtypes", "BIT64_TO_BIT32_DTYPE").pop("float64", None)
        self.variables = {
            name: keras.Variable(a, dtype=a.dtype.name, name=name) for name, a in arrays.items()
        }
        self.optimizer = find("keras.optimizers", path)(**keywords)
        self.schedule, self.rate = schedule, float(self.optimizer.learning_rate)

    def load(self, gradients, objective=None):
        self.gradients = [find("jax.numpy", "array")(gradients[name]) for name in self.variables]

    def step(self):
        if self.schedule is not None:
            self.optimizer.learning_rate = self.rate * self.schedule(int(self.optimizer.iterations))
        self.optimizer.apply(self.gradients, list(self.variables.values()))

    def weights(self):
        return {name: np.array(variable.value) for name, variable in self.variables.items()}
