"""The settings that differ from the defaults. results.json has them all."""

from collections.abc import Mapping
from typing import Any

from ....optim import builtin_optimizers
from ...results import Records, Span, runs_of
from .text import shown, spell

# As a config holds them. The net's are in its "net".
DEFAULTS = {
    "activation": "relu",
    "bias": True,
    "dropout": 0,
    "l1": 0,
    "l2": 0,
    "batch_size": 64,
    "class_weights": None,
    "epochs": 20,
    "schedule": "constant",
    "warmup": 0,
    "patience": None,
    "score_every": None,
    "measure": None,
    "seed": 0,
    "seeds": 1,
    "tune": False,
    "target_loss": None,
}


def changed_settings(records: Records) -> dict[str, str]:
    config: Mapping[str, Any] = records.config
    if "suite" in config:
        return _changed(config, {"seed": 0})  # The method gives each workload's number of seeds.
    if sweep := config.get("sweep"):
        shared = changed_settings(next(iter(records.parts.values())))
        return shared | {sweep["setting"]: ", ".join(map(shown, sweep["values"]))}
    defaults = DEFAULTS | {"seeds": 5 if config["tune"] else 1}
    if net := config.get("net", {}):
        hidden = net["widths"][1:-1]
        net = net | {"hidden": hidden}
        defaults |= {"hidden": [], "init": "he" if hidden else "normal"}
    else:
        defaults["epochs"] = 1
    if "splits" in config:  # A Problem has its own default, and the method gives the value.
        del defaults["score_every"]
    return _changed({**config, **net}, defaults)


def _changed(given: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, str]:
    return {k: shown(given[k]) for k, usual in defaults.items() if given.get(k, usual) != usual}


def settings_by_optimizer(records: Records) -> dict[str, list[str]]:
    """The options that each optimizer was given, and what was searched for it."""
    described: dict[str, list[str]] = {}
    for label in records.config["optimizers"]:
        races = {k: v for k, v in records.parts.items() if label in v.config["optimizers"]}
        lines = [_options(next(iter(races.values()), records), label), *_search(records, label)]
        lines += [
            f"{name}: {' '.join(search)}"
            for name, race in races.items()
            if (search := _search(race, label))
        ]
        if any(lines):
            described[label] = list(filter(None, lines))
    return described


def _options(records: Records, label: str) -> str:
    config, defaults = records.config, {}
    if label not in config.get("code", {}):
        by_name = {cls.__name__: cls for cls in builtin_optimizers().values()}
        if cls := by_name.get(config.get("classes", {}).get(label, "")):
            defaults = cls.defaults()
    given = config.get("options", {}).get(label, {})
    return spell({k: v for k, v in given.items() if (k, v) not in defaults.items()})


def _search(records: Records, label: str) -> list[str]:
    if not (trials := runs_of(label, records.trials)):
        return []
    space = records.config.get("space", {}).get(label, {})
    spans = "; ".join(f"{name} {_span(values)}" for name, values in space.items())
    lines = [
        f"Searched {spans or 'the rate'}. Trials: {len(trials)}, of which "
        f"{sum(bool(trial['diverged']) for trial in trials)} diverged."
    ]
    for run in runs_of(label, records.runs) if space else ():
        lines.append(f"Seed {run['seed']}: {spell({k: run['options'].get(k) for k in space})}.")
    return lines


def _span(values: Span | list[Any]) -> str:
    if not isinstance(values, dict):
        return f"among {values}"
    scale = " on a log scale" if values["log"] else ""
    return f"from {values['low']:g} to {values['high']:g}{scale}"
