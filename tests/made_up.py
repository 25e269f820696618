"""Results with chosen numbers, for testing what is reported about them."""

import math

from voptim.lab import Results


def run(label, losses, seed=0, rate=0.01, diverged=None, best_epoch=None, **options):
    """Test and validation losses are 1 and 2 above `losses`. An epoch is 10 steps and 2 seconds."""
    epochs = range(1, len(losses) + 1)
    history = {
        "train_loss": list(losses),
        "test_loss": [loss + 1 for loss in losses],
        "validation_loss": [loss + 2 for loss in losses],
        "test_accuracy": [1 / (1 + loss) for loss in losses],
        "steps": [10 * epoch for epoch in epochs],
    }
    return {
        "optimizer": label,
        "seed": seed,
        "learning_rate": rate,
        "options": {"learning_rate": rate, **options},
        "diverged": diverged,
        "history": history if losses else {},
        "seconds": [2.0 * epoch for epoch in epochs],
        "best_epoch": best_epoch,
    }


def seeds(label, final_losses):
    """A run of one epoch for each loss. None stands for a run that diverged."""
    return [
        run(label, [], seed, diverged="overflow") if loss is None else run(label, [loss], seed)
        for seed, loss in enumerate(final_losses)
    ]


def results(runs, baselines=(), trials=(), search=None, **config):
    defaults = {
        "data": "digits",
        "task": "classification",
        "rows": {"train": 640, "validation": 50, "test": 100},
        "optimizers": list(dict.fromkeys(each["optimizer"] for each in [*runs, *trials])),
        "net": {"widths": [784, 10], "loss": "softmax"},
        "epochs": 3,
        "batch_size": 64,
        "schedule": "constant",
        "seed": 0,
        "seeds": len({each["seed"] for each in runs}) or 1,
        "tune": bool(trials),
        "budget": 3,
        "target_loss": None,
    }
    parts = [list(runs), list(baselines), list(trials), search or {}]
    return Results(defaults | config, {"numpy": "2.0.7"}, *parts)


def problem(runs, **config):
    """Of the user's own `Problem`."""
    own = {"data": "Bowl", "task": "minimization", "epochs": 1, "problem": {"steps": 10}}
    made = results(runs, **own | {"splits": ["train", "validation", "test"]} | config)
    for name in ("net", "rows", "batch_size"):
        del made.config[name]
    return made


def suite(speedups, named, workloads=("deep", "noisy")):
    """`speedups` has each optimizer's on each seed, or None for a run that diverged.

    AdamW's loss falls by 1 as its budget doubles, so a loss of 5 - log2(s) is a speed-up of s.
    """

    def entry(values):
        losses = [value and 5 - math.log2(value) for value in values]
        tuned = [
            {"learning_rate": 0.01, "loss": loss, "evaluations_per_step": 1.0}
            | {"beside": [loss + 1] * 2 if loss else []}
            for loss in losses
        ]
        return {"seeds": tuned, "step_cost": 1.5}

    count = len(next(iter(speedups.values())))
    entries = {label: entry(each) for label, each in ({"adamw": [1] * count} | speedups).items()}
    board = {name: {"curves": [[7, 6, 5, 4, 3]] * count, "entries": entries} for name in workloads}
    config = {"optimizers": named, "data": "the quick suite", "seed": 0, "seeds": count}
    config |= {"tune": True, "epochs": 1, "schedule": "cosine", "warmup": 0.05}
    config |= {"suite": {"name": "quick", "version": 1}, "parts": list(workloads)}
    return Results(config, {"numpy": "2.0.7"}, [], leaderboard=board)


def sweep(setting, values, losses, **config):
    """`losses` has, for each value, the final losses of each optimizer's seeds."""
    parts = {}
    for value, by_label in zip(values, losses, strict=True):
        runs = [each for label, own in by_label.items() for each in seeds(label, own)]
        best = {"learning_rate": 0.01}
        outcome = {"best": best, "extended": 0, "at_edge": [], "winners": [best]}
        search = dict.fromkeys(by_label, outcome)
        parts[f"{setting}={value}"] = results(runs, runs, runs, search, **config)
    first = next(iter(parts.values()))
    shared = {key: first.config[key] for key in ("optimizers", "data", "seed", "seeds", "tune")}
    swept = {"sweep": {"setting": setting, "values": values}, "parts": list(parts)}
    return Results(shared | swept, first.versions, [], parts=parts)


def tuned(first="adam", second="sgd", by_seed=False, **config):
    """The second won at the edge of its search, and every trial of "lost" diverged."""
    trials = [
        run(first, [0.9], 99, 0.001),
        run(first, [0.3], 99, 0.01),
        run(first, [], 99, 0.1, diverged="overflow"),
        run(second, [0.8], 99, 0.001),
        run(second, [0.5], 99, 0.01),
        run("lost", [], 99, 0.001, diverged="overflow"),
    ]
    search = {
        first: {"best": {"learning_rate": 0.01, "beta1": 0.75}, "extended": 0, "at_edge": []},
        second: {"best": {"learning_rate": 0.01}, "extended": 1, "at_edge": ["learning_rate"]},
        "lost": {"best": None, "extended": 0, "at_edge": []},
    }
    runs = seeds(first, [0.30, 0.31, 0.32]) + seeds(second, [0.50, 0.512, 0.518])
    if by_seed:
        trials += runs
        for outcome in search.values():
            outcome["winners"] = [outcome["best"]] * 3 if outcome["best"] else []
    baselines = seeds(first, [0.8, 0.9, 1.0]) + seeds(second, [0.7, None, 0.9])
    return results(runs, baselines + seeds("lost", [None] * 3), trials, search, **config)


def untimed(results):
    """Every run, without the seconds, which alone differ between reruns."""

    def without_seconds(record):
        return {
            key: without_seconds(value) if key == "curve" else value
            for key, value in record.items()
            if key != "seconds"
        }

    return [without_seconds(run) for run in results.runs + results.baselines + results.trials]
