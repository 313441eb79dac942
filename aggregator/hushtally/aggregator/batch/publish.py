"""Writing the output folder from decoded results, unless it holds them already."""

import json
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import Any

from hushtally.aggregator.analysis.comparison import significant_changes
from hushtally.aggregator.analysis.losses import StoreLosses, loss_warnings
from hushtally.aggregator.batch.blocks import Block, BlockCache, NamedTable, blocks_of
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
    source = _Source(options, cache)
    blocks = list(blocks_of(options, keys))
    digests = list(map(source.digest, blocks))
    key = digest(digests, source.described, source.losses.by_version, options.by, problems)
    marker = options.state / "published.json"
    last = _read_marker(marker)
    present = {info.base_name for info in options.out.children()}
    if last["key"] == key and present.issuperset(last["files"]):
        for fields in last["notices"]:
            summary.notice(Issue(*fields), quiet=True)
        return

    # From here until the end, the folder may hold files of two runs.
    write_text(json.dumps(last | {"key": None}), marker)
    kept = BlockCache(options.state)
    with progress_bar("Publishing", len(blocks), "months") as bar:

        def parts() -> Iterator[NamedTable]:
            for block, name in zip(blocks, digests, strict=True):
                yield from kept.tables(block, name, source.tables)
                bar.update()

        files = [*_write_tables(options, parts()), DASHBOARD]
    kept.drop_unused()
    _write_page(options, source, blocks, problems)
    notices = [*_loss_notices(options, source.losses), *(n for b in blocks for n in b.notices)]
    for name in present.intersection(last["files"]).difference(files):
        (options.out / name).remove()
    write_text(json.dumps({"key": key, "files": files, "notices": notices}), marker)
    for issue in notices:
        summary.notice(issue, quiet=True)
    summary.published = True


class _Source:
    """Results and their rows, from decoded windows."""

    def __init__(self, options: RunOptions, cache: Cache) -> None:
        self._options, self._cache = options, cache
        metrics = [metric for versions in options.metrics.values() for metric in versions.values()]
        self.losses = StoreLosses([options.store], metrics)
        # Tables and the dashboard also show keys that leave the fingerprint alone.
        self.described = {name: repr(versions) for name, versions in options.metrics.items()}
        self._columns = [str(table.schema) for _, table in empty_tables(options.by)]

    def digest(self, block: Block) -> str:
        """Of all that the block's rows depend on."""
        options, first, last = self._options, block.keys[0].window, block.keys[-1].window
        versions = options.metrics[first.metric]
        provisional = [
            key.window.is_provisional(metric, options.now.date())
            for key in block.keys
            for metric in versions.values()
        ]
        end = max(period_end(last.span(m), parse_day(last.start)) for m in versions.values())
        lost = [
            (fingerprint, period, count)
            for fingerprint in versions
            for period, count in self.losses.by_version.get(fingerprint, {}).items()
            if first.start <= period < str(end) and options.covers(Partition(first.metric, period))
        ]
        described = self.described[first.metric]
        return digest(block.before, block.keys, provisional, lost, described, self._columns)

    def tables(self, block: Block) -> Iterator[NamedTable]:
        notices: list[Issue] = []
        start = block.keys[0].window.start
        for result in self.results([*block.before, *block.keys], notices):
            if result.period >= start:
                block.results.append((result.period, result.estimates.fingerprint))
                yield from tables_of(result, self._options.by)
        block.notices = [each for each in notices if (each.period or start) >= start]

    def results(self, keys: Sequence[CacheKey], notices: list[Issue]) -> Iterator[Result]:
        options = self._options
        for result in _results(options, keys, self._cache, notices):
            yield self.losses.added_to(result, options.since, options.until)


def _write_page(
    options: RunOptions, source: _Source, blocks: Sequence[Block], problems: Sequence[str]
) -> None:
    """From the newest windows of each version, since the page has room for no others."""
    from hushtally.aggregator.output.dashboard import history, page  # Slow to import.

    seen: Counter[tuple[str, str]] = Counter()
    left_out: Counter[str] = Counter()
    shown = []
    for block in reversed(blocks):
        by_period: dict[str, list[str]] = {}
        for period, fingerprint in block.results:
            by_period.setdefault(period, []).append(fingerprint)
        for key in reversed(block.keys):
            fingerprints = by_period.get(key.window.start, [])
            series = {(fingerprint, key.window.roll_up) for fingerprint in fingerprints}
            # With one more, for the oldest that is shown to be compared with.
            if any(seen[each] <= history.MOST_PERIODS for each in series):
                shown.append(key)
            else:
                left_out.update(fingerprints)
            seen.update(series)
    current = [current_version(versions) for versions in options.metrics.values()]
    results = source.results(shown[::-1], [])
    page.write_dashboard(results, options.out / DASHBOARD, problems, current, left_out)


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


def _next_period(result: Result) -> str:
    return period_end(result.span, parse_day(result.period)).isoformat()


def _is_due(result: Result, key: CacheKey) -> bool:
    window = key.window
    return result.estimates.metric == window.metric and _next_period(result) >= window.start


def _write_tables(options: RunOptions, parts: Iterable[NamedTable]) -> list[str]:
    """No file takes its name until all are written."""
    tables: dict[str, TableWriter] = {}
    with ExitStack() as stack:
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
