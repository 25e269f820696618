"""Peers that a library has only as parts, put together as its manual says.

Each is made as the library's own are: from a rate in optax, and from the tensors in torch.
"""

import functools
import importlib.util
import sys


def find(module, path):
    if module == "timm":  # Its optimizers need only torch, but its two __init__ files need more.
        for package in "timm", "timm.optim":
            spec = importlib.util.find_spec(package)
            sys.modules.setdefault(package, importlib.util.module_from_spec(spec))
        module, _, path = f"timm.optim.{path}".rpartition(".")
    return functools.reduce(getattr, path.split("."), importlib.import_module(module))


def adam_with_epsilon_inside(learning_rate):
    """No library divides by √(v+ε), but optax's √(v̂+ε′) is the same with ε′ = ε/(1−β₂ᵗ)."""
    import optax

    make = optax.inject_hyperparams(optax.adam, static_args=("b1", "b2", "eps"))
    return make(learning_rate, eps=0.0, eps_root=lambda step: 1e-8 / (1 - 0.999 ** (step + 1)))


def polar_express(learning_rate, ns_steps=5):
    """optax's Muon takes a table of coefficients, and pytorch-optimizer has this one."""
    table = find("pytorch_optimizer.optimizer.utils.matrix", "NS_COEFFICIENTS")["polar_express"]
    table = (table + table[-1:] * ns_steps)[:ns_steps]
    return find("optax", "contrib.muon")(learning_rate, tuple(table), ns_steps)


def capped_polyak(learning_rate, **keywords):
    """Our rate is its cap, which takes no schedule by itself."""
    import optax

    make = optax.inject_hyperparams(optax.polyak_sgd, static_args=("scaling", "f_min", "eps"))
    return make(max_learning_rate=learning_rate, **keywords)


def lookahead_adam(learning_rate, sync_period=5, slow_step_size=0.5):
    """The slow weights ride along in the state."""
    import optax

    both = optax.lookahead(optax.adam(learning_rate), sync_period, slow_step_size)

    def update(gradients, state, fast):
        slow, state = state
        updates, state = both.update(gradients, state, optax.LookaheadParams(fast, slow))
        return updates.fast, (optax.apply_updates(slow, updates.slow), state)

    def init(values):
        return values, both.init(optax.LookaheadParams.init_synced(values))

    return optax.GradientTransformation(init, update)


def sam_adam(learning_rate, radius=0.05):
    import optax

    uphill = optax.chain(optax.contrib.normalize(), optax.sgd(radius))
    return optax.contrib.sam(optax.adam(learning_rate), uphill, opaque_mode=True)


def accumulated_adam(learning_rate, every=4, clip_norm=None):
    """Its schedule counts the inner steps, and ours every call."""
    import optax

    rate = learning_rate
    inner = optax.adam((lambda n: rate(every * (n + 1) - 1)) if callable(rate) else rate)
    if clip_norm:
        inner = optax.chain(optax.clip_by_global_norm(clip_norm), inner)
    return optax.MultiSteps(inner, every, accumulator_dtype=float).gradient_transformation()


def adam_or_sgd(learning_rate):
    import optax

    rules = {"adam": optax.adam(learning_rate), "sgd": optax.sgd(learning_rate, momentum=0.9)}
    return optax.partition(rules, lambda w: {n: "adam" if n[0] == "w" else "sgd" for n in w})


def adam_with_average(learning_rate, decay=0.999):
    import optax

    def update(updates, average, values):
        new = optax.apply_updates(values, updates)
        return updates, optax.incremental_update(new, average, 1 - decay)

    return optax.chain(optax.adam(learning_rate), optax.GradientTransformation(dict, update))


OPTAX = {
    "epsilon_inside": adam_with_epsilon_inside,
    **{
        make.__name__: make
        for make in (
            *(polar_express, capped_polyak, lookahead_adam, sam_adam, accumulated_adam),
            *(adam_or_sgd, adam_with_average),
        )
    },
}


class AveragedAdam:
    def __init__(self, tensors, decay=0.999, after=0, **keywords):
        """With no `decay`, the average is uniform."""
        import torch
        from torch.optim import swa_utils

        self.adam = torch.optim.Adam(tensors, **keywords)
        self.param_groups, self.idle_steps = self.adam.param_groups, after
        self.model = torch.nn.ParameterList(tensors)
        mean = swa_utils.get_ema_multi_avg_fn(decay) if decay else swa_utils.get_swa_multi_avg_fn()
        self.average = swa_utils.AveragedModel(self.model, multi_avg_fn=mean)

    def step(self):
        self.adam.step()
        if self.idle_steps:
            self.idle_steps -= 1
        else:
            self.average.update_parameters(self.model)

    def evaluation_tensors(self):
        return (self.average if self.average.n_averaged else self.model).parameters()


class ExactMars:
    """timm corrects by the last step's gradient. We put this batch's at those weights there."""

    def __init__(self, tensors, **keywords):
        self.mars = find("timm", "mars.Mars")(tensors, optimize_1d=True, **keywords)
        self.param_groups, self.tensors = self.mars.param_groups, tensors
        self.last = [tensor.data.clone() for tensor in tensors]

    def step(self, closure):
        if self.mars.state:
            now = [(tensor.data, tensor.grad) for tensor in self.tensors]
            for tensor, last in zip(self.tensors, self.last, strict=True):
                tensor.data = last
            closure()
            for tensor, last, own in zip(self.tensors, self.last, now, strict=True):
                self.mars.state[tensor]["last_grad"].copy_(tensor.grad)
                tensor.data, tensor.grad = own
                last.copy_(tensor.data)
        self.mars.step()


TORCH = {"AveragedAdam": AveragedAdam, "ExactMars": ExactMars}
