"""`hushtally` and its list of commands."""

import click

from hushtally.aggregator.commands.group import CommandGroup

_COMMANDS = {
    "check": "hushtally.aggregator.commands.check",
    "export": "hushtally.aggregator.commands.export",
    "tally": "hushtally.aggregator.commands.tally",
    "decode": "hushtally.aggregator.commands.decode",
    "compare": "hushtally.aggregator.commands.compare",
    "serve": "hushtally.aggregator.commands.serve",
    "keygen": "hushtally.aggregator.commands.keygen",
    "shuffle": "hushtally.aggregator.commands.shuffle",
    "run": "hushtally.aggregator.commands.run",
    "prune": "hushtally.aggregator.commands.prune",
    "central": "hushtally.aggregator.central.commands",
}
_ELSEWHERE = dict.fromkeys(("demo", "encode", "plan", "audit", "bench"), "hushtally-sim")


@click.group(cls=CommandGroup, modules=_COMMANDS, elsewhere=_ELSEWHERE)
@click.version_option(package_name="hushtally")
def command() -> None:
    """Turn noisy reports into estimates. Only `central` ever reads raw data.

    \b
    Example:
      hushtally decode reports/ --metrics metrics.toml --metric theme
    """
