"""`hushtally run`."""

from collections import Counter
from datetime import UTC, datetime
from typing import Any

import click

from hushtally.aggregator.analysis.decode import check_alpha
from hushtally.aggregator.batch.job import SUMMARY, run
from hushtally.aggregator.batch.options import Partition, RunOptions
from hushtally.aggregator.batch.publish import DASHBOARD
from hushtally.aggregator.batch.summary import Summary
from hushtally.aggregator.commands import options
from hushtally.aggregator.io.locations import locate
from hushtally.aggregator.model.catalog import MetricCatalog
from hushtally.aggregator.reports.listing import spool_hint
from hushtally.aggregator.tallying.gather import open_workers
from hushtally.shared.errors import HushtallyError, InputError
from hushtally.shared.periods import parse_day

_MAX_RETENTION_DAYS = 10_000


@click.command()
@options.metrics
@click.option("--store", metavar="DIR", required=True, help="The reports: a folder, or s3://...")
@click.option("--out", metavar="DIR", required=True, help="For results and the job's own state.")
@click.option("--since", metavar="DATE", help="Leave out periods that start before this day.")
@click.option("--until", metavar="DATE", help="Leave out periods that start after this day.")
@click.option(
    "--roll-up",
    "roll_ups",
    type=click.Choice(["week", "month"]),
    multiple=True,
    help="Also decode days taken together. Repeatable.",
)
@options.by
@options.min_group
@options.alpha
@click.option(
    "--retention-days",
    type=click.IntRange(0, _MAX_RETENTION_DAYS),
    default=1,
    show_default=True,
    metavar="N",
    help="A deleted file that was at least this old stays counted.",
)
@click.option(
    "--recount",
    metavar="METRIC/DATE",
    multiple=True,
    help="Forget this period's tally, and count only the files that it has now. Repeatable.",
)
@click.option(
    "--wait",
    type=click.IntRange(min=0),
    default=3600,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for another run on the same --out.",
)
@options.jobs
@options.cluster
def command(jobs: int | None, cluster: str | None, wait: int, **given: Any) -> None:
    """Tally what is new in a store, and publish every metric.

    Writes index.html, tables as Parquet and CSV, and summary.json. It is safe to repeat, to kill
    and to start twice. Whatever is broken is named in the summary and makes the exit status 1,
    while the rest is still published.

    \b
    Example:
      hushtally run --metrics metrics.toml --store reports/ --out results/ --roll-up week
    """
    plan = _plan(**given)
    with open_workers(jobs, cluster) as workers:
        summary = run(plan, workers, wait)
    _report(summary, plan)


def _plan(
    metrics_files: tuple[str, ...],
    store: str,
    out: str,
    since: str | None,
    until: str | None,
    roll_ups: tuple[str, ...],
    by: tuple[str, ...],
    recount: tuple[str, ...],
    **settings: Any,
) -> RunOptions:
    if not metrics_files:
        raise click.UsageError("Name the metrics with --metrics FILE.")
    check_alpha(settings["alpha"])
    days = [parse_day(day) for day in (since, until) if day is not None]
    if days != sorted(days):
        raise InputError(f"--since {since} is after --until {until}.")
    metrics = MetricCatalog.load(metrics_files)
    return RunOptions(
        metrics=metrics,
        store=locate(store),
        out=locate(out),
        now=datetime.now(UTC),
        since=since,
        until=until,
        roll_ups=tuple(dict.fromkeys(roll_ups)),
        by=options.checked_segments(by, metrics.values(), "No metric has the"),
        recount=frozenset(map(_partition, recount)),
        **settings,
    )


def _partition(text: str) -> Partition:
    metric, slash, day = text.partition("/")
    if not slash:
        raise InputError("--recount takes METRIC/DATE, such as homepage/2026-01-31.")
    return Partition(metric, parse_day(day).isoformat())


def _report(summary: Summary, plan: RunOptions) -> None:
    click.echo(
        f"Read {summary.reports_read:,} reports from {summary.files_read:,} file(s), and decoded "
        f"{summary.results_decoded:,} result(s). See {plan.out / DASHBOARD}",
        err=True,
    )
    if not summary.files_read and (hint := spool_hint([plan.store])):
        click.echo(hint, err=True)
    if summary.notices:
        kinds = Counter(remark.kind for remark in summary.notices)
        listed = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
        click.echo(f"Notices in {plan.out / SUMMARY}: {listed}.", err=True)
    if summary.problems:
        count = len(summary.problems)
        raise HushtallyError(f"{count:,} problem(s), named above and in {plan.out / SUMMARY}.")
