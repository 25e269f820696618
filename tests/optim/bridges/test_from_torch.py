import copy
import functools
import pickle

import numpy as np
import pytest
from cosh_bowl import steps

from voptim.nets.files import read_archive, write_archive
from voptim.optim import Lookahead, Parameter, from_torch

torch = pytest.importorskip("torch")


def start():
    return {"w": np.linspace(-1, 1, 6).reshape(3, 2), "b": np.array([0.5, -0.7])}


def in_torch(make, count, turned=False):
    tensors = [
        torch.tensor(a.T.copy() if turned else a, requires_grad=True) for a in start().values()
    ]
    optimizer = make(tensors)

    def closure():
        loss = sum(each.cosh().sum() for each in tensors)
        for each, g in zip(
            tensors, torch.autograd.grad(loss, tensors, create_graph=True), strict=True
        ):
            each.grad = g if isinstance(optimizer, Newton) else g.detach()
        return loss.detach()

    for _ in range(count):
        closure()
        optimizer.step(closure)
    return np.concatenate(
        [(w.detach().numpy().T if turned else w.detach()).ravel() for w in tensors]
    )


class Toy(torch.optim.Optimizer):
    def __init__(self, params, lr=0.1, decay=0.5):
        super().__init__(params, {"lr": lr, "decay": decay})

    @torch.no_grad()
    def step(self, closure=None):
        for group in self.param_groups:
            for p in group["params"]:
                self.move(p, group["lr"], closure)


class ByRows(Toy):
    def move(self, p, lr, closure):
        p.data = p - lr * p.grad.div_(p.grad.norm(dim=-1, keepdim=True))


class Slowing(Toy):
    def move(self, p, lr, closure):
        p -= lr * p.grad
        self.param_groups[0]["lr"] *= 0.5


class ByViews(Toy):
    def move(self, p, lr, closure):
        p.view(-1).sub_(lr * p.grad.view(-1).cumsum(0))


class Newton(Toy):
    def move(self, p, lr, closure):
        p -= lr * p.grad / torch.autograd.grad(p.grad, p, torch.ones_like(p), retain_graph=True)[0]


class Delayed(Toy):
    """It keeps a view of a gradient, but not before its sixth step."""

    def move(self, p, lr, closure):
        state = self.state[p]
        p -= lr * state.get("last", p.grad)
        state["step"] = state.get("step", 0) + 1
        if state["step"] > 5:
            state["last"] = p.grad.detach()[...]


class Memory:
    def __init__(self):
        self.parts = {1: (torch.ones(1, dtype=torch.bfloat16), np.float32(2))}


class Noisy(Toy):
    def move(self, p, lr, closure):
        if not hasattr(self.state[p].get("memory"), "parts"):
            self.state[p]["memory"] = Memory()
        p -= lr * torch.rand_like(p) * self.state[p]["memory"].parts[1][0].mul_(0.5)


class Shifted(torch.optim.SGD):
    def __init__(self, params, shift=1.0, **options):
        super().__init__(params, **options)
        self.shift = shift

    def eval(self, sign=1):
        for p in self.param_groups[0]["params"]:
            p.data += sign * self.shift * (self.defaults.get("is_shifted", False) != (sign > 0))
        self.defaults["is_shifted"] = sign > 0

    def train(self):
        self.eval(-1)


@pytest.mark.parametrize(
    "source",
    [
        torch.optim.AdamW,
        functools.partial(torch.optim.SGD, momentum=0.9, nesterov=True, foreach=True),
        functools.partial(torch.optim.LBFGS, max_iter=2, line_search_fn="strong_wolfe"),
        ByRows,
        ByViews,
        Slowing,
        Newton,
    ],
)
@pytest.mark.parametrize("axis", [None, -1])
def test_it_takes_their_steps_on_their_layout(source, axis):
    optimizer = from_torch(source)([Parameter(*each, None, axis) for each in start().items()])
    expected = in_torch(source, 3, turned=axis == -1)
    np.testing.assert_allclose(steps(optimizer, 3), expected, atol=1e-9)


def test_a_gradient_that_it_keeps_is_not_written_over():
    ends = steps(from_torch(Delayed)(start()), 9)
    np.testing.assert_allclose(ends, in_torch(Delayed, 9), atol=1e-12)


def test_a_class_that_only_heeds_a_jump_in_the_loss_gets_the_loss():
    class Wary(torch.optim.SGD):
        def step(self, closure=None):
            loss = float(closure()) if closure else 0.0
            if loss <= 2 * self.defaults.setdefault("first_loss", loss):
                super().step()

    optimizer = from_torch(Wary)({"w": (w := np.zeros(1))}, learning_rate=1.0)
    for loss in (1.0, 9.0, 1.5):
        optimizer.Step({"w": [1.0]}, loss=loss)
    assert w == -2


@pytest.mark.parametrize(("options", "expected"), [({}, -0.25), ({"learning_rate": 0.5}, -0.5)])
def test_a_rate_that_is_not_in_its_groups_scales_the_default_step(options, expected):
    class Private(torch.optim.Optimizer):
        def __init__(self, params, lr=0.25):
            super().__init__(params, {})
            self.lr = lr

        def step(self):
            for p in self.param_groups[0]["params"]:
                p.data -= self.lr * p.grad

    from_torch(Private)({"w": (w := np.zeros(1))}, **options).Step({"w": [1.0]})
    assert w == expected


def test_a_hook_sees_the_gradient_as_it_was_before_their_step():
    class TMine(from_torch(ByRows)):
        def UpdateBiases(self, biases, gradients, state):
            biases[...] = gradients

    TMine(arrays := start()).Step({"w": np.ones((3, 2)), "b": np.array([3.0, 4.0])})
    assert arrays["b"].tolist() == [3, 4]


def test_a_bad_gradient_moves_nothing():
    optimizer = from_torch(torch.optim.SGD)(arrays := start() | {"one": np.array(1.0)})
    with pytest.raises(FloatingPointError, match="'one'"):
        optimizer.Step(start() | {"one": np.array(np.nan)})
    np.testing.assert_equal(arrays, start() | {"one": 1})


def test_options_come_from_the_signature():
    defaults = from_torch(torch.optim.AdamW).defaults()
    assert (defaults["betas"], defaults["weight_decay"]) == ((0.9, 0.999), 0.01)
    assert from_torch(ByRows).defaults()["decay_"] == 0.5
    assert {"shift", "momentum"} < from_torch(Shifted).defaults().keys()
    with pytest.raises(ValueError, match="Invalid beta"):
        from_torch(torch.optim.Adam)(start(), betas=(2.0, 0.9))


def test_our_options_work_around_it():
    options = {"clip_value": 0.1, "schedule": lambda step: 0.5**step, "weight_decay": 0.5}
    options |= {"overrides": {"b": {"rate_scale": 2}}, "decay_biases": False, "frozen": "w"}
    arrays = start()
    steps(from_torch(torch.optim.SGD)(arrays, learning_rate=0.1, **options), 2)
    np.testing.assert_allclose(arrays["b"], [0.5 - 0.03, -0.7 + 0.03])
    assert (arrays["w"] == start()["w"]).all()


def test_the_callers_gradients_and_generator_are_spared():
    gradients, before = start(), torch.get_rng_state()
    for cls in (ByRows, Noisy):
        from_torch(cls)(start()).Step(gradients)
    np.testing.assert_equal(gradients, start())
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    "make",
    [
        from_torch(torch.optim.NAdam),
        functools.partial(from_torch(torch.optim.LBFGS), max_iter=1, learning_rate=0.1),
        from_torch(Noisy),
        Lookahead(from_torch(torch.optim.Adam)),
    ],
)
def test_it_resumes_from_an_archive_and_from_copies(make, tmp_path):
    steps(optimizer := make(start()), 3)
    write_archive(tmp_path / "state.npz", optimizer.state_dict())
    resumed = make(copy.deepcopy(optimizer.parameters))
    resumed.load_state_dict(read_archive(tmp_path / "state.npz"))
    others = resumed, copy.deepcopy(optimizer)
    end = steps(optimizer, 4)
    assert all((steps(other, 4) == end).all() for other in others)


def test_whole_numbers_in_the_state_are_loaded_exactly():
    class Counting(torch.optim.SGD):
        def step(self):
            (weights,) = self.param_groups[0]["params"]
            count = self.state[weights].setdefault("count", torch.tensor(2**60))
            count += 1
            weights.data.fill_(count.item() - 2**60)

    make, w = from_torch(Counting), np.zeros(1, np.float32)
    first, resumed = make({"w": w.copy()}), make({"w": w})
    first.Step({"w": [1.0]})
    resumed.load_state_dict(first.state_dict())
    resumed.Step({"w": [1.0]})
    assert w.item() == 2


def test_it_can_be_pickled():
    steps(optimizer := from_torch(torch.optim.Adam)(start()), 1)
    assert (steps(pickle.loads(pickle.dumps(optimizer)), 2) == steps(optimizer, 2)).all()


def test_a_state_cannot_name_a_class_from_elsewhere():
    steps(optimizer := from_torch(Noisy)(start()), 1)
    saved = optimizer.state_dict()
    saved["theirs"]["each"]["w"]["memory"]["class"] = ["pathlib", "Path"]
    with pytest.raises(ValueError, match="holds a Path"):
        optimizer.load_state_dict(saved)


def test_eval_gives_the_evaluation_weights():
    trained = steps(optimizer := from_torch(Shifted)(start()), 2)
    optimizer.use_evaluation_weights()
    np.testing.assert_allclose(steps(optimizer, 0), trained + 1)
    optimizer.use_training_weights()
    assert (steps(optimizer, 0) == trained).all()


def test_a_refused_evaluation_undoes_the_step():
    make = functools.partial(from_torch(torch.optim.LBFGS), max_iter=2, learning_rate=0.1)
    optimizer = make(start())
    with pytest.raises(FloatingPointError):
        optimizer.Step(start(), loss=1.0, closure=lambda: (np.nan, start()))
    assert (steps(optimizer, 2) == steps(make(start()), 2)).all()
