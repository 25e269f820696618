"""What goes wrong, as one message and an exit status."""

import re
from collections.abc import Iterable
from typing import Any, NoReturn

import click

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
_BAD_INPUT = (ValueError, TypeError, OSError, MemoryError, ImportError)


class Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        from ..user_code import describe_error, users_frame

        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            resumable = any(each.name == "resume" for each in self.params)
            self._exit(INTERRUPTED, "interrupted" + "; add `resume` to carry on" * resumable)
        except (Exception, SystemExit) as error:
            if users_frame(error) or isinstance(error, SystemExit):
                self._exit(BAD_INPUT, describe_error(error))
            if not isinstance(error, (FloatingPointError, *_BAD_INPUT)):
                raise
            self._exit(FAILED if isinstance(error, FloatingPointError) else BAD_INPUT, str(error))

    def _exit(self, status: int, message: str) -> NoReturn:
        click.echo(f"voptim: {with_flags(message, self.params)}", err=True)
        raise click.exceptions.Exit(status)


def with_flags(message: str, parameters: Iterable[click.Parameter]) -> str:
    """Turn `test_file`, `workers=1` and `header=False` into the flags that set them."""
    options = {each.name: each for each in parameters if isinstance(each, click.Option)}

    def flag(found: re.Match[str]) -> str:
        option, value = options.get(found[1]), found[2]
        if option is None:
            return found[0]
        if value == "False" and option.secondary_opts:
            return option.secondary_opts[0]
        if value is None or option.is_flag:
            return option.opts[0]
        return option.opts[0] + " " + value.strip("[]")

    return re.sub(r"`(\w+)(?:=([^`]+))?`", flag, message)
