"""A group of commands that load on demand, and that fail with one message."""

import errno
import logging
from collections.abc import Callable, Mapping
from functools import reduce
from importlib import import_module
from typing import Any

import click

from hushtally.shared.errors import HushtallyError

CONTEXT = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def together(*options: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


class CommandGroup(click.Group):
    """`modules` gives, for each command's name, the module whose `command` it is.

    `elsewhere` gives the program that has a command which people may look for here.
    """

    def __init__(
        self, *, modules: Mapping[str, str], elsewhere: Mapping[str, str] = {}, **settings: Any
    ) -> None:
        super().__init__(context_settings=CONTEXT, **settings)
        self._modules = modules
        self._elsewhere = elsewhere

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self._elsewhere and not ctx.resilient_parsing:
            ctx.fail(f"No such command here. Run: {self._elsewhere[cmd_name]} {cmd_name}")
        if cmd_name not in self._modules:
            return None
        command: click.Command = import_module(self._modules[cmd_name]).command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        logger = logging.getLogger("hushtally")
        logger.addHandler(_PRINTER)
        try:
            return super().invoke(ctx)
        except HushtallyError as error:
            raise click.ClickException(str(error)) from None
        except MemoryError:
            raise click.ClickException("This needs more memory than is free.") from None
        except OSError as error:
            if error.errno == errno.EPIPE:  # Click ends quietly when a pipe's reader has gone.
                raise
            cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            raise click.ClickException(cause) from None
        finally:
            logger.removeHandler(_PRINTER)


class _WarningPrinter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(f"Warning: {record.getMessage()}", err=True)


# One for all groups, or a group within a group would print each warning twice.
_PRINTER = _WarningPrinter(logging.WARNING)
