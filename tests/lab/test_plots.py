import io

import made_up
import pytest
from made_up import run, seeds
from matplotlib.text import Text

from voptim.lab.reports.plots import figures


def drawn(results):
    return {name: figure for name, _, figure in figures(results)}


def legend(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def test_a_curve_is_the_mean_of_finished_seeds_in_a_band_of_their_range():
    stopped_early, fell = run("a", [1, 2], 0, best_epoch=1), run("a", [9], 2, diverged="overflow")
    runs = [stopped_early, run("a", [6, 3, 2], 1), fell]
    plots = drawn(made_up.results(runs))
    (by_epoch,), (by_time,) = plots["loss"].axes, plots["time"].axes
    assert by_epoch.lines[0].get_xydata().tolist() == [[1, 3.5], [2, 2.5], [3, 1.5]]
    assert by_time.lines[0].get_xdata().tolist() == [2, 4, 6]
    corners = {tuple(each) for each in by_epoch.collections[0].get_paths()[0].vertices}
    assert corners == {(1, 1), (1, 6), (2, 2), (2, 3), (3, 1), (3, 2)}
    assert legend(by_epoch) == ["a\n(diverged in 1 of 3)"]
    assert (by_epoch.get_xlabel(), by_epoch.get_ylabel()) == ("epoch", "train loss (log scale)")


@pytest.mark.parametrize("wild", [[0.6, 1e4, 1e300], [1e20, 1e25, 1e30]])
def test_a_blown_up_curve_does_not_flatten_another(wild):
    plots = drawn(made_up.results([run("calm", [0.1, 0.07, 0.05]), run("wild", wild)]))
    for name in ("loss", "accuracy"):
        plots[name].savefig(io.BytesIO())
        (axes,) = plots[name].axes
        calm = axes.transData.transform(axes.lines[0].get_xydata())[:, 1]
        assert abs(calm[0] - calm[-1]) > axes.bbox.height / 2
        assert legend(axes) == ["calm", "wild\n(off the scale)"]


def test_nineteen_curves_are_told_apart_without_colour():
    labels = [f"rule {i}" for i in range(19)]
    results = made_up.results([run(label, [2, 1 + i / 20]) for i, label in enumerate(labels)])
    panels = drawn(results)["loss"].axes
    assert [name for axes in panels for name in legend(axes)] == labels
    for axes in panels:
        markers = [line.get_marker() for line in axes.get_legend().get_lines()]
        assert len(set(markers)) == len(markers) <= 6


def test_the_search_shows_scores_the_winner_and_divergences():
    (axes,) = drawn(made_up.tuned())["rates"].axes
    scores, ring, cross = axes.lines[:3]
    assert scores.get_xydata().tolist() == [[0.001, 2.9], [0.01, 2.3]]
    assert ring.get_xydata().tolist() == [[0.01, 2.3]]
    assert list(cross.get_xdata()) == [0.1]
    assert axes.get_xscale() == "log"
    assert legend(axes)[-1] == "lost\n(all trials diverged)"


def test_trials_that_differ_in_more_than_the_rate_are_not_joined():
    trials = [run("a", [1], 9, 0.1, beta1=0.5), run("a", [2], 9, 0.2, beta1=0.9)]
    (axes,) = drawn(made_up.results(seeds("a", [1]), trials=trials))["rates"].axes
    assert axes.lines[0].get_linestyle() == "None"


def test_names_are_drawn_as_text():
    names = [r"$\broken{$", "_hidden"]
    for figure in drawn(made_up.tuned(*names)).values():
        figure.savefig(io.BytesIO(), dpi=30)  # As maths, the first name would raise here.
        assert set(names) <= {text.get_text() for text in figure.findobj(Text)}


def test_each_seeds_winner_is_ringed_and_its_trials_stay_off_the_line():
    (axes,) = drawn(made_up.tuned(by_seed=True))["rates"].axes
    survey, rings, dots = axes.lines[:3]
    assert survey.get_xydata().tolist() == [[0.001, 2.9], [0.01, 2.3]]
    assert rings.get_ydata() == pytest.approx([2.3, 2.31, 2.32])
    assert len(dots.get_xdata()) == 3
