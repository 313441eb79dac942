"""`hushtally prune`."""

from datetime import UTC, datetime
from typing import Any

import click

from hushtally.aggregator.batch.prune import PruneOptions, prune
from hushtally.aggregator.batch.versions import DeclaredMetrics
from hushtally.aggregator.commands import job_options, options
from hushtally.aggregator.commands.environment import EnvironmentCommand
from hushtally.aggregator.io.locations import locate
from hushtally.shared.errors import HushtallyError


@click.command(cls=EnvironmentCommand)
@options.required_metrics
@job_options.store
@click.option("--out", metavar="DIR", required=True, help="The --out of `hushtally run`.")
@click.option(
    "--keep-days",
    type=job_options.DAYS,
    required=True,
    metavar="N",
    help="Delete a period's counted reports N days after it ends. 0 deletes all that are counted.",
)
@click.option("--compact", is_flag=True, help="Merge the small files of the periods that stay.")
@click.option("--dry-run", is_flag=True, help="Say what would be done, and change nothing.")
@job_options.wait
def command(metrics_files: tuple[str, ...], store: str, out: str, wait: int, **given: Any) -> None:
    """Delete old reports, and merge small files.

    Touches only files that `hushtally run` has counted, whose tallies stay. It is safe to repeat,
    to kill, and to run beside the collector and the job.

    \b
    Example:
      hushtally prune --metrics metrics.toml --store reports/ --out results/ --keep-days 45
    """
    chosen = PruneOptions(
        metrics=DeclaredMetrics.load(metrics_files),
        store=locate(store),
        out=locate(out),
        now=datetime.now(UTC),
        **given,
    )
    done = prune(chosen, wait, click.echo)
    deleted, merged = ("Would delete", "merge") if chosen.dry_run else ("Deleted", "merged")
    message = f"{deleted} {done.files_deleted:,} file(s) ({done.bytes_deleted / 1e6:,.1f} MB)"
    if chosen.compact:
        message += f", and {merged} {done.files_merged:,} into {done.files_written:,}"
    click.echo(f"{message}.", err=True)
    if done.problems:
        raise HushtallyError(f"{len(done.problems):,} problem(s), named above.")
