"""`hushtally-sim demo`."""

from pathlib import Path

import click

from hushtally.simulations.commands.options import CountType
from hushtally.simulations.demo.pipeline import run_demo

_FEWEST_DEVICES, _MOST_DEVICES = 100, 10**7


@click.command()
@click.option(
    "--devices",
    type=CountType(_FEWEST_DEVICES, _MOST_DEVICES),
    default=1_000_000,
    show_default=True,
    help="How many report on the last day.",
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
def command(devices: int, seed: int, out: Path) -> None:
    """Take a made-up population through the whole pipeline.

    Prints the truth beside the estimates, and then names a dashboard page to open.

    \b
    Example:
      hushtally-sim demo --devices 200000
    """
    for line in run_demo(out, devices, seed):
        click.echo(line)
