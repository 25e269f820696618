"""`voptim list`: everything that can be named on the command line."""

import textwrap

from ...data import NAMES
from ...nets import ACTIVATIONS
from ...optim import VOptimizer, builtin_optimizers, builtin_wrappers
from ..experiments import SCHEDULES


def listing() -> str:
    shared = VOptimizer.defaults().keys() - {"learning_rate"}
    lines = ["Optimizers, with the defaults of their options (set one with --option NAME=VALUE):"]
    lines += [_entry(name, _own_options(cls, shared)) for name, cls in builtin_optimizers().items()]
    lines += [_entry("All of them also:", sorted(shared), indent=""), ""]
    lines.append("Wrappers, which go before an optimizer, as in sam+cautious+adamw:")
    shared.add("learning_rate")
    lines += [_entry(name, _own_options(cls, shared)) for name, cls in builtin_wrappers().items()]
    lines.append("")
    lines.append(_entry("Data:", [*NAMES, "tfds:NAME", "FILE"], indent=""))
    lines.append(_entry("Schedules:", list(SCHEDULES), indent=""))
    lines.append(_entry("Activations:", list(ACTIVATIONS), indent=""))
    return "\n".join(lines)


def _own_options(cls: type[VOptimizer], shared: set[str]) -> list[str]:
    own = [
        f"{option}={value}"
        for option, value in cls.defaults().items()
        if option not in shared or value != getattr(VOptimizer, option)
    ]
    return own or ["no options"]


def _entry(title: str, words: list[str], indent: str = "  ") -> str:
    first = f"{indent}{title} ".ljust(21)
    return textwrap.fill(
        ", ".join(words),
        100,
        initial_indent=first,
        subsequent_indent=" " * 21,
        break_on_hyphens=False,
    )
