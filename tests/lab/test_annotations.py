"""Users' annotations may have `type` aliases, or names that only a type checker imports."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
import pytest
from made_up import untimed

from voptim.lab import Problem, check_optimizer, compare
from voptim.optim import (
    TSGD,
    Epsilon,
    Fraction,
    Lookahead,
    VOptimizer,
    from_optax,
    from_torch,
    fused,
    minimize,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray


def damped():
    type Damping = Fraction
    type Nested = NDArray | list[Nested]

    class TDamped(VOptimizer):  # As from a notebook: no worker could import it.
        damping: Damping = 0.5
        mask: Nested | None = None
        table: ClassVar[NDArray]
        start: NDArray | None = None

        @fused
        def UpdateWeights(self, weights: NDArray, gradients: NDArray, state):
            weights -= self.rate * self.damping * gradients

        UpdateBiases = UpdateWeights

    return TDamped


def one_step(cls, **options):
    w = np.array([1.0])
    cls({"w": w}, learning_rate=0.5, **options).Step({"w": [2.0]})
    return w.item()


def test_a_rule_keeps_its_options_and_their_ranges():
    rule = damped()
    assert rule.defaults().keys() - TSGD.defaults().keys() == {"damping", "mask", "start"}
    assert one_step(rule, damping=0.25) == 0.75
    with pytest.raises(ValueError, match="damping must be"):
        one_step(rule, damping=1.0)


type Tiny = Epsilon


@pytest.mark.parametrize("kind", [Tiny, Tiny | None, None | Tiny, Annotated[Tiny, "a note"]])
def test_an_alias_has_the_checks_of_what_it_names(kind):
    class TRule(TSGD):
        floor: kind = 1e-8

    with pytest.raises(ValueError, match="floor must be above 0"):
        one_step(TRule, floor=-1.0)
    with pytest.raises(ValueError, match="would vanish in float64"):
        one_step(TRule, floor=1e-320)


def test_a_rule_and_a_problem_reach_the_workers():
    @dataclass
    class Bowl(Problem):
        start: NDArray | float = 1.0
        steps = 5

        def parameters(self, rng) -> dict[str, NDArray]:
            return {"w": np.full(2, self.start)}

        def loss_and_gradients(self, parameters: dict[str, NDArray], rng):
            return parameters["w"] @ parameters["w"] / 2, parameters

    rules = [damped(), Lookahead(damped())]
    race = partial(compare, Bowl(), rules, options={"damping": 0.25}, seeds=2, progress=False)
    assert untimed(race(workers=2)) == untimed(race(workers=1))


def test_a_fused_function_takes_keywords():
    @fused
    def descend(w: NDArray, g: NDArray, rate):
        return (w - rate * g,)

    w = np.array([1.0])
    descend(w, np.array([2.0]), rate=0.25)
    assert w.item() == 0.5


def test_a_reference_function():
    def descend(w: NDArray, g: NDArray, state, rate, step):
        return w - rate * g

    assert check_optimizer(TSGD, against=descend)


def test_a_callback_of_minimize():
    seen = []

    def callback(x: NDArray):
        seen.append(x.item())

    minimize(
        np.sum, np.ones(1), TSGD, jac=np.ones_like, learning_rate=0.25, maxiter=2, callback=callback
    )
    assert seen == [0.75, 0.5]


def test_a_torch_optimizer():
    torch = pytest.importorskip("torch")

    class Descent(torch.optim.SGD):
        def __init__(self, params: list[NDArray], lr: float = 0.1, scale: NDArray | float = 1.0):
            super().__init__(params, lr * scale)

    assert one_step(from_torch(Descent)) == 0.0


def test_an_optax_factory():
    optax = pytest.importorskip("optax")

    def descent(learning_rate: float | NDArray):
        return optax.sgd(learning_rate)

    assert one_step(from_optax(descent)) == 0.0
