"""`voptim list`: everything that can be named on the command line."""

import textwrap

from ...data import NAMES
from ...nets import ACTIVATIONS
from ...optim import VOptimizer, builtin_optimizers
from ..experiments import SCHEDULES


def listing() -> str:
    inherited = VOptimizer.defaults().keys() - {"learning_rate"}
    lines = ["Optimizers, with their defaults:"]
    for name, cls in builtin_optimizers().items():
        own = {
            option: value
            for option, value in cls.defaults().items()
            if option not in inherited or value != getattr(VOptimizer, option)
        }
        lines.append(_entry(name, [f"{option}={value}" for option, value in own.items()]))
    lines += [_entry("(all)", sorted(inherited)), ""]
    lines.append(_entry("Data:", [*NAMES, "tfds:NAME", "FILE"], indent=""))
    lines.append(_entry("Schedules:", list(SCHEDULES), indent=""))
    lines.append(_entry("Activations:", list(ACTIVATIONS), indent=""))
    return "\n".join(lines)


def _entry(title: str, words: list[str], indent: str = "  ") -> str:
    first = f"{indent}{title} ".ljust(21)
    return textwrap.fill(
        ", ".join(words),
        100,
        initial_indent=first,
        subsequent_indent=" " * 21,
        break_on_hyphens=False,
    )
