"""`hushtally run`."""

import re
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import click
from pyarrow import fs

from hushtally.aggregator.analysis.decode import check_alpha
from hushtally.aggregator.batch.job import SUMMARY, run
from hushtally.aggregator.batch.options import Partition, Remedy, RunOptions
from hushtally.aggregator.batch.publish import DASHBOARD
from hushtally.aggregator.batch.state.replaced import KEPT_DAYS
from hushtally.aggregator.batch.summary import Summary
from hushtally.aggregator.batch.versions import DeclaredMetrics
from hushtally.aggregator.commands import job_options, options
from hushtally.aggregator.commands.environment import EnvironmentCommand
from hushtally.aggregator.io.locations import Location, locate
from hushtally.aggregator.io.lock import BusyError
from hushtally.aggregator.io.output import TABLE_SUFFIXES, printable, suffix_of
from hushtally.aggregator.reports.listing import spool_hint
from hushtally.aggregator.result_warnings import WarningCode
from hushtally.aggregator.tallying.gather import open_workers
from hushtally.aggregator.tallying.groups import checked_segments
from hushtally.shared.errors import HushtallyError, InputError
from hushtally.shared.periods import parse_day
from hushtally.shared.upload import MAX_DAYS_LATE

_URGENT_NOTICES = (WarningCode.CANDIDATES_MISMATCH, "suspect")
_SHUFFLER_HINT = (
    "Reports with a crowd wait in the shuffler until there are enough of them, for up to "
    f"{MAX_DAYS_LATE} days after their period."
)


@click.command(cls=EnvironmentCommand)
@options.required_metrics
@job_options.store
@click.option("--out", metavar="DIR", required=True, help="For results and the job's own state.")
@options.since
@options.until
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
    "--add",
    metavar="METRIC/DATE",
    multiple=True,
    help="Count the files that a run reported as ambiguous in this period, since they hold only "
    "new reports. `all` is every period, for a store that other tools only add to. Repeatable.",
)
@click.option(
    "--ignore",
    metavar="METRIC/DATE",
    multiple=True,
    help="Never count those files, since their reports are already counted. Repeatable.",
)
@click.option(
    "--recount",
    metavar="METRIC/DATE",
    multiple=True,
    help="Set this period's tally aside, and count only the files that it has now. Repeatable.",
)
@click.option(
    "--restore",
    metavar="METRIC/DATE[/N]",
    multiple=True,
    help=f"Bring back a tally that --recount replaced in the last {KEPT_DAYS} days. Repeatable.",
)
@click.option(
    "--retention-days",
    type=job_options.DAYS,
    default=1,
    expose_value=False,
    metavar="N",
    help="Has no effect: a deleted file stays counted, whatever its age.",
)
@click.option(
    "--prometheus",
    metavar="FILE",
    help="Also write the newest estimates and the job's health to this .prom file, for "
    "node_exporter's textfile collector. It is written even if the run fails.",
)
@job_options.wait
@options.jobs
@options.cluster
def command(
    jobs: int | None, cluster: str | None, wait: int, prometheus: str | None, **given: Any
) -> None:
    """Tally what is new in a store, and publish every metric.

    Writes index.html, tables as Parquet and CSV, and summary.json. It is safe to repeat, to kill
    and to start twice. Whatever is broken is named in the summary and makes the exit status 1,
    while the rest is still published.

    \b
    Example:
      hushtally run --metrics metrics.toml --store reports/ --out results/ --roll-up week
    """
    target = None if prometheus is None else _prometheus_file(prometheus, given)
    try:
        chosen = _run_options(**given)
        with open_workers(jobs, cluster) as workers:
            summary = run(chosen, workers, wait)
    except BusyError:
        raise  # The run that holds the lock writes the file.
    except Exception:
        with suppress(InputError):  # The first cause is the one to show.
            _write_prometheus(target, given["out"], problems=1)
        raise
    _write_prometheus(target, given["out"], len(summary.problems))
    _report(summary, chosen)


def _prometheus_file(name: str, given: dict[str, Any]) -> Location:
    target = locate(name)
    if target.info().type == fs.FileType.Directory:
        raise InputError(
            f"--prometheus {target}: is a folder. Name a file, such as hushtally.prom."
        )
    is_input = any(locate(each).real_path == target.real_path for each in given["metrics_files"])
    if is_input or suffix_of(target) in (*TABLE_SUFFIXES, ".html"):
        raise InputError(f"--prometheus {target}: name a file of its own, such as hushtally.prom.")
    return target


def _write_prometheus(target: Location | None, out: str, problems: int) -> None:
    if target:
        from hushtally.aggregator.output.prometheus import write_prometheus  # Slow to import.

        try:
            write_prometheus(target, locate(out), problems)
        except OSError as error:
            raise InputError(f"--prometheus {target}: cannot be written: {error}") from None


def _run_options(
    metrics_files: tuple[str, ...],
    store: str,
    out: str,
    since: str | None,
    until: str | None,
    roll_ups: tuple[str, ...],
    by: tuple[str, ...],
    add: tuple[str, ...],
    ignore: tuple[str, ...],
    recount: tuple[str, ...],
    restore: tuple[str, ...],
    **settings: Any,
) -> RunOptions:
    metrics = DeclaredMetrics.load(metrics_files)
    check_alpha(settings["alpha"])
    days = [parse_day(day) for day in (since, until) if day is not None]
    if days != sorted(days):
        raise InputError(f"--since {since} is after --until {until}.")
    remedies: dict[Partition, Remedy] = {}
    for remedy, texts in (
        (Remedy.ADD, set(add) - {"all"}),
        (Remedy.IGNORE, ignore),
        (Remedy.RECOUNT, recount),
    ):
        for partition in (_partition(remedy.value, text) for text in texts):
            if remedies.setdefault(partition, remedy) is not remedy:
                raise InputError(f"Give {partition} only one of --add, --ignore and --recount.")
    return RunOptions(
        metrics=metrics,
        store=locate(store),
        out=locate(out),
        now=datetime.now(UTC),
        since=since,
        until=until,
        roll_ups=tuple(dict.fromkeys(roll_ups)),
        by=checked_segments(by, metrics.values(), "No metric has the"),
        remedies=remedies,
        add_all="all" in add,
        restore=dict(map(_restore_point, restore)),
        **settings,
    )


def _partition(flag: str, text: str) -> Partition:
    metric, slash, day = text.partition("/")
    if not slash:
        raise InputError(f"--{flag} takes METRIC/DATE, such as homepage/2026-01-31.")
    return Partition(metric, parse_day(day).isoformat())


def _restore_point(text: str) -> tuple[Partition, int | None]:
    if numbered := re.fullmatch(r"(.+/.+)/([0-9]{1,18})", text):
        return _partition("restore", numbered[1]), int(numbered[2])
    return _partition("restore", text), None


def _report(summary: Summary, chosen: RunOptions) -> None:
    click.echo(
        f"Read {summary.reports_read:,} reports from {summary.files_read:,} file(s), and decoded "
        f"{summary.results_decoded:,} result(s). See {chosen.out / DASHBOARD}",
        err=True,
    )
    if not summary.files_read and (hint := spool_hint([chosen.store])):
        click.echo(hint, err=True)
    metrics = (metric for versions in chosen.metrics.values() for metric in versions.values())
    if not summary.files_read and any(metric.crowd for metric in metrics):
        click.echo(_SHUFFLER_HINT, err=True)
    # These make the estimates unreliable, so they are printed too, once for each metric.
    urgent = (each for each in summary.notices if each.kind in _URGENT_NOTICES)
    for notice in {(each.metric, each.kind): each for each in urgent}.values():
        click.echo(f"Warning: {printable(notice.message)}", err=True)
    if summary.notices:
        kinds = Counter(notice.kind for notice in summary.notices)
        listed = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
        click.echo(f"Notices in {chosen.out / SUMMARY}: {listed}.", err=True)
    if summary.problems:
        count = len(summary.problems)
        raise HushtallyError(f"{count:,} problem(s), named above and in {chosen.out / SUMMARY}.")
