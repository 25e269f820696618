"""`python -m benchmarks.bridges [out] [in]`: what a step costs across a bridge.

Only the optimizer's step is timed, but inside a training loop, where the thread pools meet.
"""

import functools
import statistics
import sys
import time

import numpy as np
import torch
from tabulate import tabulate
from torch import nn

from voptim.nets import DeepNet
from voptim.optim import TAdamW, VOptimizer, as_optax, as_torch, from_optax, from_torch, fused

ROUNDS, STEPS, WARM_UP = 4, 8, 2


class TOwnAdamW(VOptimizer):
    """As a user would write it."""

    weight_decay: float = 0.01
    beta1: float = 0.9
    beta2: float = 0.999
    slots = ("m", "v")

    @fused
    def UpdateWeights(self, weights, gradients, state):
        t = self.parameter.step
        state.m = self.beta1 * state.m + (1 - self.beta1) * gradients
        state.v = self.beta2 * state.v + (1 - self.beta2) * gradients**2
        m, v = state.m / (1 - self.beta1**t), state.v / (1 - self.beta2**t)
        weights -= self.rate * m / (np.sqrt(v) + 1e-8)

    UpdateBiases = UpdateWeights


def cnn(dtype=torch.float32, memory_format=torch.contiguous_format):
    blocks = [
        layer
        for inputs, outputs in ((3, 32), (32, 64), (64, 128), (128, 256), (256, 256))
        for layer in (nn.Conv2d(inputs, outputs, 3, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU())
    ]
    model = nn.Sequential(*blocks, nn.Flatten(), nn.Linear(256, 10))
    return model.to(dtype, memory_format=memory_format), torch.randn(8, 3, 32, 32, dtype=dtype)


def transformer():
    blocks = [nn.TransformerEncoderLayer(192, 4, 768, 0.0, batch_first=True) for _ in range(4)]
    model = nn.Sequential(nn.Embedding(1000, 192), *blocks, nn.Linear(192, 1000))
    return model, torch.randint(1000, (2, 32))


def medians(loops):
    """Each loop is a function that takes a step and gives the seconds to count. They take turns."""
    samples = {name: [] for name in loops}
    for _ in range(ROUNDS):
        for name, loop in loops.items():
            samples[name] += [loop() for _ in range(WARM_UP + STEPS)][WARM_UP:]
    return {name: round(1e6 * statistics.median(each)) for name, each in samples.items()}


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def torch_loop(make_model, make_optimizer, cycles=False):
    torch.manual_seed(0)
    model, x = make_model()
    optimizer = make_optimizer(model.parameters())
    scheduler = cycles and torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, total_steps=1000)

    def loop():
        optimizer.zero_grad()
        model(x).square().mean().backward()
        seconds = timed(optimizer.step)
        if scheduler:
            scheduler.step()
        return seconds

    return loop


def outwards():
    optimizers = {
        "TAdamW": as_torch(TAdamW),
        "a user's": as_torch(TOwnAdamW),
        "torch": torch.optim.AdamW,
        "torch, fused": functools.partial(torch.optim.AdamW, fused=True),
    }
    cases = {
        "CNN": (cnn, False),
        "transformer": (transformer, False),
        "CNN, channels-last": (functools.partial(cnn, memory_format=torch.channels_last), False),
        "CNN, OneCycleLR": (cnn, True),
        "CNN, bfloat16": (functools.partial(cnn, torch.bfloat16), False),
    }
    for title, (model, cycles) in cases.items():
        loops = {name: torch_loop(model, each, cycles) for name, each in optimizers.items()}
        yield {"µs a step": title} | medians(loops)


def inwards():
    """Their own step is timed on the same shapes, with the gradients already in their arrays."""
    import jax
    import optax
    import pytorch_optimizer

    rng = np.random.default_rng(0)
    net = DeepNet([784, 256, 128, 10])
    gradients = {n: rng.normal(size=w.shape).astype(w.dtype) for n, w in net.parameters.items()}

    def in_torch(cls):
        tensors = [nn.Parameter(torch.tensor(w.T.copy())) for w in net.parameters.values()]
        optimizer = cls(tensors)

        def loop():
            for tensor, gradient in zip(tensors, gradients.values(), strict=True):
                tensor.grad = torch.from_numpy(gradient.T.copy())
            return timed(optimizer.step)

        return loop

    def in_optax(transformation):
        @functools.partial(jax.jit, donate_argnums=0)
        def step(both, given):
            updates, state = transformation.update(given, both[1], both[0])
            return optax.apply_updates(both[0], updates), state

        params, given = jax.tree.map(jax.numpy.array, (dict(net.parameters), gradients))
        held = [(params, transformation.init(params))]
        return lambda: timed(lambda: held.append(jax.block_until_ready(step(held.pop(), given))))

    def here(cls):
        optimizer = cls(DeepNet([784, 256, 128, 10]))
        return lambda: timed(lambda: optimizer.Step(gradients))

    pairs = [
        *[(from_torch(c), in_torch(c)) for c in (torch.optim.AdamW, torch.optim.SGD)],
        *[(from_torch(c), in_torch(c)) for c in (pytorch_optimizer.Ranger, pytorch_optimizer.SOAP)],
        *[(from_optax(f), in_optax(f(1e-3))) for f in (optax.adamw, optax.contrib.muon)],
    ]
    for cls, theirs in pairs:
        yield {"µs a step": cls.__name__} | medians({"bridged": here(cls), "alone": theirs})
    loops = {"bridged": in_optax(as_optax(TAdamW)), "alone": in_optax(optax.adamw(1e-3))}
    yield {"µs a step": "as_optax(TAdamW), beside optax.adamw"} | medians(loops)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("out", "in"):
        print(tabulate({"out": outwards, "in": inwards}[name](), "keys", "github"), end="\n\n")
