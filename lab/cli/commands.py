"""The command line. Each command imports and calls one Python function."""

import contextlib
import faulthandler
import functools
import inspect
import io
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Annotated, Any, cast

import click

from .base import BAD_INPUT, FAILED, Command


@click.group(
    context_settings={"max_content_width": 100, "help_option_names": ["--help", "-h"]},
    epilog="Try `voptim compare` first. Each command's --help has examples.",
)
@click.version_option(package_name="voptim")
def cli() -> None:
    """Write an optimizer, check that it is right, and race it fairly."""


def _experiment_flags(function_name: str) -> list[click.Option]:
    from ... import data
    from .. import experiments, problems
    from .flags import flags_of

    return flags_of(
        getattr(experiments, function_name), data.load, problems.TableSettings, experiments.Recipe
    )


@cli.command(cls=Command, flags=functools.partial(_experiment_flags, "compare"))
def compare(**keywords: Any) -> None:
    """Race optimizers from the same first weights, on the same batches."""
    from ..experiments import compare

    results = _run_in_folder("compare", compare, keywords)
    races = results.parts.values() if "parts" in results.config else [results]
    if any(run.get("failed") for each in races for run in each.runs + each.baselines + each.trials):
        raise click.exceptions.Exit(BAD_INPUT)
    if any(not each.runs or any(run["diverged"] for run in each.runs) for each in races):
        raise click.exceptions.Exit(FAILED)


@cli.command(cls=Command, flags=functools.partial(_experiment_flags, "fit"))
def train(**keywords: Any) -> None:
    """Train one dense net, and save it for `voptim predict`."""
    from ..experiments import fit

    results = _run_in_folder("train", lambda **given: fit(**given).results, keywords)
    click.echo(f"For new rows: voptim predict {results.folder} FILE", err=True)


def _run_in_folder(kind: str, function: Callable[..., Any], keywords: dict[str, Any]) -> Any:
    """Call it, in a numbered folder unless there is an `out`, and show the results."""
    from ..experiments import numbered_folder, worded_by

    made = None if "out" in keywords else numbered_folder(kind, "resume" in keywords)
    try:
        with worded_by(_command().with_flags):
            results = function(**{"out": made} | keywords)
    finally:
        if made:
            with contextlib.suppress(OSError):  # Only if it is empty, as after bad input.
                made.rmdir()
                made.parent.rmdir()
    _show(results)
    return results


def _show(results: Any) -> None:
    click.echo(results)
    click.echo(f"The tables and plots are in {results.folder}: open report.html", err=True)


def _command() -> Command:
    return cast(Command, click.get_current_context().command)


@cli.command(cls=Command)
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False))
@click.option("--pdf", is_flag=True, help="Also write each plot as a PDF.")
def report(folder: str, pdf: bool) -> None:
    """Print the results in DIR, and redraw their tables and plots."""
    from ..reports import Results

    results = Results.load(folder)
    results.report(folder, pdf)
    _show(results)


def _predict_flags() -> list[click.Option]:
    from ...data import load
    from .flags import flag, flags_of

    reading = ("separator", "decimal", "encoding", "sheet", "header")
    text = "Your own activation or layer, if the net was trained with one."
    custom = flag("custom", Annotated[Sequence[str], text], ())
    return [custom, *(each for each in flags_of(load) if each.name in reading)]


@cli.command(cls=Command, flags=_predict_flags)
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False))
@click.argument("file")
def predict(folder: str, file: str, custom: Sequence[str] = (), **reading: Any) -> None:
    """Print, as CSV, a prediction for each row of FILE. DIR is where `voptim train` saved."""
    from ...data import write_predictions
    from ..experiments import Model

    columns = Model.load(folder, custom).columns(file, report=_command().tell, **reading)
    write_predictions(sys.stdout, columns)


def _check_flags() -> list[click.Option]:
    from ..checker import check_optimizer
    from ..experiments import Options
    from .flags import flag

    keywords = inspect.signature(check_optimizer).parameters
    helps = {
        "against": Annotated[str, "An optimizer or function whose steps it must match."],
        "expected_failures": Annotated[dict, "A check that may fail, and why."],
        "horizon": Annotated[int, "The steps in the longest checks. Raise it for a late phase."],
    }
    own = [flag(name, each, keywords[name].default) for name, each in helps.items()]
    return [*own, flag("options", Options, None)]


@cli.command(cls=Command, flags=_check_flags)
@click.argument("optimizer", metavar="NAME|FILE.py:CLASS")
def check(optimizer: str, options: dict[str, Any] | None = None, **keywords: Any) -> None:
    """Look for mistakes in an optimizer. It may be a built-in, yours, torch's or optax's."""
    from ..checker import check_optimizer
    from ..user_code import resolve_optimizer, with_options

    (spec,) = with_options([resolve_optimizer(optimizer)], None, options)
    _command().tell(f"Checking {optimizer}, which takes from a few seconds to a minute.")
    found = check_optimizer(functools.partial(spec.cls, **spec.options), **keywords)
    click.echo(_command().with_flags(str(found)))
    if not found.passed:
        raise click.exceptions.Exit(FAILED)


@cli.command("list", cls=Command)
def list_() -> None:
    """List the optimizers, data sets, schedules and activations."""
    from .listing import listing

    click.echo(listing())


def main() -> None:
    for stream in (sys.stdout, sys.stderr):  # Redirected on Windows, they have a narrow code page.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    faulthandler.enable(all_threads=False)  # A crash then shows its line.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Stop as for Ctrl-C.
    cli(prog_name="voptim")
