"""`hushtally decode`."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import click

from hushtally.aggregator.analysis import google_files
from hushtally.aggregator.analysis.decode import check_alpha, distinct
from hushtally.aggregator.analysis.google import decode_google
from hushtally.aggregator.analysis.losses import StoreLosses
from hushtally.aggregator.analysis.pooling import pooled_result
from hushtally.aggregator.analysis.results import Decoder
from hushtally.aggregator.analysis.tracing import traced
from hushtally.aggregator.commands import options
from hushtally.aggregator.io.candidates import read_candidates
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.io.output import (
    TABLE_SUFFIXES,
    output_location,
    printable,
    refuse_to_replace,
    suffix_of,
)
from hushtally.aggregator.mechanisms import DEFAULT_METHOD, METHODS, DecodeOptions
from hushtally.aggregator.model.catalog import current_version
from hushtally.aggregator.model.result import Result
from hushtally.aggregator.output.presentation import (
    terminal_report,
    terminal_summary,
    write_results,
)
from hushtally.aggregator.tallying.gather import gather
from hushtally.aggregator.tallying.groups import small_groups_note
from hushtally.shared.errors import InputError

_PAGE_SUFFIX = ".html"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Arguments:
    reports: tuple[str, ...]
    metrics_files: tuple[str, ...]
    metric_name: str | None
    candidates: str | None
    column: str | None
    by: tuple[str, ...]
    min_group: int
    alpha: float
    method: str
    jobs: int | None
    cluster: str | None
    skip_damaged: bool
    rappor_params: str | None
    rappor_counts: str | None
    rappor_reports: str | None
    rappor_map: str | None


@click.command()
@click.argument("reports", nargs=-1)
@options.metrics
@options.metric
@options.candidates
@options.column
@click.option("--out", metavar="FILE", help="Save as .csv, .json, .parquet or .html.")
@options.by
@options.min_group
@options.alpha
@click.option(
    "--method",
    type=click.Choice(METHODS),
    default=DEFAULT_METHOD,
    show_default=True,
    help="nnls is plain non-negative least squares, for comparison.",
)
@options.jobs
@options.cluster
@options.skip_damaged
@click.option("--rappor-params", metavar="FILE", help="Google's params.csv.")
@click.option("--rappor-counts", metavar="FILE", help="Google's counts.csv.")
@click.option("--rappor-reports", metavar="FILE", help="Google's reports CSV, in place of counts.")
@click.option("--rappor-map", metavar="FILE", help="Google's map.csv, in place of candidates.")
def command(out: str | None, **given: Any) -> None:
    """Estimate what devices hold, with confidence intervals.

    REPORTS are report files, tally files or folders of either.

    \b
    Examples:
      hushtally decode reports/ --metrics metrics.toml --metric homepage --candidates hosts.txt
      hushtally decode --rappor-params params.csv --rappor-counts counts.csv --rappor-map map.csv
    """
    arguments = _Arguments(**given)
    check_alpha(arguments.alpha)
    target = output_location(out, (*TABLE_SUFFIXES, _PAGE_SUFFIX)) if out else None
    rappor_files = [value for name, value in given.items() if name.startswith("rappor_")]
    refuse_to_replace(target, [*arguments.reports, arguments.candidates, *rappor_files])
    if any(rappor_files):
        results = [_decode_google(arguments)]
    else:
        results = list(_decode_reports(arguments, target))
    for warning in dict.fromkeys(w for result in results for w in result.estimates.warnings):
        log.warning("%s", warning)
    if target:
        _save(results, target, arguments.alpha)
        click.echo(terminal_summary(results), err=True)
    else:
        click.echo(terminal_report(results, options.terminal_rows()))


def _save(results: Sequence[Result], target: Location, alpha: float) -> None:
    if suffix_of(target) == _PAGE_SUFFIX:
        from hushtally.aggregator.output.dashboard.page import write_dashboard  # Slow to import.

        write_dashboard(_pooled(results, alpha), target)
    else:
        write_results(results, target)


def _pooled(results: Sequence[Result], alpha: float) -> list[Result]:
    """One for each group, over all its versions."""
    groups: dict[tuple[str, ...], list[Result]] = {}
    for result in results:
        groups.setdefault(tuple(result.segments.values()), []).append(result)
    return [pooled_result(each, alpha) if each[0].metric else each[0] for each in groups.values()]


def _decode_reports(arguments: _Arguments, target: Location | None) -> Iterator[Result]:
    if not arguments.reports:
        raise click.UsageError("Name reports or tallies to decode, or Google's --rappor-* files.")
    grouping = options.grouping_from(arguments.metrics_files, arguments.metric_name, arguments.by)
    refuse_to_replace(target, [metric.candidates for metric in grouping.versions.values()])
    decoder = Decoder(
        grouping.versions,
        arguments.candidates,
        arguments.column,
        alpha=arguments.alpha,
        method=arguments.method,
        min_group=arguments.min_group,
        progress=True,
    )
    decoder.candidates_of(current_version(grouping.versions))  # A bad list fails before tallying.
    tallies = gather(
        arguments.reports,
        grouping,
        jobs=arguments.jobs,
        cluster=arguments.cluster,
        progress=True,
        skip_damaged=arguments.skip_damaged,
    )
    least = arguments.min_group if arguments.by else 1
    if all(tallies.reports(group) < least for group in tallies):
        raise InputError(f"No group has {least:,} reports. Lower --min-group, or drop --by.")
    if note := small_groups_note(tallies, tallies, least):
        log.warning("Left out %s.", printable(note))
    losses = StoreLosses(arguments.reports, grouping.versions.values())
    results = map(losses.added_to, decoder.results(tallies))
    return (traced(result, arguments.reports, grouping.versions) for result in results)


def _decode_google(arguments: _Arguments) -> Result:
    if arguments.reports or arguments.metrics_files or arguments.metric_name or arguments.by:
        raise click.UsageError("--rappor-* files take no REPORTS, --metrics, --metric or --by.")
    counts_file = arguments.rappor_counts or arguments.rappor_reports
    both = arguments.rappor_counts and arguments.rappor_reports
    if not arguments.rappor_params or not counts_file or both:
        raise click.UsageError("Give --rappor-params, and --rappor-counts or --rappor-reports.")
    if arguments.column is not None and not arguments.candidates:
        raise click.UsageError("--column chooses a column of --candidates.")
    params = google_files.read_params(arguments.rappor_params)
    values: list[str] = []
    filters = None
    if params.bits == 1:
        pass  # A boolean has no candidates.
    elif arguments.rappor_map and not arguments.candidates:
        values, filters = google_files.read_map(arguments.rappor_map, params)
    elif arguments.candidates and not arguments.rappor_map:
        values, warnings = distinct(read_candidates(arguments.candidates, arguments.column))
        for warning in warnings:
            log.warning("%s", warning.message)
    else:
        raise click.UsageError("Give either --candidates or --rappor-map.")
    read = google_files.read_counts if arguments.rappor_counts else google_files.read_reports
    settings = DecodeOptions(tuple(values), arguments.alpha, arguments.method, progress=True)
    return Result(decode_google(params, read(counts_file, params), settings, filters))
