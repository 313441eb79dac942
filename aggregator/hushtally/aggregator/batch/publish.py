"""Writing the output folder from decoded results, unless it holds them already."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import Any

from hushtally.aggregator.analysis.comparison import significant_changes
from hushtally.aggregator.analysis.losses import StoreLosses, loss_warnings
from hushtally.aggregator.batch.cache import Cache, CacheKey
from hushtally.aggregator.batch.options import Partition, RunOptions, digest
from hushtally.aggregator.batch.summary import Issue, Summary
from hushtally.aggregator.batch.tables import empty_tables, tables_of
from hushtally.aggregator.io.locations import Location, whole_file
from hushtally.aggregator.io.output import write_text
from hushtally.aggregator.io.progress import progress_bar
from hushtally.aggregator.model.catalog import current_version
from hushtally.aggregator.model.result import Result
from hushtally.aggregator.output.table_writer import TableWriter
from hushtally.shared.periods import parse_day, period_end

DASHBOARD = "index.html"


def publish(options: RunOptions, keys: Sequence[CacheKey], cache: Cache, summary: Summary) -> None:
    problems = [issue.message for issue in summary.problems]
    losses = StoreLosses(
        [options.store], (m for each in options.metrics.values() for m in each.values())
    )
    key = digest(_publication_key(options, keys, problems), losses.by_version)
    marker = options.state / "published.json"
    last = _read_marker(marker)
    present = {info.base_name for info in options.out.children()}
    if last["key"] == key and present.issuperset(last["files"]):
        for fields in last["notices"]:
            summary.notice(Issue(*fields), quiet=True)
        return

    # From here until the end, the folder may hold files of two runs.
    write_text(json.dumps(last | {"key": None}), marker)
    notices = list(_loss_notices(options, losses))

    def results(notices: list[Issue]) -> Iterator[Result]:
        found = _results(options, keys, cache, notices)
        return (losses.added_to(result, options.since, options.until) for result in found)

    files = [*_write_tables(options, results(notices)), DASHBOARD]
    from hushtally.aggregator.output.dashboard.page import write_dashboard  # Slow to import.

    current = [current_version(versions) for versions in options.metrics.values()]
    write_dashboard(results([]), options.out / DASHBOARD, problems, current)
    for name in present.intersection(last["files"]).difference(files):
        (options.out / name).remove()
    write_text(json.dumps({"key": key, "files": files, "notices": notices}), marker)
    for issue in notices:
        summary.notice(issue, quiet=True)
    summary.published = True


def _publication_key(options: RunOptions, keys: Sequence[CacheKey], problems: Sequence[str]) -> str:
    provisional = [
        key.window.is_provisional(metric, options.now.date())
        for key in keys
        for metric in options.metrics[key.window.metric].values()
    ]
    # The dashboard also shows keys that leave the fingerprint alone.
    described = [
        repr(metric) for versions in options.metrics.values() for metric in versions.values()
    ]
    return digest(keys, provisional, described, options.by, problems)


def _loss_notices(options: RunOptions, losses: StoreLosses) -> Iterator[Issue]:
    """These also cover a period that has no result, since all of it was dropped."""
    for name, versions in options.metrics.items():
        for fingerprint, metric in versions.items():
            for period, lost in losses.by_version.get(fingerprint, {}).items():
                if options.covers(Partition(name, period)):
                    for code, message in loss_warnings(lost, metric.crowd or 0):
                        yield Issue(str(code), f"{name}/{period}: {message}", name, period)


def _read_marker(marker: Location) -> dict[str, Any]:
    try:
        with marker.filesystem.open_input_file(marker.path) as file:
            stored = json.loads(file.read())
        return {name: stored[name] for name in ("key", "files", "notices")}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {"key": None, "files": [], "notices": []}


def _results(
    options: RunOptions, keys: Sequence[CacheKey], cache: Cache, notices: list[Issue]
) -> Iterator[Result]:
    """Only two windows are in memory at a time."""
    previous: dict[object, Result] = {}
    with progress_bar("Publishing", len(keys), "results") as bar:
        for key in keys:
            window, decoded = key.window, cache.get(key)
            notices += decoded.notices
            # A version with longer periods is not in every window of its series.
            previous = {name: each for name, each in previous.items() if _is_due(each, key)}
            for result in decoded.groups:
                estimates, fit = result.estimates, result.estimates.fit
                metric = options.metrics[window.metric][estimates.fingerprint]
                series = (metric.fingerprint, window.roll_up, *result.segments.items())
                before = previous.get(series)
                changes = []
                if before and _next_period(before) == window.start:
                    changes = significant_changes(before.estimates.fit, fit, options.alpha)
                previous[series] = replace(
                    result,
                    metric=metric,
                    span=window.span(metric),
                    period=window.start,
                    provisional=window.is_provisional(metric, options.now.date()),
                    changes=changes,
                )
                yield previous[series]
            bar.update()


def _next_period(result: Result) -> str:
    return period_end(result.span, parse_day(result.period)).isoformat()


def _is_due(result: Result, key: CacheKey) -> bool:
    window = key.window
    return result.estimates.metric == window.metric and _next_period(result) >= window.start


def _write_tables(options: RunOptions, results: Iterable[Result]) -> list[str]:
    """No file takes its name until all are written."""
    tables: dict[str, TableWriter] = {}
    with ExitStack() as stack:
        parts = (part for result in results for part in tables_of(result, options.by))
        for name, part in chain(empty_tables(options.by), parts):
            if name not in tables:
                tables[name] = TableWriter(stack.enter_context(tempfile.TemporaryFile()))
            tables[name].add(part)
        files = []
        for name, table in tables.items():
            pair = [f"{name}.parquet", f"{name}.csv"]
            table.write(*(stack.enter_context(whole_file(options.out / each)) for each in pair))
            files += pair
    return files
