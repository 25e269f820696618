"""The command line. Each command imports and calls one Python function."""

import signal
import sys
from typing import Any

import click

from ..user_code import users_frame
from . import options as shared
from .options import option

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
_BAD_INPUT = (ValueError, TypeError, OSError, MemoryError, ImportError)


class _Commands(click.Group):
    """Turns what goes wrong into one message and an exit status."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            resumable = ctx.invoked_subcommand in ("compare", "train")
            _exit(INTERRUPTED, "interrupted" + "; add --resume to carry on" * resumable)
        except FloatingPointError as error:
            _exit(FAILED, str(error))
        except Exception as error:
            if frame := users_frame(error):
                place = f"{frame.filename}, line {frame.lineno}"
                _exit(BAD_INPUT, f"{place}: {type(error).__name__}: {error}")
            if not isinstance(error, _BAD_INPUT):
                raise
            _exit(BAD_INPUT, str(error))


def _exit(status: int, message: str) -> None:
    click.echo(f"voptim: {message}", err=True)
    sys.exit(status)


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value not in (None, ())}


def _with_folder(kind: str, arguments: dict[str, Any]) -> dict[str, Any]:
    from ..experiments.folder import numbered_folder

    return {"out": numbered_folder(kind, arguments["resume"])} | _given(arguments)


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

    _show(results := compare(**_with_folder("compare", arguments)))
    sys.exit(FAILED if not results.runs or any(run["diverged"] for run in results.runs) else 0)


@cli.command()
@option("--optimizer", metavar="NAME|FILE.py:CLASS", help="See `voptim list`. [adam]")
@shared.data
@shared.training
def train(**arguments: Any) -> None:
    """Train one net, with a checkpoint after every epoch."""
    from ..experiments.model import fit

    _show(fit(**_with_folder("train", arguments)).results)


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
    sys.exit(0 if report.passed else FAILED)


@cli.command("list")
def list_() -> None:
    """Show the optimizers, data sets, schedules and activations."""
    from .listing import listing

    click.echo(listing())


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Stop as for Ctrl-C.
    cli(prog_name="voptim")
