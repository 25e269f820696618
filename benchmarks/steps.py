"""One optimizer step in float32, with the gradients already in place."""

import inspect
from functools import partial

import numpy as np

from tests.optim import peers
from voptim.optim import TAdam, builtin_optimizers, fused
from voptim.optim.compiler.memory import aligned_zeros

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


def arrays(shapes):
    rng = np.random.default_rng(0)
    return [
        {f"p{i}": rng.standard_normal(shape, np.float32) / 10 for i, shape in enumerate(shapes)}
        for _ in ("weights", "gradients")
    ]


def moved(step, first_array):
    """The step, and how far three of them move the first weights."""
    start = first_array()[:64].copy()
    for _ in range(3):
        step()
    return step, float(np.abs(first_array()[:64] - start).mean())


def ours(cls, shapes, idle_steps=0):
    weights, gradients = arrays(shapes)
    work = moved(partial(cls(weights).Step, gradients), lambda: weights["p0"])
    if idle_steps:  # Long enough on zero gradients for any state to decay to nothing.
        for gradient in gradients.values():
            gradient.fill(0)
        for _ in range(idle_steps):
            work[0]()
    return work


def peer(name, library, shapes, **keywords):
    if library != "optax":
        import torch

        torch.set_flush_denormal(True)
    if library == "torch":
        offered = inspect.signature(getattr(torch.optim, peers.PEERS[name][library])).parameters
        if keywords.get("fused") and "fused" not in offered:
            del keywords["fused"]
        if "foreach" not in offered:
            keywords.pop("foreach", None)
    weights, gradients = arrays(shapes)
    optimizer = peers.build(name, library, weights, **keywords)
    optimizer.load(gradients)
    del weights, gradients
    return moved(optimizer.step, lambda: optimizer.weights()["p0"])


def plain_numpy(name, shapes):
    weights, gradients = arrays(shapes)
    groups = [(w, gradients[n], np.zeros_like(w), np.zeros_like(w)) for n, w in weights.items()]
    count = 0

    def step():
        nonlocal count
        count += 1
        for group in groups:
            numpy_step(name, *group, count)

    return moved(step, lambda: weights["p0"])


def traffic_alone(name, shapes):
    """One pass that reads and writes as many values as the rule does, and only adds."""
    size, slots = sum(map(np.prod, shapes)), {"sgd": 0, "adam": 2}.get(name, 1)
    streams = [aligned_zeros((size,), np.float32) for _ in range(2 + slots)] + [None] * (2 - slots)
    streams[1].fill(1)
    step = partial(fused(lambda w, g, m, v: (w + g, m + g, v + g)), *streams)
    step()
    return step, None


def peer_variants(name, library, shapes, **keywords):
    make = partial(peer, name, library, shapes, **keywords)
    if library != "torch":
        return {library: make}
    return {"torch fused": partial(make, fused=True), "torch foreach": partial(make, foreach=True)}


def rows():
    found = []
    for title, shapes in SHAPES.items():
        for name in NAMES:
            contenders = {"voptim": partial(ours, builtin_optimizers()[name], shapes)}
            their_name, keywords = OUR_DEFAULTS[name]
            for library in keywords:
                contenders |= peer_variants(their_name, library, shapes, **keywords[library])
            contenders["NumPy"] = partial(plain_numpy, name, shapes)
            contenders["limit"] = partial(traffic_alone, name, shapes)
            target = "0.85×" if "M" in title else "2×"
            found.append(Row(f"{name}, {title}", contenders, target, bystanders=["NumPy"]))
    return found


@fused
def literal_adam(w, g, m, v, rate):
    m = 0.9 * m + (1 - 0.9) * g
    v = 0.999 * v + (1 - 0.999) * g**2
    return w - rate * m / (np.sqrt(v) + 1e-7), m, v


class TLiteralAdam(TAdam):
    def UpdateWeights(self, weights, gradients, state):
        t = self.global_step
        rate = self.rate * (1 - 0.999**t) ** 0.5 / (1 - 0.9**t)
        literal_adam(weights, gradients, state.m, state.v, rate)

    UpdateBiases = UpdateWeights


def other_rows():
    """The peers keep their own defaults here. The tests show that the rules are the same."""
    shapes, found = SHAPES["784-256-128-10"], []
    for name, cls in builtin_optimizers().items():
        if name not in NAMES:
            contenders = {"voptim": partial(ours, cls, shapes)}
            for library in peers.PEERS[name].keys() - {"keras"}:
                own = peer_variants(name, library, shapes)
                is_package = library not in ("torch", "optax")
                contenders |= {f"package {library}": own[library]} if is_package else own
            target = "1×" if name in ("adafactor", "muon", "soap") else "2×"
            found.append(Row(name, contenders, target, tolerance=None))
    built_in = {"built-in": partial(ours, TAdam, shapes)}
    for title, contender, target in [
        ("a user's fused Adam, with literals", partial(ours, TLiteralAdam, shapes), "0.9×"),
        ("adam after 100,000 zero gradients", partial(ours, TAdam, shapes, 100_000), "1×"),
    ]:
        found.append(Row(title, {"voptim": contender} | built_in, target))
    return found
