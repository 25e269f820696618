"""The method of an experiment, in sentences made from its config."""

from ...results import BUDGETS, CONFIDENCE, Config, Records, pair_count
from .notes import scope, when_scored
from .text import counted, listed, shown, spell


def method(records: Records) -> list[str]:
    """Paragraphs."""
    if "suite" in records.config:
        return _suite(records)
    if sweep := records.config.get("sweep"):
        values = list(map(shown, sweep["values"]))
        opening = (
            f"A whole comparison, with its own tuning, was run at each value of "
            f"{sweep['setting']}: {listed(values)}. Intervals hold within one value, and none "
            f"compares two values. What follows describes the comparison at {values[0]}."
        )
        return [opening, *method(next(iter(records.parts.values())))]
    config = records.config
    search = [_search(records)] if config["tune"] else []
    return [
        f"{_problem(config)} {_training(config)}",
        *search,
        _runs(records),
        _statistics(records),
    ]


def _suite(records: Records) -> list[str]:
    suite, board = records.config.get("suite"), records.leaderboard
    assert suite
    seeds = sorted({len(workload["curves"]) for workload in board.values()})
    ran = dict.fromkeys(trial["optimizer"] for p in records.parts.values() for trial in p.trials)
    others = next(iter(board.values()))["entries"].keys() - ran
    source = (
        f"This command tuned and ran {listed(list(ran), most=8)}." if ran else "Nothing was run."
    )
    if others:
        source += (
            f" {'The other' if ran else 'All'} rows come from the leaderboard that ships with "
            "voptim, whose step costs were timed where it was recorded."
        )
    return [
        f"Version {suite['version']} of the {suite['name']} suite has "
        f"{counted(len(board), 'workload')}: {listed(list(board))}. Each run is "
        f"{_schedule(records.config)}. Only the rate is tuned, by the same search for every "
        "optimizer: a survey finds its region, and then each seed has a search of its own, for the "
        f"lowest validation loss. Seeds on a workload: {' or '.join(map(str, seeds))}. {source}",
        f"AdamW is tuned in the same way at {listed([f'{each:g}' for each in BUDGETS])} times the "
        "steps, each with its full schedule. A run's speed-up is the multiple at which AdamW's "
        "test loss on the same seed, interpolated, comes down to the run's own, divided by the "
        "gradients that it takes in a step. A loss past an end of that curve counts as that end, "
        "which makes the score a bound. A diverged run counts as the low end.",
        "Speed-ups are geometric means, over the seeds and then the workloads. Intervals are "
        f"two-sided {CONFIDENCE:.0%} t-intervals on their logarithms, each taken alone. They cover "
        "the luck of the weights, the batches and the search, and not the choice of workloads.",
    ]


def _problem(config: Config) -> str:
    data, own = config["data"], config.get("problem", {})
    if "rows" not in config:
        return f"The problem is {data}" + (f" ({spell(own)})." if own else ".")
    rows = ", ".join(f"{count:,} {name}" for name, count in config["rows"].items() if count)
    if "net" not in config:
        size = counted(own["parameters"], "trainable parameter")
        return f"The problem is {data}, a torch model with {size} (rows: {rows})."
    net = config["net"]
    widths = "–".join(str(w["class"] if isinstance(w, dict) else w) for w in net["widths"])
    rest = {
        name: value for name, value in net.items() if name != "widths" and (value or value is False)
    }
    if len(net["widths"]) == 2:
        rest.pop("activation", None)  # Only hidden layers use it.
    return (
        f"The task is {config['task']} on {data} (rows: {rows}). The net has layers "
        f"{widths} ({spell(rest)})."
    )


def _training(config: Config) -> str:
    patience, length = config.get("patience"), counted(config["epochs"], "epoch")
    if "batch_size" in config:
        length += f" in shuffled batches of {config['batch_size']}"
    else:
        steps = counted(config.get("problem", {})["steps"], "step")
        length = steps if config["epochs"] == 1 else f"{length} of {steps}"
    text = f"It trains for {'at most ' if patience else ''}{length}, {_schedule(config)}"
    if patience:
        has_validation = config.get("rows", {}).get("validation") or "splits" in config
        watched = "validation" if has_validation else "training"
        text += (
            f". A run stops after {counted(patience, 'epoch')} without a lower {watched} loss, "
            "and its best epoch is the one reported"
        )
    return text + "."


def _schedule(config: Config) -> str:
    text = f"on the schedule {config['schedule']!r}"
    if warmup := config.get("warmup"):
        is_share = config["epochs"] == 1
        text += " after a warm-up of "
        text += f"{100 * warmup:g}% of the steps" if is_share else counted(warmup, "epoch")
    return text


def _search(records: Records) -> str:
    config = records.config
    final_seeds = range(config["seed"], config["seed"] + config["seeds"])
    survey = next((t["seed"] for t in records.trials if t["seed"] not in final_seeds), None)
    text = f"Each optimizer had a budget of {config.get('budget')} trials, on "
    if survey is None:
        text += "each seed, with any ranges' values shifted at random."
    elif records.is_tuned_by_seed:
        text += (
            f"seed {survey}, to find the region of good rates. Each reported seed then had a "
            "search of its own there, shifted at random, for a rate better than those a "
            "quarter of a decade above and below."
        )
    else:
        text += f"seed {survey}, and its winner was then run on fresh seeds."
    aim = "lowest validation loss"
    if records.is_tuned_for_target:
        aim = f"fewest gradient evaluations to a training loss of {config['target_loss']:g}"
    text += f" The {aim} won"
    text += ", and no trial saw the test set." if records.split == "test" else "."
    if records.split == "validation" and not records.is_tuned_for_target:
        text += " There is no test set, so the loss that is reported is the one that was tuned."
    if extended := sum(each["extended"] for each in records.search.values()):
        text += (
            " Where the best rate was at the edge of its range, the search went further: "
            f"{counted(extended, 'extra trial')} in all."
        )
    return text


def _runs(records: Records) -> str:
    config = records.config
    first, count = config["seed"], config["seeds"]
    seeds = f"seed {first}" if count == 1 else f"seeds {first} to {first + count - 1}"
    when = when_scored(config)
    losses = f"Training loss is measured on the whole training set {when}."
    if splits := config.get("splits"):
        losses = f"Losses come from the problem's evaluate method, {when}."
        if "train" not in splits:
            losses += (
                " It has no train split, so the training loss is that of the latest batch or, at "
                "the end of an epoch, the mean over its batches."
            )
    return (
        f"The reported runs use {seeds}. Within a seed, every optimizer starts from the same "
        f"weights and sees the same batches. {losses} Seconds count the training steps alone, "
        "not the scoring."
    )


def _statistics(records: Records) -> str:
    count, pairs = records.config["seeds"], pair_count(len(records.config["optimizers"]))
    text = f"Optimizers rank by fewest diverged runs, then by mean {records.split} loss."
    if count == 1:
        return f"{text} With one seed, no interval is possible."
    if not pairs:
        return text
    text += (
        f" Differences from the leader are paired by seed, with two-sided {CONFIDENCE:.0%} "
        f"t-intervals on {counted(count - 1, 'degree')} of freedom."
    )
    if pairs > 1:
        text += (
            f" Since the same runs pick the leader, they are Bonferroni-corrected for all {pairs} "
            "pairs of optimizers, and so hold all at once."
        )
    return text + (
        " They assume roughly normal differences, and cover the luck of initial weights and "
        f"batches{', for this split of the data' if 'rows' in records.config else ''}. "
        "“No clear difference” means that the interval "
        f"includes zero, not that the two are equal. {scope(records)}"
    )
