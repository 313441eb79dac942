"""Options that `run` and `prune` share."""

from collections.abc import Sequence

import click

from hushtally.aggregator.batch.versions import DeclaredMetrics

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


def declared_metrics(metrics_files: Sequence[str]) -> DeclaredMetrics:
    if not metrics_files:
        raise click.UsageError("Name the metrics with --metrics FILE.")
    return DeclaredMetrics.load(metrics_files)
