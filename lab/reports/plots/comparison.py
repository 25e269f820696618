"""Which plots a comparison gets, and what goes into each."""

from collections.abc import Iterator, Sequence
from statistics import median_low

from matplotlib.figure import Figure

from ...results import Records, Row, Run, Verdict, final, finished, rank, runs_of
from ..words import scope
from .dots import draw_differences, draw_ranking
from .lines import Across, Curve, draw_curves
from .looks import Plot
from .measures import measure_plots
from .progress import progress

_BANDS = " Lines are means over seeds, and bands run from the lowest seed to the highest."


def comparison_plots(records: Records) -> Iterator[Plot]:
    rows = rank(records)
    labels = [row["optimizer"] for row in rows]
    standing, curves = [*_ranking_plots(records, rows)], [*_curve_plots(records, labels)]
    # A race to a target shows in the curves, and not in the final losses.
    yield from curves + standing if records.is_tuned_for_target else standing + curves
    if records.trials:
        yield _search_plot(records, labels)
    yield from measure_plots(records, labels)


def _ranking_plots(records: Records, rows: Sequence[Row]) -> Iterator[Plot]:
    if not records.is_plain and finished(records.runs):
        remarks = " An arrowhead marks a value beyond the scale."
        remarks += f" {scope(records)}" if len(rows) > 1 else ""
        caption = f"Final {records.split} loss, best first.{remarks}"
        yield Plot("ranking", caption, draw_ranking(records, rows))
        if any(row["difference_high"] is not None for row in rows):
            caption = f"An interval that crosses zero shows no clear difference.{remarks}"
            yield Plot("differences", caption, draw_differences(records, rows))


def _curve_plots(records: Records, labels: Sequence[str]) -> Iterator[Plot]:
    config, split = records.config, records.split
    by_step = "score_every" in config or ("problem" in config and config["epochs"] == 1)
    bands = _BANDS if config["seeds"] > 1 else ""

    def curves(key: str, across: str = "step" if by_step else "epoch") -> Figure:
        lines = [progress(each, runs_of(each, records.runs), key, across) for each in labels]
        starts = [line.y[0] for line in lines if line.y]
        up = key.replace("_", " ")
        return draw_curves(lines, config["optimizers"], Across(across), up, starts)

    what = "Training loss" if "splits" in config else "Loss on the whole training set"
    is_one_point = config["epochs"] == 1 and "score_every" not in config
    advice = " For a curve within the epoch, set score_every." if is_one_point else ""
    yield Plot("loss", f"{what}.{bands}{advice}", curves("train_loss"))
    if config["task"] == "classification":
        yield Plot("accuracy", f"Accuracy on the {split} set.{bands}", curves(f"{split}_accuracy"))
    elif split != "train":
        yield Plot(f"{split}_loss", f"Loss on the {split} set.{bands}", curves(f"{split}_loss"))
    if not records.is_plain:
        caption = f"Training loss against the time spent on steps.{bands}"
        yield Plot("time", caption, curves("train_loss", "seconds"))


def _search_plot(records: Records, labels: Sequence[str]) -> Plot:
    caption = "The search. A ring marks a winner, and a cross a trial that diverged."
    if records.is_tuned_by_seed:
        caption += " Small dots are the trials of each seed's own search."
    if records.is_tuned_for_target:
        caption += " The winners were the quickest to the target, not the lowest here."
    lines = [_search(records, label) for label in labels]
    typical = [median_low(line.y) for line in lines if line.y]
    order, across = records.config["optimizers"], Across("learning rate", log=True)
    return Plot("rates", caption, draw_curves(lines, order, across, "validation loss", typical))


def _search(records: Records, label: str) -> Curve:
    def points(runs: Sequence[Run]) -> list[tuple[float, float]]:
        shown = [run for run in finished(runs) if run["learning_rate"] > 0]  # For the log scale.
        return sorted((run["learning_rate"], final(run, "validation_loss")) for run in shown)

    trials, runs = runs_of(label, records.trials), runs_of(label, records.runs)
    seeds = {run["seed"] for run in runs}
    survey = [trial for trial in trials if trial["seed"] not in seeds]
    main = points(survey or trials)
    others = [trial["options"] | {"learning_rate": None} for trial in survey]
    lowest = sorted(main, key=lambda point: point[1])[:1]
    return Curve(
        label,
        [rate for rate, _ in main],
        [loss for _, loss in main],
        note="" if main else Verdict.NO_SETTING,
        failures=[t["learning_rate"] for t in trials if t["diverged"] and t["learning_rate"] > 0],
        rings=points(runs) if records.is_tuned_by_seed else lowest,
        dots=points([trial for trial in trials if trial["seed"] in seeds]),
        joined=bool(survey) and all(each == others[0] for each in others),
    )
