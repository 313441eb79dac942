"""`hushtally tally`."""

from typing import Any

import click

from hushtally.aggregator.commands import options
from hushtally.aggregator.errors import DamagedFileError
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.io.output import output_location
from hushtally.aggregator.reports.reading import open_parquet
from hushtally.aggregator.tallying.gather import gather
from hushtally.aggregator.tallying.tally_file import write_tallies
from hushtally.shared.errors import InputError


@click.command()
@click.argument("reports", nargs=-1, required=True)
@options.metrics
@options.metric
@click.option("--out", metavar="FILE", required=True, help="The tally to write, as .parquet.")
@options.by
@options.jobs
@options.cluster
@options.skip_damaged
def command(
    reports: tuple[str, ...],
    metrics_files: tuple[str, ...],
    metric_name: str | None,
    out: str,
    by: tuple[str, ...],
    **tallying: Any,
) -> None:
    """Add up reports, or merge tallies, into one small file.

    REPORTS are report files, tally files or folders of either.

    \b
    Example:
      hushtally tally reports/ --metrics metrics.toml --metric homepage --out homepage.parquet
    """
    target = output_location(out, [".parquet"])
    if target.info().is_file and _holds_reports(target):
        raise InputError(f"{target}: holds reports, which the tally would replace.")
    grouping = options.grouping_from(metrics_files, metric_name, by)
    tallies = gather(reports, grouping, progress=True, **tallying)
    write_tallies(tallies, target)
    click.echo(f"Tallied {tallies.reports():,} reports of {metric_name} into {target}.", err=True)


def _holds_reports(location: Location) -> bool:
    try:
        with open_parquet(location) as file:
            return {"cohort", "bits"} <= set(file.schema_arrow.names)
    except DamagedFileError:
        return False
