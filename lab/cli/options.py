"""The options that several commands share. Each one is a keyword of the Python function."""

from collections.abc import Callable
from typing import Any

import click

from ..experiments.words import assignment, literal


def option(*names: str, help: str, **more: Any) -> Any:
    """An option that is None unless given, so that its default stands once, in Python."""
    return click.option(*names, help=help, **{"default": None} | more)


def group(*options: Any) -> Callable[[Any], Any]:
    def add(command: Any) -> Any:
        for each in reversed(options):
            command = each(command)
        return command

    return add


def parsed(parse: Callable[[Any], Any]) -> Any:
    def callback(_context: Any, _option: Any, given: Any) -> Any:
        try:
            return parse(given) if given else None
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


def _widths(text: str) -> list[int]:
    if not all(word.strip().isdecimal() for word in text.split(",")):
        raise ValueError(f"expected widths such as 256,128, not {text!r}")
    return [int(word) for word in text.split(",")]


def search_space(texts: tuple[str, ...]) -> dict[str, Any]:
    """From "beta1=0.8,0.9", "epsilon=1e-9..1e-3" (a log scale) or "momentum=linear:0..0.9"."""
    from ..experiments import Range

    space = {}
    for name, value in map(assignment, texts):
        if isinstance(value, str) and ".." in value:
            low, high = map(float, value.removeprefix("linear:").split("..", 1))
            space[name] = Range(low, high, log=not value.startswith("linear:"))
        elif isinstance(value, str):
            space[name] = [literal(word) for word in value.split(",")]
        else:
            space[name] = value if isinstance(value, list | tuple) else [value]
    return space


optimizer_options = option(
    "--option",
    "options",
    metavar="NAME=VALUE",
    multiple=True,
    callback=parsed(lambda texts: dict(map(assignment, texts))),
    help="An optimizer's option, as weight_decay=0.01 or adam.beta1=0.8. Repeatable.",
)
reading = group(
    option("--separator", help="A table's separator, if it is ambiguous."),
    option("--decimal", help="A table's decimal mark, if it is ambiguous."),
    option("--encoding", help="A table's encoding, if it is not Unicode."),
    option("--sheet", help="The sheet of a workbook."),
    option("--header/--no-header", help="Whether a table has a header, if that is unclear."),
)
data = group(
    option(
        "--data",
        metavar="NAME|FILE",
        help="mnist-sample (default), mnist, fashion_mnist, cifar10, tfds:NAME, or a CSV, TSV, "
        "Parquet, xlsx or npz file.",
    ),
    option("--data-dir", metavar="DIR", help="A folder of original archives, for offline use."),
    option("--target", metavar="COLUMN", help="The column to predict."),
    option("--task", metavar="KIND", help="classification or regression. [default: by the target]"),
    option("--ignore", metavar="COLUMN", multiple=True, help="A column to leave out. Repeatable."),
    option("--categorical", metavar="COLUMN", multiple=True, help="A column of categories."),
    option("--test-file", metavar="FILE", help="Test rows, in place of a split."),
    option("--test-fraction", type=float, help="The share of a file held out to test. [0.2]"),
    option("--validation", type=float, help="The share held out to validate. [0.1 if needed]"),
    reading,
)
training = group(
    option("--hidden", metavar="256,128", callback=parsed(_widths), help="Hidden widths. [none]"),
    option("--activation", metavar="NAME|FILE.py:CLASS", help="See `voptim list`. [relu]"),
    option("--bias/--no-bias", help="Whether layers have biases. [bias]"),
    option("--init", callback=parsed(literal), help="he, glorot, normal or a standard deviation."),
    option("--dtype", metavar="NAME", help="float32 (default) or float64."),
    option("--dropout", type=float, help="The share of hidden values dropped in training."),
    option("--l1", type=float, help="Add this times the sum of |w| to the loss."),
    option("--l2", type=float, help="Add this times half the sum of squared w to the loss."),
    option("--class-weights", metavar="balanced", help="Give every class the same total weight."),
    option("--epochs", type=int, help="Passes over the training rows. [20]"),
    option("--batch-size", type=int, help="Rows per step. [64]"),
    option("--learning-rate", type=float, help="[each optimizer's own; 0.001 for the lab's four]"),
    optimizer_options,
    option("--schedule", metavar="NAME", help="As cosine or step:every=5,factor=0.1, in epochs."),
    option("--warmup", metavar="EPOCHS", type=float, help="Raise the rate over this many epochs."),
    option("--patience", metavar="EPOCHS", type=int, help="Stop early, and keep the best weights."),
    option("--seed", type=int, help="For the split, the weights and the batches. [0]"),
    option("--out", metavar="DIR", help="Where results go. [a new folder in results/]"),
    option("--resume", is_flag=True, help="Carry on the run in --out, or the latest in results/."),
)
