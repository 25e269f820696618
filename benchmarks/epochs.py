"""An epoch of Adam on a ReLU net. All start with the same weights and the same batches."""

import itertools
import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np

from voptim.data import load

from .harness import Row

RATE, EPSILON = 1e-3, 1e-8
SHUFFLE_SEED = [0, 0, 1]  # That of the first epoch of `train`.


@dataclass(frozen=True)
class Case:
    widths: tuple
    batch: int
    rows: int
    data: str | None = None
    dtype: str = "float32"
    epochs: int = 1  # To a call. `train` checks the data once a call, as JAX copies it once.

    @property
    def title(self):
        parts = ["-".join(map(str, self.widths)), f"batch {self.batch}", self.data]
        parts += [f"{self.rows:,} rows", self.dtype == "float64" and "float64"]
        return ", ".join(filter(None, parts))

    @property
    def products(self):
        """The multiplications in a forward pass."""
        return self.batch * sum(m * n for m, n in itertools.pairwise(self.widths))

    def make(self):
        """x, y and a list of [weights, biases]. Whole batches only, to suit JAX's scan."""
        rng, rows = np.random.default_rng(0), self.rows - self.rows % self.batch
        if self.data:
            data = load(self.data, progress=False)
            x, y = data.x_train[:rows], data.y_train[:rows]
        else:
            x = rng.standard_normal((rows, self.widths[0]), self.dtype)
            y = (x @ rng.standard_normal((self.widths[0], self.widths[-1]), self.dtype)).argmax(1)
        layers = [
            [rng.standard_normal((m, n), self.dtype) / m**0.5, np.zeros(n, self.dtype)]
            for m, n in itertools.pairwise(self.widths)
        ]
        return x, y, layers

    def repeated(self, epoch):
        return lambda: [epoch() for _ in range(self.epochs)]

    def batches(self, x):
        return np.random.default_rng(SHUFFLE_SEED).permutation(len(x)).reshape(-1, self.batch)


def forward(layers, x, relu=lambda z: z.clip(0)):
    for weights, biases in layers[:-1]:
        x = relu(x @ weights + biases)
    return x @ layers[-1][0] + layers[-1][1]


def after_one(epoch, current_layers, x, y):
    """Make the first call, which also compiles, and return the loss that it reaches."""
    epoch()
    x, y = x[:10_000], y[:10_000]
    z = forward([[np.asarray(a) for a in layer] for layer in current_layers()], x)
    return epoch, float(np.mean(np.logaddexp.reduce(z, axis=1) - z[np.arange(len(y)), y]))


def ours(case, watched=False):
    from voptim.nets import Callback, DeepNet, train
    from voptim.optim import TAdam

    class Idle(Callback):
        def on_step(self, run):
            pass

    x, y, layers = case.make()
    net = DeepNet(case.widths, dtype=case.dtype)
    for name, values in zip(net.parameters, itertools.chain(*layers), strict=True):
        net.parameters[name] = values
    arrays = list(net.parameters.values())
    epoch = partial(train, net, TAdam.like("torch", net), x, y, batch_size=case.batch)
    return after_one(
        partial(epoch, epochs=case.epochs, callbacks=[Idle()] * watched),
        lambda: zip(arrays[::2], arrays[1::2], strict=True),
        x,
        y,
    )


def with_torch(case, threads=None):
    import torch

    torch.set_flush_denormal(True)
    torch.set_num_threads(threads or torch.get_num_threads())
    x, y, layers = case.make()
    inputs, labels = torch.from_numpy(x), torch.from_numpy(y)
    tensors = [[torch.from_numpy(a).requires_grad_() for a in layer] for layer in layers]
    optimizer = torch.optim.Adam(itertools.chain(*tensors), RATE, fused=True)

    def epoch():
        for rows in torch.from_numpy(case.batches(x)):
            z = inputs.index_select(0, rows)
            for index, (weights, biases) in enumerate(tensors):
                z = torch.addmm(biases, z.relu_() if index else z, weights)
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(z, labels[rows]).backward()
            optimizer.step()

    return after_one(case.repeated(epoch), lambda: layers, x, y)


def with_jax(case):
    import jax
    import optax

    jax.config.update("jax_enable_x64", case.dtype == "float64")
    x, y, layers = case.make()
    inputs, labels, layers = jax.device_put((x, y, layers))
    rule = optax.adam(RATE)
    carried = layers, rule.init(layers)

    def loss(layers, x, y):
        logits = forward(layers, x, jax.nn.relu)
        return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean()

    @partial(jax.jit, donate_argnums=0)
    def scan(carried, x, y, batches):
        def step(carried, rows):
            layers, state = carried
            value, gradients = jax.value_and_grad(loss)(layers, x[rows], y[rows])
            updates, state = rule.update(gradients, state)
            return (optax.apply_updates(layers, updates), state), value

        return jax.lax.scan(step, carried, batches)

    def epoch():
        nonlocal carried
        carried, _ = jax.block_until_ready(scan(carried, inputs, labels, case.batches(x)))

    return after_one(case.repeated(epoch), lambda: jax.tree.map(np.array, carried[0]), x, y)


def with_sklearn(case):
    from sklearn.neural_network import MLPClassifier

    x, y, layers = case.make()
    warnings.simplefilter("ignore")
    model = MLPClassifier(case.widths[1:-1], alpha=0, batch_size=case.batch)
    model.partial_fit(x[:1], y[:1], classes=range(case.widths[-1]))
    model.coefs_, model.intercepts_ = map(list, zip(*layers, strict=True))
    del model._optimizer  # Start Adam afresh on the shared weights.
    return after_one(case.repeated(partial(model.partial_fit, x, y)), lambda: layers, x, y)


def with_numpy(case):
    x, y, layers = case.make()
    arrays, steps = list(itertools.chain(*layers)), itertools.count(1)
    moments = [(np.zeros_like(a), np.zeros_like(a)) for a in arrays]

    def epoch():
        for rows in case.batches(x):
            values = [x[rows]]
            for weights, biases in layers[:-1]:
                values.append(np.maximum(values[-1] @ weights + biases, 0))
            z = values[-1] @ layers[-1][0] + layers[-1][1]
            delta = np.exp(z - z.max(1, keepdims=True))
            delta /= delta.sum(1, keepdims=True)
            delta[np.arange(len(rows)), y[rows]] -= 1
            delta /= len(rows)
            gradients = []
            for index in reversed(range(len(layers))):
                gradients[:0] = [values[index].T @ delta, delta.sum(0)]
                if index:
                    delta = (delta @ layers[index][0].T) * (values[index] > 0)
            t = next(steps)
            for w, g, (m, v) in zip(arrays, gradients, moments, strict=True):
                m += 0.1 * (g - m)
                v += 0.001 * (g * g - v)
                w -= RATE / (1 - 0.9**t) * m / (np.sqrt(v / (1 - 0.999**t)) + EPSILON)

    return after_one(case.repeated(epoch), lambda: layers, x, y)


def products_alone(case, own, with_adam):
    """The epoch's matrix products on data that is already in cache, by BLAS or by our kernel."""
    from voptim.optim import fused
    from voptim.optim.compiler import aligned_zeros, matmul

    def halves(shape):
        return np.add(0.5, array := aligned_zeros(shape, case.dtype), out=array)

    @fused
    def adam(w, g, m, v):
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        return w - RATE * m / (np.sqrt(v) + EPSILON), m, v

    products, passes = [], []
    for index, (m, n) in enumerate(itertools.pairwise(case.widths)):
        x, w, dy, dx, dw, y = map(halves, [(case.batch, m), (m, n), (case.batch, n)] * 2)
        products += [(x, w, y), (x.T, dy, dw)] + [(dy, w.T, dx)] * bool(index)
        passes += [(w, dw, halves((m, n)), halves((m, n)))] * with_adam
    multiply = matmul if own else np.matmul

    def epoch():
        for _ in range(case.rows // case.batch):
            for arguments in products:
                multiply(*arguments)
            for arguments in passes:
                adam(*arguments)

    epoch()
    return case.repeated(epoch), None


def row(case, target, limit=None, everyone=False):
    """`limit` is "products" or "products and Adam". The slowest peers run only with `everyone`."""
    contenders = {
        "voptim": partial(ours, case),
        # Below this size, a second thread only slows torch.
        "torch": partial(with_torch, case, None if case.products > 10**6 else 1),
        "JAX": partial(with_jax, case),
        "NumPy": partial(with_numpy, case),
    }
    if everyone:
        contenders["scikit-learn"] = partial(with_sklearn, case)
    if limit:
        contenders["limit by us"] = partial(products_alone, case, True, "Adam" in limit)
    if limit == "products":  # BLAS's threads would fight with those of our Adam.
        contenders["limit by BLAS"] = partial(products_alone, case, False, False)
    rounds = 3 if case.products > 10**6 else 5
    # Rounding errors grow in a deep net, and later epochs are shuffled differently.
    return Row(case.title, contenders, target, tolerance=0.25, rounds=rounds, repeats=case.epochs)


def callback_row(case):
    contenders = {"voptim": partial(ours, case, True), "no-callback": partial(ours, case)}
    title = f"a step with an empty on_step, {case.title}"
    return Row(title, contenders, "a few µs more", rounds=3, repeats=case.rows // case.batch)


def rows():
    tiny = Case((13, 3), 16, 16_000)
    return [
        row(tiny, "2×"),
        row(Case((13, 3), 16, 4_800), "2×"),
        row(Case((32, 32, 32, 10), 32, 32_000), "2×", everyone=True),
        row(Case((32, 32, 32, 10), 32, 9_600), "2×"),
        row(Case((784, 10), 64, 60_000, "mnist", epochs=3), "3×", everyone=True),
        row(Case((3072, 10), 128, 50_000, "cifar10", epochs=3), "3×"),
        row(Case((784, 256, 128, 10), 64, 30_000, "mnist"), "2×, or 1.15", "products and Adam"),
        row(Case((784, 1024, 1024, 10), 256, 7_680, "mnist"), "1.1 of the limit", "products"),
        callback_row(tiny),
    ]


def other_rows():
    """Shapes of other kinds."""
    return [
        row(Case((101, 67, 37, 7), 50, 10_000), "1.2×"),
        row(Case((300, 100, 10), 1, 1_000), "1.2×"),
        row(Case((500, 300, 10), 4096, 40_960), "1.2×", "products"),
        row(Case((200, 150, 1000), 100, 10_000), "1.2×", "products"),
        row(Case((600, 200, 26), 96, 9_600, dtype="float64"), "1.2×", "products"),
        row(Case((64, 5000), 32, 6_400), "1.2×"),
        row(Case((20, 16, 2), 1, 2_000), "1.2×"),
        row(Case((48, *[72] * 6, 5), 8, 4_000), "1.2×"),
    ]
