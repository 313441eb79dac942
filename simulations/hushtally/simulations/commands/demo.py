"""`hushtally-sim demo`."""

from pathlib import Path

import click

from hushtally.simulations.commands.numbers import CountType
from hushtally.simulations.demo.pipeline import run_demo
from hushtally.simulations.demo.shuffled import run_shuffled_demo

_FEWEST_DEVICES, _MOST_DEVICES = 100, 10**7
_DEVICES, _SHUFFLED = 1_000_000, 2000


@click.command()
@click.option(
    "--devices",
    type=CountType(_FEWEST_DEVICES, _MOST_DEVICES),
    help=f"How many are active at the end.  [default: {_DEVICES}, or {_SHUFFLED} if shuffled]",
)
@click.option(
    "--shuffled", is_flag=True, help="Run devices, a shuffler and a collector on loopback."
)
@click.option(
    "--seed", type=click.IntRange(min=0), default=1, show_default=True, help="Of values and noise."
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="hushtally-demo",
    show_default=True,
    help="Each run adds a folder here, with its results and dashboard.",
)
def command(devices: int | None, shuffled: bool, seed: int, out: Path) -> None:
    """Take a made-up population through the whole pipeline.

    Plans an app's metrics under a yearly budget, prints the truth beside the estimates, and then
    names a dashboard page to open.

    \b
    Examples:
      hushtally-sim demo --devices 200000
      hushtally-sim demo --shuffled
    """
    if shuffled:
        lines = run_shuffled_demo(out, devices or _SHUFFLED, seed)
    else:
        lines = run_demo(out, devices or _DEVICES, seed)
    for line in lines:
        click.echo(line)
