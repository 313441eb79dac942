"""`hushtally-sim` and its list of commands."""

import os

import click

from hushtally.aggregator.commands.group import CommandGroup

_COMMANDS = {
    "demo": "hushtally.simulations.commands.demo",
    "encode": "hushtally.simulations.commands.encode",
    "plan": "hushtally.simulations.commands.plan",
    "run": "hushtally.simulations.commands.run",
    "audit": "hushtally.simulations.commands.audit",
    "bench": "hushtally.simulations.commands.bench",
}


@click.group(cls=CommandGroup, modules=_COMMANDS)
@click.version_option(package_name="hushtally")
def command() -> None:
    """Try Hushtally on true values that you made up or may use.

    \b
    Example:
      hushtally-sim demo
    """
    # The demo and benchmarks run `hushtally`, whose flags can come from these variables. On a
    # server, they name the real spool, keys and output files.
    for name in [name for name in os.environ if name.startswith("HUSHTALLY_")]:
        del os.environ[name]
