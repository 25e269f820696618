"""The command line. Each command imports and calls one Python function."""

import contextlib
import faulthandler
import signal
import sys
from collections.abc import Iterator
from typing import Any

import click

from . import options as shared
from .errors import BAD_INPUT, FAILED, Command
from .options import option


class _Commands(click.Group):
    command_class = Command


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value not in (None, ())}


@contextlib.contextmanager
def _with_folder(kind: str, arguments: dict[str, Any]) -> Iterator[dict[str, Any]]:
    from ..experiments import numbered_folder

    if arguments["out"] is not None:
        yield _given(arguments)
        return
    folder = numbered_folder(kind, arguments["resume"])
    try:
        yield _given(arguments) | {"out": folder}
    finally:
        with contextlib.suppress(OSError):  # Only if it is empty, as after bad input.
            folder.rmdir()
            folder.parent.rmdir()


def _show(results: Any) -> None:
    click.echo(results)
    click.echo(f"Saved in {results.folder}: open report.html", err=True)


@click.group(cls=_Commands, context_settings={"max_content_width": 100})
@click.version_option(package_name="voptim")
def cli() -> None:
    """Write an optimizer, prove it right and race it fairly."""


@cli.command()
@option(
    "--optimizers",
    metavar="sgd,adam,FILE.py:CLASS",
    help="Names from `voptim list`, your own classes, or all. [sgd,momentum,rmsprop,adam]",
)
@shared.data
@shared.training
@option("--tune", is_flag=True, help="First search each optimizer's rate on validation rows.")
@option(
    "--search",
    "space",
    metavar="NAME=VALUES",
    multiple=True,
    callback=shared.parsed(shared.search_space),
    help="Also search an option: beta1=0.8,0.9 or epsilon=1e-9..1e-3 or momentum=linear:0..0.9.",
)
@option("--budget", type=int, help="Trials per optimizer. [8 for the rate alone]")
@option("--seeds", type=int, help="Runs per optimizer. [1, or 5 with --tune]")
@option("--target-loss", type=float, help="Report the steps and seconds to this training loss.")
@option("--workers", type=int, help="Local processes. [all cores with --tune or --seeds]")
@option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
def compare(**arguments: Any) -> None:
    """Race optimizers on the same initial weights and batches."""
    from ..experiments.comparison import compare

    with _with_folder("compare", arguments) as keywords:
        _show(results := compare(**keywords))
    if any(run.get("failed") for run in results.runs + results.baselines + results.trials):
        raise click.exceptions.Exit(BAD_INPUT)
    if not results.runs or any(run["diverged"] for run in results.runs):
        raise click.exceptions.Exit(FAILED)


@cli.command()
@option("--optimizer", metavar="NAME|FILE.py:CLASS", help="See `voptim list`. [adam]")
@shared.data
@shared.training
def train(**arguments: Any) -> None:
    """Train one net, with a checkpoint after every epoch."""
    from ..experiments.model import fit

    with _with_folder("train", arguments) as keywords:
        _show(fit(**keywords).results)


@cli.command()
@click.argument("folder", metavar="DIR")
@click.argument("file")
@option("--custom", metavar="FILE.py:CLASS", multiple=True, help="Your own activation or layer.")
@shared.reading
def predict(folder: str, file: str, custom: Any, **reading: Any) -> None:
    """Print, as CSV, what the net trained in DIR predicts for each row of FILE."""
    from ...data import write_predictions
    from ..experiments.model import Model

    model = Model.load(folder, custom or ())
    columns = model.columns(file, report=lambda note: click.echo(note, err=True), **_given(reading))
    write_predictions(sys.stdout, columns)


@cli.command()
@click.argument("optimizer", metavar="NAME|FILE.py:CLASS")
@option("--against", metavar="NAME|FILE.py:NAME", help="A reference to follow step by step.")
@shared.optimizer_options
def check(optimizer: str, against: Any, options: Any) -> None:
    """Look for mistakes in an optimizer."""
    from ..checker import check_optimizer
    from ..user_code import from_file, resolve_optimizer

    reference = from_file(against)
    click.echo(
        report := check_optimizer(resolve_optimizer(optimizer).cls, reference, **options or {})
    )
    raise click.exceptions.Exit(0 if report.passed else FAILED)


@cli.command("list")
def list_() -> None:
    """Show the optimizers, data sets, schedules and activations."""
    from .listing import listing

    click.echo(listing())


def main() -> None:
    faulthandler.enable(all_threads=False)  # A crash then shows its line.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Stop as for Ctrl-C.
    cli(prog_name="voptim")
