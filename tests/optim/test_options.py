"""Every option has an effect, and every wrong one is refused by name."""

import typing

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from voptim.optim import (
    TADOPT,
    TLBFGS,
    TSGD,
    TSOAP,
    Parameter,
    TAdam,
    TPolyak,
    TRMSProp,
    TSophia,
    builtin_optimizers,
)
from voptim.optim.core.options import declared
from voptim.optim.schedules import StepDecay, WarmUp

from .runs import arrays, differ, everything, filled, run, step

# Values for the options at which a small change would not show in a short run.
OTHER_VALUES = {
    "schedule": StepDecay(2),
    "overrides": {"w": {"rate_scale": 0.5}},
    "frozen": "b",
    "epsilon": 0.01,
    (TADOPT, "epsilon"): 0.5,
    "most_trials": 1,
    "min_gain": 0.9,
    "max_gain": 1.1,
    "min_scale": 5.0,
    "min_factored": 5,
    "max_side": 4,
    "warm_up": 10,
    "min_eigenvalue": 100.0,
}
# Options that show only together with others.
SETTINGS = {
    "decay_biases": {"weight_decay": 0.1},
    "amsgrad": {"beta2": 0.5},
    "cap_rate": {"learning_rate": 0.5},
    "safeguard_warmup": {"schedule": WarmUp(5)},
    "weight_power": {"schedule": WarmUp(5)},
    "clip_norm": {"l2": 0.5},  # Clipping alone keeps the signs, which are all that Rprop reads.
    "clip_value": {"l2": 0.5},
    "adam_weight_decay": {"decay_biases": True},
    "decay_placement": {"weight_decay": 0.1},
}
# Likewise, in one rule. Here Sophia's steps would all be clipped, and Polyak's never capped.
RULE_SETTINGS = {
    **{(TSophia, name): {"gamma": 100.0} for name in ("refresh_every", "delayed")},
    (TSophia, "gamma"): {"beta1": 0.0, "beta2": 0.0, "refresh_every": 1},
    (TPolyak, "learning_rate"): {"caution": 0.4},
    (TLBFGS, "most_trials"): {"learning_rate": 100.0},
}
# Options that show only on kernels, in torch's layout and in JAX's.
KERNEL_OPTIONS = ("layout", "matrices_only", "merge_axes", "factored_axes")
OPTIONS = [
    pytest.param(cls, option, id=f"{name}-{option}")
    for name, cls in builtin_optimizers().items()
    for option in cls.defaults()
    if (cls, option) != (TSophia, "seed")  # Tested apart, as the bowl's Hessian is diagonal.
]


def kernels():
    shapes = {"torch": (4, 3, 2), "jax": (2, 3, 4)}
    known = Parameter("known", np.ones((4, 3, 2)), output_axis=0)
    return [*map(Parameter, shapes, arrays(1, shapes=shapes).values(), strict=True), known]


def other_values(cls, option):
    kind, default = declared(cls)[option], getattr(cls, option)
    if typing.get_origin(kind) is typing.Literal:
        return [value for value in typing.get_args(kind) if value != default]
    if value := OTHER_VALUES.get((cls, option), OTHER_VALUES.get(option)):
        return [value]
    if isinstance(default, bool):
        return [not default]
    return [type(default)(default * 0.9) if default else 0.5]


@pytest.mark.parametrize(("owner", "option"), OPTIONS)
def test_each_option_changes_the_result(owner, option):
    base = SETTINGS.get(option, {}) | RULE_SETTINGS.get((owner, option), {})
    if needed := owner.requires.get(option):
        base[needed] = getattr(owner, needed) or other_values(owner, needed)[0]
    start = kernels if option in KERNEL_OPTIONS else arrays
    plain = run(owner(start(), **base), 25)
    for value in other_values(owner, option):
        changed = run(owner(start(), **base, **{option: value}), 25)
        assert differ(changed, plain)
        late = owner(start(), **base)
        setattr(late, option, value)
        assert_equal(run(late, 25), changed)


def test_numbers_out_of_range_are_refused(cls):
    for option, default in cls.defaults().items():
        wrong = []
        if isinstance(default, bool):
            wrong = ["no", 2]
        elif isinstance(default, int | float):
            wrong = [-1, np.nan, np.inf, "0.1", True]
        if option in ("beta1", "beta2", "beta3", "rho", "momentum"):
            wrong.append(1)
        if option in ("epsilon", "epsilon_placement", "clip_norm", "clip_value", "schedule"):
            wrong.append(0)
        for value in wrong:
            with pytest.raises(ValueError, match=f"{option} must be"):
                cls(arrays(), **{option: value})


def test_a_misspelt_option_is_refused(cls):
    with pytest.raises(TypeError, match=r"'learning_rat'.*Did you mean 'learning_rate'"):
        cls(arrays(), learning_rat=0.1)


@pytest.mark.parametrize(
    "owner", [c for c in builtin_optimizers().values() if "epsilon" in c.defaults()]
)
def test_an_epsilon_that_would_vanish_is_refused(owner):
    owner(arrays(), epsilon=1e-50)
    with pytest.raises(ValueError, match="epsilon=1e-50 would vanish in float32"):
        owner(arrays(dtype=np.float32), epsilon=1e-50)
    smallest = owner(arrays(dtype=np.float32), epsilon=1.2e-38, weight_decay=0)
    for _ in range(8):
        step(smallest, filled(smallest, 0))
    assert_equal(smallest.parameters, arrays(dtype=np.float32))


@pytest.mark.parametrize(
    ("owner", "option"),
    [(cls, option) for cls in builtin_optimizers().values() for option in cls.requires],
)
def test_an_option_that_would_be_idle_is_refused(owner, option):
    needed = owner.requires[option]
    options = {option: other_values(owner, option)[0], needed: type(getattr(owner, needed))(0)}
    with pytest.raises(ValueError, match=f"{option}=.* unless {needed}"):
        owner(arrays(), **options)


def test_a_refused_assignment_changes_nothing():
    optimizer = TSOAP(arrays())
    run(optimizer, 2)
    before = everything(optimizer)
    for option, value in {"learning_rate": -1, "frozen": "x", "max_side": 2}.items():
        with pytest.raises(ValueError, match=f"{option}|'x'"):
            setattr(optimizer, option, value)
    assert_equal(everything(optimizer), before)


def test_assigning_an_option_keeps_the_state(cls):
    optimizer = cls(arrays())
    run(optimizer, 4)
    optimizer.learning_rate = cls.learning_rate
    assert_equal(run(optimizer, 4), run(cls(arrays()), 8))


def test_a_slot_appears_when_its_option_is_switched_on():
    w = np.zeros(1)
    optimizer = TSGD({"w": w}, learning_rate=1)
    optimizer.Step({"w": [1.0]})
    assert optimizer.state["w"].accumulation is None
    optimizer.momentum = 0.5
    optimizer.Step({"w": [1.0]})
    optimizer.Step({"w": [1.0]})
    assert_allclose(w, -3.5)


def test_repr_rebuilds_the_optimizer(cls):
    optimizer = cls(arrays(), l2=0.5, schedule=StepDecay(3))
    scope = {cls.__name__: lambda **options: cls(arrays(), **options), "StepDecay": StepDecay}
    assert eval(repr(optimizer), scope).options == optimizer.options


def test_like_takes_a_librarys_defaults_and_our_changes():
    optimizer = TRMSProp.like("torch", arrays(), momentum=0.5)
    assert (optimizer.rho, optimizer.momentum, optimizer.rate_after_momentum) == (0.99, 0.5, True)
    with pytest.raises(ValueError, match="no match in 'jax'; it has one in: keras, torch, optax"):
        TAdam.like("jax", arrays())
    with pytest.raises(ValueError, match="use TMomentum"):
        TSGD.like("keras", arrays(), momentum=0.9)
