import io

import made_up
import numpy as np
import pytest
from made_up import run, seeds
from matplotlib.text import Text

from voptim.lab.reports.plots import PLOT_NAMES, figures


def drawn(results):
    plots = {name: figure for name, _, figure in figures(results)}
    assert plots.keys() <= set(PLOT_NAMES)  # Or a stale copy would never be removed.
    return plots


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text)]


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


NAMES = [r"$\broken{$", "_hidden"]


@pytest.mark.parametrize(
    "results",
    [
        made_up.tuned(*NAMES),
        made_up.suite(dict.fromkeys(NAMES, (1, 2)), NAMES, workloads=["deep"]),
        made_up.sweep(NAMES[0], NAMES, [dict.fromkeys(NAMES, (1, 2))] * 2),
    ],
    ids=["comparison", "suite", "sweep"],
)
def test_names_are_drawn_as_text(results):
    for figure in drawn(results).values():
        names = [text for text in figure.findobj(Text) if text.get_text() in NAMES]
        assert {text.get_text() for text in names} == set(NAMES)
        assert not any(text.get_parse_math() for text in names)


def test_each_seeds_winner_is_ringed_and_its_trials_stay_off_the_line():
    (axes,) = drawn(made_up.tuned(by_seed=True))["rates"].axes
    survey, rings, dots = axes.lines[:3]
    assert survey.get_xydata().tolist() == [[0.001, 2.9], [0.01, 2.3]]
    assert rings.get_ydata() == pytest.approx([2.3, 2.31, 2.32])
    assert len(dots.get_xdata()) == 3


def with_curve(label, losses, seed=0):
    steps = [2 * (i + 1) for i in range(len(losses))]
    curve = {"steps": steps, "evaluations": steps, "seconds": [step / 4 for step in steps]}
    curve |= {"train_loss": losses, "test_loss": losses}
    return run(label, losses[-1:], seed) | {"curve": curve}


def test_a_curve_within_an_epoch_is_drawn_by_step():
    runs = [with_curve("a", [4, 2, 1]), with_curve("a", [6, 4, 3], seed=1)]
    plots = drawn(made_up.problem(runs, score_every=2))
    (by_step,), (by_time,) = plots["loss"].axes, plots["time"].axes
    assert by_step.lines[0].get_xydata().tolist() == [[2, 5], [4, 3], [6, 2]]
    assert by_step.get_xlabel() == "step"
    assert by_time.lines[0].get_xdata().tolist() == [0.5, 1, 1.5]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "losses",
    [[-1, -3, -4], [1, -1, -2], [0, -1, -2], [1e-3, 1e-20, 1e-40], [1, 1e-20, 1e-40, 0]],
    ids=str,
)
def test_a_loss_of_any_sign_or_size_fills_the_picture(losses):
    runs = [with_curve("calm", losses), with_curve("wild", [losses[0], 1e200, 1e300])]
    (axes,) = drawn(made_up.problem(runs, score_every=2))["loss"].axes
    heights = axes.transData.transform(axes.lines[0].get_xydata())[:3, 1]
    assert all(axes.bbox.y0 < height < axes.bbox.y1 for height in heights)
    assert min(-np.diff(heights)) > axes.bbox.height / 5


def measuring(layers):
    measures = {"steps": [5, 10], "sharpness": [1, 400]}
    measures |= {f"update w{i}": [(i + 1) / 100, 0] for i in range(layers)}
    runs = [run("a", [1]) | {"measures": measures}, run("b", [], diverged="overflow")]
    return drawn(made_up.results(runs))


def test_a_few_layers_updates_are_lines_and_a_rising_sharpness_is_all_shown():
    plots = measuring(2)
    (updates,), (sharpness,) = plots["updates"].axes, plots["sharpness"].axes
    assert legend(updates) == ["w0", "w1"]
    assert [line.get_ydata().tolist() for line in updates.lines] == [[0.01, None], [0.02, None]]
    assert sharpness.get_ylim()[1] > 400


def test_many_layers_updates_are_a_map_with_every_name():
    axes = measuring(40)["updates"].axes[0]
    assert [each.get_text() for each in axes.get_yticklabels()] == [f"w{i}" for i in range(40)]
    assert axes.collections[0].get_array()[39].tolist() == [0.4, None]


def test_the_leaderboard_has_scores_on_a_log_axis_and_marks_the_named_row():
    plots = drawn(made_up.suite({"mine": [1, 2, 4], "soap": [9] * 3}, ["mine"]))
    assert list(plots) == ["leaderboard", "workloads", "adamw"]
    (axes,) = plots["leaderboard"].axes
    _, soap, whiskers, mine, _ = axes.lines
    assert (soap.get_marker(), mine.get_marker(), axes.get_xscale()) == (">", "o", "log")
    assert mine.get_xydata().tolist() == [pytest.approx([2, 1])]
    assert whiskers.get_xdata() == pytest.approx([0.91, 4.39], abs=0.01)
    bold = [each.get_text() for each in plots["leaderboard"].texts if each.get_weight() == "bold"]
    assert bold[:3] == ["mine", "2.00×", "1.5×"]
    assert "≥4.00×" in texts(plots["leaderboard"])
    assert plots["adamw"].axes[0].lines[0].get_ydata().tolist() == [7, 6, 5, 4, 3]


def test_a_sweeps_line_is_in_order_and_breaks_where_all_seeds_diverged():
    losses = [{"a": [3, 5]}, {"a": [1, 1]}, {"a": [None, None]}]
    plots = drawn(made_up.sweep("batch_size", [256, 16, 64], losses, target_loss=2))
    assert list(plots) == ["sweep_target", "sweep", "sweep_rates"]
    (axes,) = plots["sweep"].axes
    np.testing.assert_equal(axes.lines[0].get_xydata(), [[16, 2], [np.nan] * 2, [256, 5]])
    assert (list(axes.lines[1].get_xdata()), axes.get_xscale()) == ([64], "log")


def test_a_sweep_draws_what_was_measured_against_the_setting():
    results = made_up.sweep("batch_size", [16, 64], [{"a": [1, 2]}] * 2)
    for size, part in zip([1, 10], results.parts.values(), strict=True):
        for each in part.runs:
            measures = {"steps": [5, 10], "sharpness": [99, size + each["seed"]]}
            each["measures"] = measures | {"update w0": [0, size], "update w1": [size, 99]}
    plots = drawn(results)
    assert plots["sweep_sharpness"].axes[0].lines[0].get_ydata().tolist() == [1.5, 10.5]
    assert plots["sweep_updates"].axes[0].lines[0].get_ydata().tolist() == [1, 10]


@pytest.mark.parametrize(
    ("values", "places", "names"),
    [
        ([0, 0.5, 2], [0, 0.5, 2], ["0", "0.5", "2"]),
        ([0, 0.001, 1], [0, 1, 2], ["0", "0.001", "1"]),
        (["relu", [8, 8], None], [0, 1, 2], ["relu", "[8, 8]", "null"]),
    ],
)
def test_swept_values_keep_their_distances_if_they_have_any_to_see(values, places, names):
    (axes,) = drawn(made_up.sweep("x", values, [{"a": [1]}] * 3))["sweep"].axes
    assert list(axes.get_xticks()) == places
    assert [each.get_text() for each in axes.get_xticklabels()] == names
