"""One optimizer step in float32, with the gradients already in place.

A rule that evaluates again gets a closure that costs nothing. L-BFGS needs a real function to
search, so its steps include those of a diagonal quadratic, on both sides.
"""

from functools import partial

import numpy as np

from tests.optim import peers
from voptim.optim import VOptimizer, builtin_optimizers, fused
from voptim.optim.compiler import aligned_zeros

from .harness import Row
from .scripts import NAMES, numpy_step

SHAPES = {
    "softmax": [(784, 10), (10,)],
    "784-256-128-10": [(784, 256), (256,), (256, 128), (128,), (128, 10), (10,)],
    "200 small arrays": [(32, 32), (32,)] * 100,
    "16.8 M values": [(4096, 4096)],
}
# The peers' names and keywords for the four rules at our defaults.
OUR_DEFAULTS = {
    "sgd": ("sgd", {"torch": {}, "optax": {}}),
    "momentum": ("sgd", {"torch": {"momentum": 0.9}, "optax": {"momentum": 0.9}}),
    "rmsprop": ("rmsprop", {"torch": {"lr": 0.001, "alpha": 0.9}, "optax": {}}),
    "adam": ("adam", {"torch": {}, "optax": {}}),
}
FUSED_IN_TORCH = ("sgd", "adam", "adamw", "adagrad", "averaged+adam")
# Peers that differ from the tests' references in a detail, but do as much work or less.
MORE_PEERS = {
    "adabelief": {"timm": {"path": "adabelief.AdaBelief", "rectify": False}},
    "averaged+adam": {"optax": {"path": "adam_with_average"}},
    "lamb": {"timm": {"path": "lamb.Lamb", "max_grad_norm": None}},
    "lars": {"timm": {"path": "lars.Lars", "momentum": 0.9, "weight_decay": 5e-4}},
    "lbfgs": {"torch": {"history_size": 10}, "optax": {"path": "lbfgs"}},
    "mars": {"pytorch_optimizer": {"path": "MARS"}},
    "shampoo": {"pytorch_optimizer": {"use_svd": True}},  # Quicker than its own iteration.
}
TARGETS = dict.fromkeys(["klsoap", "normuon", "scion", "shampoo"], "1.5×") | {"lbfgs": ""}
CYCLES = dict.fromkeys(["soap", "klsoap", "shampoo"], 20)  # Steps that hold whole refreshes.
ROUNDS = 3


def arrays(shapes):
    rng = np.random.default_rng(0)
    names = [f"{'w' if len(shape) > 1 else 'b'}{i}" for i, shape in enumerate(shapes)]
    return [
        {n: rng.standard_normal(s, np.float32) / 10 for n, s in zip(names, shapes, strict=True)}
        for _ in ("weights", "gradients")
    ]


def free(weights):
    """These gradients depend on the weights, or XLA would drop the work of moving there."""
    return 1.0, weights


def quadratic(curvatures, weights):
    gradients = {name: curvatures[name] * w for name, w in weights.items()}
    return sum((gradients[name] * w).sum() for name, w in weights.items()) / 2, gradients


def objective(name, gradients):
    if name == "lbfgs":  # So ill-conditioned that it does not converge while it is timed.
        return partial(quadratic, {name: g**4 for name, g in gradients.items()})
    return partial(free)


def moved(name, step, first_array):
    """The work to time, and how far three steps move the first weights."""
    start = first_array()[:64].copy()
    for _ in range(3):
        step()
    distance = float(np.abs(first_array()[:64] - start).mean())
    if name not in CYCLES:
        return step, distance

    def cycle():
        for _ in range(CYCLES[name]):
            step()

    for _ in range(10):  # KL-SOAP refreshes at each of its first steps.
        step()
    return cycle, distance


def ours(name, shapes, cls=None, idle_steps=0):
    weights, gradients = arrays(shapes)
    optimizer = (cls or peers.our_class(name))(weights)
    step, closure = partial(optimizer.Step, gradients), partial(objective(name, gradients), weights)
    if name == "lbfgs":
        step = partial(optimizer.Step, closure=closure)
    elif optimizer.uses_loss or optimizer.uses_closure:
        step = partial(step, loss=1.0, closure=closure)
    work = moved(name, step, lambda: weights["w0"])
    if idle_steps:  # Long enough on zero gradients for any state to decay to nothing.
        for gradient in gradients.values():
            gradient.fill(0)
        for _ in range(idle_steps):
            step()
    return work


def peer(name, library, shapes, **keywords):
    if library != "optax":
        import torch

        torch.set_flush_denormal(True)
    weights, gradients = arrays(shapes)
    optimizer = peers.build(name, library, weights, **keywords)
    optimizer.load(gradients, objective(name, gradients))
    del weights, gradients
    return moved(name, optimizer.step, lambda: optimizer.weights()["w0"])


def plain_numpy(name, shapes):
    weights, gradients = arrays(shapes)
    groups = [(w, gradients[n], np.zeros_like(w), np.zeros_like(w)) for n, w in weights.items()]
    count = 0

    def step():
        nonlocal count
        count += 1
        for group in groups:
            numpy_step(name, *group, count)

    return moved(name, step, lambda: weights["w0"])


def traffic_alone(name, shapes):
    """One pass that reads and writes as many values as the rule does, and only adds."""
    size, slots = sum(map(np.prod, shapes)), {"sgd": 0, "adam": 2}.get(name, 1)
    streams = [aligned_zeros((size,), np.float32) for _ in range(2 + slots)] + [None] * (2 - slots)
    streams[1].fill(1)
    step = partial(fused(lambda w, g, m, v: (w + g, m + g, v + g)), *streams)
    step()
    return step, None


def peer_variants(name, library, shapes, **keywords):
    """torch is fastest fused. Where it cannot be, either of its other two ways may win."""
    make = partial(peer, name, library, shapes, **keywords)
    if library not in ("torch", "optax"):
        return {f"package {library}": make}
    if library == "optax" or name in ("lbfgs", "muon"):
        return {library: make}
    if name in FUSED_IN_TORCH:
        return {"torch fused": partial(make, fused=True)}
    return {"torch": make, "torch foreach": partial(make, foreach=True)}


def rows():
    found = []
    for title, shapes in SHAPES.items():
        for name in NAMES:
            contenders = {"voptim": partial(ours, name, shapes)}
            their_name, keywords = OUR_DEFAULTS[name]
            for library in keywords:
                contenders |= peer_variants(their_name, library, shapes, **keywords[library])
            contenders["NumPy"] = partial(plain_numpy, name, shapes)
            contenders["limit"] = partial(traffic_alone, name, shapes)
            target = {"200 small arrays": "8×", "16.8 M values": "0.85×"}.get(title, "2×")
            found.append(Row(f"{name}, {title}", contenders, target, rounds=ROUNDS))
    return found


class TUsersAdam(VOptimizer):
    """As a user would write it: in place, and with no thought for speed."""

    beta1: float = 0.9
    beta2: float = 0.999
    slots = ("m", "v")

    @fused
    def UpdateWeights(self, weights, gradients, state):
        t = self.parameter.step
        state.m += (1 - self.beta1) * (gradients - state.m)
        state.v += (1 - self.beta2) * (gradients**2 - state.v)
        rate = self.rate * np.sqrt(1 - self.beta2**t) / (1 - self.beta1**t)
        weights -= rate * state.m / (np.sqrt(state.v) + 1e-7)

    UpdateBiases = UpdateWeights


def other_rows():
    """The peers keep their own defaults here. The tests show that the rules are the same."""
    shapes, found = SHAPES["784-256-128-10"], []
    wrapped = [name for name in peers.PEERS if "+" in name and name != "cautious+lion"]
    for name in [name for name in builtin_optimizers() if name not in NAMES] + wrapped:
        contenders = {"voptim": partial(ours, name, shapes)}
        libraries = {library: {} for library in peers.PEERS[name] if library != "keras"}
        for library, keywords in (libraries | MORE_PEERS.get(name, {})).items():
            contenders |= peer_variants(name, library, shapes, **keywords)
        target = "" if name in wrapped else TARGETS.get(name, "2×")
        repeats = CYCLES.get(name, 1)
        found.append(Row(name, contenders, target, tolerance=None, rounds=ROUNDS, repeats=repeats))
    adam = partial(ours, "adam", shapes)
    for title, contender, target in [
        ("a user's fused hook", partial(adam, TUsersAdam), "0.9×"),
        ("adam after 100,000 zero gradients", partial(adam, idle_steps=100_000), "1×"),
    ]:
        found.append(Row(title, {"voptim": contender, "built-in": adam}, target))
    return found
