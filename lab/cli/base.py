"""What every command does: find its flags late, and turn errors into a message and a status."""

import functools
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import click

from .help import write_examples, write_options

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
_BAD_INPUT = (ValueError, TypeError, OSError, MemoryError, ImportError)
_KEYWORD = re.compile(r"`(\w+)(?:=([^`]+))?`")  # `name` or `name=value`
_QUOTED_WORD = re.compile(r"""^(["'])([\w.-]+)\1$""")  # A shell needs no quotes for it.


class Command(click.Command):
    """`flags` makes the options, once they are needed, so that `voptim --help` imports nothing."""

    allow_extra_args = True  # So that `invoke` can refuse them with advice.

    def __init__(self, flags: Callable[[], Sequence[click.Option]] = tuple, **more: Any) -> None:
        super().__init__(**more)
        self.flags = functools.cache(flags)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*self.flags(), *super().get_params(ctx)]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        write_examples(formatter, self.name or "")
        write_options(formatter, {each.name: each.get_help_record(ctx) for each in options})

    def invoke(self, ctx: click.Context) -> Any:
        from ..user_code import describe_error, users_frame

        if ctx.args:
            ctx.fail(f"{ctx.args[0]!r} was not expected. {self._advice_on_stray_words()}")
        # A flag that was not given is left out, so that the function's own default applies.
        ctx.params = {name: value for name, value in ctx.params.items() if value not in (None, ())}
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: self.tell(str(message))
                return super().invoke(ctx)
        except click.ClickException, click.exceptions.Exit, BrokenPipeError:
            raise
        except KeyboardInterrupt:
            advice = "; add `resume` to carry on" if self._has_flag("resume") else ""
            self._exit(INTERRUPTED, f"interrupted{advice}")
        except (Exception, SystemExit) as error:
            if users_frame(error) or isinstance(error, SystemExit):
                self._exit(BAD_INPUT, describe_error(error))
            if not isinstance(error, (FloatingPointError, *_BAD_INPUT)):
                raise
            self._exit(FAILED if isinstance(error, FloatingPointError) else BAD_INPUT, str(error))

    def tell(self, message: str) -> None:
        click.echo(self.with_flags(message), err=True)

    def with_flags(self, message: str) -> str:
        """Turn `test_file`, `workers=1` and `header=False` into the flags that set them."""
        options = {each.name: each for each in self.flags()}

        def flag(found: re.Match[str]) -> str:
            option, value = options.get(found[1]), found[2]
            if option is None:
                return found[0]
            if value == "False" and option.secondary_opts:
                return option.secondary_opts[0]
            if value is None or option.is_flag:
                return option.opts[0]
            return f"{option.opts[0]} " + _QUOTED_WORD.sub(r"\2", value.strip("[]"))

        return _KEYWORD.sub(flag, message)

    def _has_flag(self, name: str) -> bool:
        return any(each.name == name for each in self.flags())

    def _advice_on_stray_words(self) -> str:
        advice = "A value with spaces needs quotes."
        if self._has_flag("data"):
            advice += " A list has commas and no spaces, as 256,128. A data file follows --data."
        return advice

    def _exit(self, status: int, message: str) -> NoReturn:
        self.tell(f"voptim: {message}")
        raise click.exceptions.Exit(status)
