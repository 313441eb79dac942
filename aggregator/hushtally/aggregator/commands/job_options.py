"""Options that `run` and `prune` share."""

import click

DAYS = click.IntRange(0, 10_000)

store = click.option(
    "--store", metavar="DIR", required=True, help="The reports: a folder, or s3://..."
)
wait = click.option(
    "--wait",
    type=click.IntRange(min=0),
    default=3600,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for another run or prune on the same --out.",
)
