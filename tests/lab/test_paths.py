import io
import math
from functools import partial

import numpy as np
import pytest
from scipy.optimize import approx_fprime, rosen

from voptim.lab import plot_paths
from voptim.lab.experiments.surfaces import SURFACES
from voptim.optim import TSGD, VOptimizer

BOWL = (lambda x, y: math.hypot(x, y) ** 2 / 2, lambda x, y: (x, y))


def paths(figure):
    """The legend's text -> the points of that path."""
    (axes,) = figure.axes
    lines = [line.get_xydata() for line in axes.lines if len(line.get_xydata()) > 1]
    texts = [text.get_text() for text in axes.get_legend().get_texts()]
    return dict(zip(texts, lines, strict=False))


@pytest.mark.parametrize("surface", SURFACES.values(), ids=SURFACES)
def test_a_surface_has_the_right_gradient_and_minimum(surface):
    numeric = approx_fprime([0.3, -0.8], lambda point: surface.height(*point))
    assert surface.gradient(0.3, -0.8) == pytest.approx(numeric, rel=1e-4)
    assert surface.gradient(*surface.minimum) == (0, 0)


def test_sgd_follows_its_closed_form_and_leaves_the_start_alone():
    start = np.array([4.0, -2.0])
    ((text, points),) = paths(
        plot_paths("sgd", BOWL, start=start, steps=5, learning_rate=0.5)
    ).items()
    assert points == pytest.approx(np.outer(0.5 ** np.arange(6), [4, -2]))
    assert start.tolist() == [4, -2]
    assert text.startswith("sgd, rate 0.5")


def test_in_the_ravine_sgd_zigzags_and_momentum_gets_further():
    sgd, momentum, *_ = paths(plot_paths()).values()
    assert (sgd[1:, 1] * sgd[:-1, 1] < 0).all()
    assert abs(momentum[-1, 0]) < abs(sgd[-1, 0])


def test_the_default_rates_all_descend_rosenbrocks_valley():
    found = paths(plot_paths(surface="rosenbrock"))
    assert len(found) == 4
    assert all(rosen(points[-1]) < rosen(points[0]) / 10 for points in found.values())


def test_a_users_rule_gets_a_rate_that_suits_the_surface():
    class TTimid(VOptimizer):
        def UpdateWeights(self, weights, gradients, state):
            weights -= self.rate * gradients / 3

        UpdateBiases = UpdateWeights

    (text,) = paths(plot_paths(TTimid, BOWL, start=(1, 1), steps=5))
    assert text.startswith("timid, rate 3\n")  # Which reaches the bottom in one step.


@pytest.mark.filterwarnings("error")
def test_a_diverging_path_is_labelled_and_does_not_set_the_view():
    name = r"_$\wild{$"
    figure = plot_paths({name: partial(TSGD, learning_rate=1.0), "adam": "adam"})
    figure.savefig(io.BytesIO(), dpi=30)
    wild, adam = paths(figure)
    # y is 2·(−49)ⁿ, which passes a million times the start's size at n = 4.
    assert wild == f"{name}, rate 1\ndiverged at step 4"
    assert "diverged" not in adam
    assert np.abs(figure.axes[0].get_ylim()).max() < 10


def test_a_gradient_that_is_not_finite_ends_the_path():
    figure = plot_paths("sgd", (lambda x, y: np.nan, lambda x, y: (np.nan, 0)), start=(0, 0))
    assert "diverged at step 1" in figure.axes[0].get_legend().get_texts()[0].get_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"surface": "ravin"}, "ravine"),
        ({"surface": BOWL[0]}, r"\(f, gradient\)"),
        ({"surface": BOWL}, "needs start"),
        ({"surface": (BOWL[0], BOWL[0]), "start": (1, 1)}, "two numbers"),
        ({"start": (1, 2, 3)}, "start"),
        ({"steps": 0}, "steps"),
        ({"learning_rate": -1}, "learning_rate"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        plot_paths("sgd", **arguments)


def test_a_rule_gets_the_loss_and_more_gradients_if_it_needs_them():
    polyak, sam = paths(
        plot_paths("polyak,sam+sgd", BOWL, start=(3, 4), steps=1, learning_rate=0.5)
    ).values()
    # Polyak's step is f/‖g‖² = 1/2. SAM takes the gradient 0.05 further uphill, at 1.01 times.
    assert polyak[1] == pytest.approx([1.5, 2])
    assert sam[1] == pytest.approx(np.array([3, 4]) * (1 - 0.5 * 1.01))
