"""A fused hook does what its undecorated body does, or is refused with its line."""

import enum
import functools
import math
import pickle
import types

import cloudpickle
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_equal

from voptim.optim import TSGD, CannotFuse, TAdam, VOptimizer, fused, summed, thread_limit

from .runs import arrays, everything, run

SHAPES = {"w": (37, 5), "b": (3,), "one": ()}


def classes(body, **scope):
    """A plain class with this hook and its fused twin. The body starts on line 2 of "rule.py"."""
    lines = "".join(f"    {line}\n" for line in body.strip("\n").splitlines())
    scope |= {"np": np, "math": math}
    exec(compile(f"def hook(self, w, g, state):\n{lines}", "rule.py", "exec"), scope)
    options = {"beta": 0.8, "mode": "a", "on": True, "table": {"k": 2.0}}
    kinds = {"beta": float, "mode": str, "on": bool, "table": dict}

    def make(hook):
        members = {"UpdateWeights": hook, "UpdateBiases": hook, "slots": ("m", "v")}
        return type("TRule", (VOptimizer,), members | options | {"__annotations__": kinds})

    return make(scope["hook"]), make(fused(scope["hook"])), scope


def outcome(cls, dtype, shapes, steps=6):
    optimizer = cls(arrays(dtype=dtype, shapes=shapes), learning_rate=0.125, weight_decay=0.1)
    run(optimizer, steps)
    return optimizer.parameters, optimizer.state_dict()["state"]


NUMBERS = st.sampled_from(["0.5", "3", "self.beta", "self.rate", "self.beta**t", "(t % 2)"])
ARRAYS = st.recursive(
    st.sampled_from(["w", "g", "state.m", "state.v", "x"]),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner | NUMBERS),
        st.builds("({} - {})".format, NUMBERS, inner),
        st.builds("({} / (1 + {}**2))".format, inner | NUMBERS, inner),
        st.builds("np.sqrt(abs({}))".format, inner),
        st.builds("np.{}({})".format, st.sampled_from(["sign", "floor", "negative"]), inner),
        st.builds("np.{}({}, {})".format, st.sampled_from(["maximum", "minimum"]), inner, inner),
        st.builds("np.where(({} > {}) & (g < 1), {}, g)".format, inner, NUMBERS, inner),
        st.builds("(({} <= w) * {})".format, inner, inner),
        st.builds("({} if t > 3 else {})".format, inner, inner),
    ),
    max_leaves=4,
)
PLACES = st.sampled_from(["w", "state.m", "state.v"])
SIMPLE = st.one_of(
    st.builds("{} {}= np.clip({}, -1, 1)".format, PLACES, st.sampled_from("+-*"), ARRAYS),
    st.builds("{}[...] = np.clip({}, -2, 2)".format, PLACES, ARRAYS),
    st.builds("{} = np.clip({}, -2, 2)".format, PLACES, ARRAYS),
    st.builds("x = {}".format, PLACES),  # An alias, which sees later changes.
    st.builds("x *= {}".format, NUMBERS),
    st.builds("np.add({}, {}, out={})".format, PLACES, NUMBERS, PLACES),
    st.just("state.m, state.v = state.v, state.m"),
)
CONDITIONS = st.sampled_from(["t % 2", "t == 1", "self.mode == 'a'", "not self.on", "2 < t < 5"])
STATEMENTS = SIMPLE | st.one_of(
    st.builds("if {}:\n    {}\nelse:\n    {}".format, CONDITIONS, SIMPLE, SIMPLE),
    st.builds("if {}:\n    return".format, CONDITIONS),
)


@settings(max_examples=30)
@given(st.lists(STATEMENTS, min_size=3, max_size=6), st.sampled_from([np.float32, np.float64]))
def test_generated_bodies_give_numpys_bits(statements, dtype):
    plain, fast, _ = classes("\n".join(["t, x = self.parameter.step, g.copy()", *statements]))
    assert_equal(outcome(fast, dtype, {"w": (37, 5)}), outcome(plain, dtype, {"w": (37, 5)}))


def softened(x, limit=2.0):
    return np.copysign(np.minimum(abs(x), limit), x)


signum = fused(lambda w, g, m, rate: (w - rate * np.sign(m + g), m + g))


@pytest.mark.parametrize(
    "body",
    [
        "w -= self.rate * softened(g, limit=0.5) / math.sqrt(self.global_step)",
        "w -= np.tanh(g) * np.exp(-abs(w)) + np.log1p(g**2) ** 1.5 - g**3 / 99 + g % 0.3",
        "w -= min(self.rate, 0.1 / self.global_step) * self.table['k'] * g.clip(max=0.5)",
        "for name in self.slots:\n    setattr(state, name, getattr(state, name) / 2 + g)\n"
        "w -= sum(getattr(state, name) for name in self.slots) / (9 * w.size)",
        "mask = ~(g * state.m < 0)\nstate.m += g\n"
        "w -= mask.astype(w.dtype) * np.finfo(w.dtype).eps",
        "np.divide(g, 3, out=state.m, where=g > 0)\nw -= state.m / (1 + self.loss)",
        "if self.parameter.name == 'b':\n    w -= g / 7",
        "signum(w, g, state.m, self.rate)",
        "np.clip(0.1, a_min=g, a_max=None, out=state.m)\nw -= np.clip(state.m, max=1)",
    ],
)
def test_other_forms_of_body(body):
    plain, fast, _ = classes(body, softened=softened, signum=signum)
    shapes = SHAPES if "astype" not in body and "where" not in body else {"w": (37, 5)}
    (ours, _), (numpys, _) = outcome(fast, np.float64, shapes), outcome(plain, np.float64, shapes)
    for name, expected in numpys.items():
        assert_allclose(ours[name], expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("w -= g / np.sqrt(np.sum(g * g))", "calls sum"),
        ("w -= g / np.linalg.norm(g)", "calls norm"),
        ("w -= g - g.mean()", r"\.mean is not element-wise"),
        ("w -= np.add.reduce(g)", "np.add"),
        ("w -= g * dot(g, g)", "a sum"),
        ("w -= g @ g.T @ g", r"\.T is not"),
        ("w -= sum(g)", "a loop or a sum"),
        ("w[0] -= g[0]", "an index"),
        ("w[g > 0] = 0", "np.where"),
        ("w -= g if g > 0 else 0", "whole array"),
        ("w -= max(g, 0)", "whole array"),
        ("w -= math.sqrt(g)", "whole array"),
        ("w -= (g > 0) + (w > 0)", "masks"),
        ("w -= g.astype(np.float16)", "(dtype|data type)"),
        ("w -= np.random.normal(size=w.shape)", "calls normal"),
        ("w -= self.rng.normal()", "calls normal"),
        ("w -= np.round(g, 2)", "rint .* only with 1 argument"),
        ("w -= g * round(self.rate, 2)", "rint .* only with 1 argument"),
        ("w -= g * math.hypot(self.rate, 1, 2)", "hypot .* only with 2 argument"),
        ("w -= g * ((self.global_step == 1) is True)", "use =="),
        ("w -= g * (self.table is self.table)", "use =="),
        ("w -= FIXED", "not a number"),
        ("g *= 2", "read-only"),
        ("state.m = 0.0", "single number"),
        ("state.typo = g", "typo"),
        ("self.count = self.global_step", "side effect"),
        ("self.table['k'] = 3", "side effect"),
        ("LOG.append(1)", "calls append"),
        ("print(self.rate)", "calls print"),
        ("global FIXED; FIXED = 1", "global"),
        ("import time", "import"),
        ("w -= g * (1, 2)[self.global_step]", "changes from step to step"),
        ("w -= g * (f'{self.global_step}' == '1')", "changes from step to step"),
        ("w -= undefined", "NameError"),
        ("assert self.global_step < 9", "AssertionError"),
    ],
)
def test_a_body_that_cannot_be_compiled_is_refused_with_its_line(line, reason):
    scope = {"LOG": [], "FIXED": np.ones((5, 4)), "dot": summed(lambda a, b: a * b)}
    _, fast, _ = classes(f"state.v += g\n{line}\nw -= g", **scope)
    optimizer = fast(arrays(shapes={"w": (5, 4)}))
    weights = everything(optimizer)[1]
    with pytest.raises(CannotFuse, match=f"^rule.py, line 3: hook cannot be fused: .*{reason}"):
        run(optimizer, 1)
    assert_equal(optimizer.parameters, weights)
    assert (optimizer.global_step, scope["LOG"], optimizer.table) == (0, [], {"k": 2})


def test_a_reduction_in_a_rule_for_one_element_is_refused():
    with pytest.raises(CannotFuse, match=r"test_fused_hooks.py, line \d+: .* calls sum"):
        fused(lambda w, g: w - g / np.sqrt(np.sum(g * g)))(np.zeros(2), np.ones(2))


def moves(optimizer):
    """How far one step with g = 1 takes the weight."""
    (w,) = optimizer.parameters.values()
    w[...] = 0
    optimizer.Step({"w": np.ones_like(w)})
    return -w.item()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_whatever_the_body_reads_takes_effect_at_once(dtype):
    settings = types.SimpleNamespace(size=1)
    body = "w -= g * helper(GAIN * SETTINGS.size * self.table['k'] * self.beta)"
    _, fast, scope = classes(body, GAIN=1, SETTINGS=settings, helper=lambda x: x)
    optimizer = fast({"w": np.zeros((1, 1), dtype)}, beta=1)
    assert moves(optimizer) == 2
    scope["GAIN"] = 3
    assert moves(optimizer) == 6
    settings.size = 5
    assert moves(optimizer) == 30
    optimizer.table["k"] = 1
    assert moves(optimizer) == 15
    optimizer.beta = 2
    assert moves(optimizer) == 30
    scope["helper"] = lambda x: x + 1
    assert moves(optimizer) == 31
    scope["helper"].__code__ = (lambda x: x + 2).__code__
    assert moves(optimizer) == 32


@pytest.mark.parametrize(
    ("body", "traces"),
    [
        ("w -= (1 - self.beta) / math.sqrt(self.beta + 1) * self.beta**self.global_step * g", 1),
        ("if self.beta:\n    w -= self.beta * g", 2),
        ("w -= g * (2 if self.beta > 0.3 else max(self.beta, 0.2))", 2),
        ("w -= (g * g) ** (4 * self.beta)", 5),
        ("for _ in range(int(4 * self.beta)):\n    w -= g", 5),
    ],
)
def test_a_float_option_needs_a_new_trace_only_for_a_new_branch(body, traces):
    plain, fast, _ = classes(body + " / 8")
    ends, kept = [], VOptimizer.update_array._traces
    for cls in plain, fast:
        optimizer = cls(arrays(shapes={"w": (5, 4)}), weight_decay=0.1)
        kept.clear()
        for beta in (0.5, 0.125, 0.0, 0.25, 0.4, 0.5):
            optimizer.beta, optimizer.weight_decay = beta, 1 + beta
            run(optimizer, 1)
        ends.append(optimizer.parameters["w"])
    assert_allclose(*ends, rtol=1e-13)
    assert len(kept[4]) == traces


@pytest.mark.parametrize("formula", ["1 / self.beta", "math.log(self.beta)"])
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_a_value_on_which_python_raises_is_refused(formula):
    optimizer = classes(f"w -= g * ({formula})")[1](arrays())
    run(optimizer, 1)
    optimizer.beta = 0
    with pytest.raises(CannotFuse, match=r"line 2: .*(ZeroDivisionError|ValueError)"):
        run(optimizer, 1)


def test_an_enum_can_choose_a_branch():
    Mode = enum.Enum("Mode", "SHORT LONG")
    _, fast, _ = classes("w -= g if self.kind == Mode.SHORT else 2 * g", Mode=Mode)
    optimizer = fast({"w": np.zeros((1, 1))})
    for kind, expected in (Mode.SHORT, 1), (Mode.LONG, 2):
        fast.kind = kind
        assert moves(optimizer) == expected


def test_a_rule_for_one_element_follows_its_closure():
    gain = 1
    rule, w = fused(lambda w, g: w + gain * g), np.zeros(1)
    rule(w, np.ones(1))
    gain = 10
    rule(w, np.ones(1))
    assert w == 11


def test_overlapping_views_are_read_before_they_are_written():
    line, expected = np.arange(99.0), np.arange(99.0)
    expected[1:] += expected[:-1]
    fused(lambda w, g: w + g)(line[1:], line[:-1])
    assert_equal(line, expected)


def test_a_replaced_hook_or_slot_takes_effect_at_once(monkeypatch):
    class TMine(TSGD):
        pass

    optimizer = TMine({"w": np.zeros((1, 1))}, learning_rate=1, momentum=0.5)
    assert moves(optimizer) == 1
    optimizer.state["w"].accumulation = np.full((1, 1), 8)
    assert moves(optimizer) == 5

    def tripled(self, weights, gradients, state):
        weights -= 3 * gradients

    TMine.UpdateWeights = tripled
    assert moves(optimizer) == 3
    optimizer.UpdateWeights = lambda weights, *_: weights.fill(-7)
    assert moves(optimizer) == 7
    del optimizer.UpdateWeights, TMine.UpdateWeights
    assert moves(optimizer) == 3.5
    monkeypatch.setattr(TSGD, "UpdateWeights", fused(tripled))
    assert moves(optimizer) == 3


def test_a_decorator_around_a_fused_hook_runs():
    calls = []

    @functools.wraps(TSGD.UpdateWeights)
    def logged(*arguments):
        calls.append(1)
        TSGD.UpdateWeights(*arguments)

    optimizer = type("TMine", (TSGD,), {"UpdateWeights": logged})({"w": np.zeros((1, 1))})
    assert [moves(optimizer), moves(optimizer), len(calls)] == [0.001, 0.001, 2]


def test_super_works_in_plain_and_fused_subclasses():
    def subclass(decorate):
        class TClipped(TAdam):
            @decorate
            def UpdateWeights(self, weights, gradients, state):
                super().UpdateWeights(weights, np.clip(gradients, -0.5, 0.5), state)

            UpdateBiases = UpdateWeights

        return TClipped

    expected = run(TAdam(arrays(), clip_value=0.5), 5)
    for decorate, is_compiled in (fused, True), (lambda hook: hook, False):
        optimizer = subclass(decorate)(arrays())
        assert_equal(run(optimizer, 5), expected)
        assert bool(optimizer.compiled_step(arrays())) == is_compiled


def test_a_fused_hook_over_a_plain_one_leaves_it_plain():
    class TNormalised(TSGD):
        def UpdateWeights(self, weights, gradients, state):
            weights -= gradients / np.linalg.norm(gradients)

    class TDoubled(TNormalised):
        @fused
        def UpdateWeights(self, weights, gradients, state):
            super().UpdateWeights(weights, gradients, state)
            weights *= 2

    assert moves(TDoubled({"w": np.zeros((1, 1))})) == 2


def test_every_built_in_gives_the_result_of_its_plain_body(cls):
    members = {name: getattr(cls, name) for name in dir(cls)}
    # A compiled sum has another order than NumPy's, so those stay as they are.
    plain = {name: each.rule for name, each in members.items() if not getattr(each, "sums", True)}
    ours, numpys = (
        outcome(c, np.float32, {"w": (6, 5), "b": (5,)}, 12)
        for c in (cls, type("T", (cls,), plain))
    )
    assert_equal(ours, numpys)


def test_many_arrays_on_any_threads_give_the_same_bits():
    shapes = {f"p{n}": (n * n * 7 + 1,) for n in range(0, 99, 7)}
    with thread_limit(1):
        alone = run(TAdam(arrays(0, np.float32, shapes), clip_norm=1.0), 3)
    assert_equal(run(TAdam(arrays(0, np.float32, shapes), clip_norm=1.0), 3), alone)


def test_a_class_with_no_source_file_is_compiled_in_a_worker_too():
    plain, fast, _ = classes("state.m += g\nw -= self.rate * helper(state.m)", helper=softened)
    sent = pickle.loads(cloudpickle.dumps(fast))
    assert sent(arrays()).compiled_step(arrays())
    assert_equal(outcome(sent, np.float64, SHAPES), outcome(plain, np.float64, SHAPES))


@pytest.mark.parametrize("view", [np.asarray, np.transpose])
def test_a_summed_method_changes_its_arrays_and_adds_up_what_it_returns(view):
    class Halver:
        @summed
        def halve(self, x):
            x /= 2
            return x * x

    x = np.full((300, 200), 6.0)
    assert Halver().halve(view(x)) == 9 * x.size
    assert_equal(x, 3)
