"""Other people's implementations of the built-in optimizers, behind one interface.

    peer = build("adam", "torch", {"w": w}, amsgrad=True)  # Keywords are the library's own.
    peer.load({"w": gradient})
    peer.step()
    peer.weights()

`matching_options` gives our options for a peer's defaults. Libraries are imported on first use.
"""

import functools
import importlib
import inspect
import os

import numpy as np

from voptim.optim import builtin_optimizers

# Our name -> library -> the peer's path in that library's optimizer module.
PEERS = {
    "adadelta": {"torch": "Adadelta", "optax": "adadelta", "keras": "Adadelta"},
    "adafactor": {"torch": "Adafactor", "optax": "adafactor", "keras": "Adafactor"},
    "adagrad": {"torch": "Adagrad", "optax": "adagrad", "keras": "Adagrad"},
    "adam": {"torch": "Adam", "optax": "adam", "keras": "Adam"},
    "adamax": {"torch": "Adamax", "optax": "adamax", "keras": "Adamax"},
    "adamw": {"torch": "AdamW", "optax": "adamw", "keras": "AdamW"},
    "ademamix": {"optax": "contrib.ademamix", "pytorch_optimizer": "AdEMAMix"},
    "klsoap": {"pytorch_optimizer": "KLSOAP"},
    "lamb": {"optax": "lamb", "keras": "Lamb"},
    "lion": {"optax": "lion", "keras": "Lion", "pytorch_optimizer": "Lion"},
    "momentum": {"keras": "SGD"},
    "muon": {"torch": "Muon", "optax": "contrib.muon", "keras": "Muon"},
    "nadam": {"torch": "NAdam", "optax": "nadam", "keras": "Nadam"},
    "normuon": {"pytorch_optimizer": "NorMuon"},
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
}
# Where a package's defaults are not ours: our options for it, and its keywords for us.
OUR_OPTIONS = {
    "klsoap": {"decay_biases": True},
    "normuon": {"layout": "outputs_first", "epsilon_placement": "corrected"},
    "scion": {"layout": "outputs_first"},
    "soap": {"decay_biases": True},
}
THEIR_KEYWORDS = {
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


def matching_options(name, library, **options):
    """Our options for the peer as `build` makes it."""
    if library in ("torch", "optax", "keras"):
        return builtin_optimizers()[name].preset(library, **options)
    return OUR_OPTIONS.get(name, {}) | options


def build(name, library, arrays, schedule=None, path=None, **keywords):
    """The peer, on copies of `arrays`, at its default rate (ours, where it has none).

    `schedule` scales that rate, and `path` picks a variant that has a name of its own.
    """
    kind = {"optax": OptaxPeer, "keras": KerasPeer}.get(library, TorchPeer)
    keywords = THEIR_KEYWORDS.get(name, {}) | keywords
    if library == "optax" and name not in ("prodigy", "schedulefreeadamw"):
        keywords = {"learning_rate": builtin_optimizers()[name].learning_rate} | keywords
    return kind(library, path or PEERS[name][library], arrays, schedule, keywords)


def _find(module, path):
    return functools.reduce(getattr, path.split("."), importlib.import_module(module))


def _is_double(arrays):
    return all(array.dtype == np.float64 for array in arrays.values())


def _orthogonalise_in(dtype):
    """pytorch-optimizer's bfloat16 keeps 8 bits, and is very slow on most CPUs."""
    function = _find("pytorch_optimizer.optimizer.utils.matrix", "zero_power_via_newton_schulz_5")
    function.__defaults__ = (*function.__defaults__[:-1], dtype)


class TorchPeer:
    """torch.optim, and the packages built on it."""

    def __init__(self, library, path, arrays, schedule, keywords):
        import torch

        # torch keeps its counters and running products in the default dtype.
        torch.set_default_dtype(torch.float64 if _is_double(arrays) else torch.float32)
        self.tensors = {name: torch.tensor(a, requires_grad=True) for name, a in arrays.items()}
        make = _find("torch.optim" if library == "torch" else library, path)
        tensors = list(self.tensors.values())
        weights, biases = [t for t in tensors if t.ndim > 1], [t for t in tensors if t.ndim < 2]
        if path in ("NorMuon", "SCION"):
            _orthogonalise_in(tensors[0].dtype)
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

    def load(self, gradients):
        for name, tensor in self.tensors.items():
            tensor.grad = tensor.new_tensor(gradients[name])

    def step(self):
        if self.schedule is None:
            for optimizer in self.optimizers:
                optimizer.step()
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
            optimizer.step()

    def weights(self):
        return {name: tensor.detach().numpy().copy() for name, tensor in self.tensors.items()}

    def evaluation_weights(self):
        self.optimizers[0].eval()
        return self.weights()


def _adam_with_epsilon_inside(learning_rate):
    """No library divides by √(v+ε), but optax's √(v̂+ε′) is the same with ε′ = ε/(1−β₂ᵗ)."""
    import optax

    make = optax.inject_hyperparams(optax.adam, static_args=("b1", "b2", "eps"))
    return make(learning_rate, eps=0.0, eps_root=lambda step: 1e-8 / (1 - 0.999 ** (step + 1)))


def _polar_express(learning_rate, ns_steps=5):
    """optax's Muon takes a table of coefficients, and pytorch-optimizer has this one."""
    table = _find("pytorch_optimizer.optimizer.utils.matrix", "NS_COEFFICIENTS")["polar_express"]
    table = (table + table[-1:] * ns_steps)[:ns_steps]
    return _find("optax", "contrib.muon")(learning_rate, tuple(table), ns_steps)


_OPTAX_VARIANTS = {"epsilon_inside": _adam_with_epsilon_inside, "polar_express": _polar_express}


class OptaxPeer:
    """One jitted call a step, with the weights and the state donated."""

    def __init__(self, library, path, arrays, schedule, keywords):
        import jax
        import optax

        jax.config.update("jax_enable_x64", _is_double(arrays))
        make = _OPTAX_VARIANTS.get(path) or _find(library, path)
        if schedule is not None:
            rate = keywords.get("learning_rate")
            rate = rate or inspect.signature(make).parameters["learning_rate"].default
            rates = jax.numpy.array([rate * schedule(step) for step in range(1000)])
            keywords = keywords | {"learning_rate": lambda step: rates[step]}
        transform = make(**keywords)

        def update(values, state, gradients):
            updates, state = transform.update(gradients, state, values)
            return optax.apply_updates(values, updates), state

        self.copy = functools.partial(jax.tree.map, jax.numpy.array)
        self.values = self.copy(dict(arrays))
        self.state = self.copy(transform.init(self.values))
        self.update = jax.jit(update, donate_argnums=(0, 1))

    def load(self, gradients):
        self.gradients = self.copy(dict(gradients))

    def step(self):
        self.values, self.state = self.update(self.values, self.state, self.gradients)
        next(iter(self.values.values())).block_until_ready()

    def weights(self):
        return {name: np.array(value) for name, value in self.values.items()}

    def evaluation_weights(self):
        values = _find("optax", "contrib.schedule_free_eval_params")(self.state, self.values)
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
        _find("keras.src.backend.common.dtypes", "BIT64_TO_BIT32_DTYPE").pop("float64", None)
        self.variables = {
            name: keras.Variable(a, dtype=a.dtype.name, name=name) for name, a in arrays.items()
        }
        self.optimizer = _find("keras.optimizers", path)(**keywords)
        self.schedule, self.rate = schedule, float(self.optimizer.learning_rate)

    def load(self, gradients):
        self.gradients = [_find("jax.numpy", "array")(gradients[name]) for name in self.variables]

    def step(self):
        if self.schedule is not None:
            self.optimizer.learning_rate = self.rate * self.schedule(int(self.optimizer.iterations))
        self.optimizer.apply(self.gradients, list(self.variables.values()))

    def weights(self):
        return {name: np.array(variable.value) for name, variable in self.variables.items()}
