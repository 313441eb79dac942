"""Writing the output folder from decoded results, unless it holds them already."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from hushtally.aggregator.analysis.losses import StoreLosses, loss_warnings
from hushtally.aggregator.batch.blocks import BlockCache, blocks_of
from hushtally.aggregator.batch.dependencies import Dependencies
from hushtally.aggregator.batch.options import Partition, RunOptions, digest
from hushtally.aggregator.batch.page_history import PageHistory
from hushtally.aggregator.batch.source import ResultSource
from hushtally.aggregator.batch.summary import Issue, Summary
from hushtally.aggregator.batch.table_files import TableFiles
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.io.output import write_text
from hushtally.aggregator.io.progress import progress_bar
from hushtally.aggregator.model.catalog import current_version

DASHBOARD = "index.html"


def publish(options: RunOptions, source: ResultSource, summary: Summary) -> None:
    problems = [issue.message for issue in summary.problems]
    dependencies = Dependencies(options, source)
    blocks = blocks_of(options, chain.from_iterable(source.series.values()))
    digests = [dependencies.of_block(block.keys) for block in blocks]
    key = digest(digests, dependencies.settings, source.losses.by_version, options.by, problems)
    marker = options.state / "published.json"
    last = _read_marker(marker)
    present = {info.base_name for info in options.out.children()}
    if last["key"] == key and present.issuperset(last["files"]):
        for fields in last["notices"]:
            summary.notice(Issue(*fields), quiet=True)
        return

    # From here until the end, the folder may hold files of two runs.
    write_text(json.dumps(last | {"key": None}), marker)
    kept, history = BlockCache(options.state, dependencies), PageHistory()
    notices = list(_loss_notices(options, source.losses))
    with tempfile.TemporaryFile() as spool:
        tables = TableFiles(options, kept, spool)
        with progress_bar("Comparing", sum(len(block.keys) for block in blocks), "results") as bar:
            for block, block_digest in zip(blocks, digests, strict=True):
                for rows in kept.rows(block, block_digest, source.rows):
                    tables.add(block, rows)
                    for window in rows.windows:
                        history.add(window.excerpts)
                        notices += window.notices
                    bar.update(len(rows.windows))
        files = [*tables.write(), DASHBOARD]
    kept.drop_unused()
    _write_page(options, source, history, problems)
    for name in present.intersection(last["files"]).difference(files):
        (options.out / name).remove()
    write_text(json.dumps({"key": key, "files": files, "notices": notices}), marker)
    for issue in notices:
        summary.notice(issue, quiet=True)
    summary.published = True


def _write_page(
    options: RunOptions, source: ResultSource, history: PageHistory, problems: Sequence[str]
) -> None:
    from hushtally.aggregator.output.dashboard import page  # Slow to import.

    newest = history.newest()
    starts = {(metric, period) for metric, _, period in newest}
    every = chain.from_iterable(source.series.values())
    keys = [key for key in every if (key.window.metric, key.window.start) in starts]
    results = (r for r in source.pooled(keys) if (r.estimates.metric, r.span, r.period) in newest)
    versions = {key: each for named in options.metrics.values() for key, each in named.items()}
    current = [current_version(named) for named in options.metrics.values()]
    target = options.out / DASHBOARD
    page.write_dashboard(results, target, problems, current, history.earlier(versions))


def _loss_notices(options: RunOptions, losses: StoreLosses) -> Iterator[Issue]:
    """Of lost reports, also for a period that has no result because all were dropped."""
    for name, versions in options.metrics.items():
        for fingerprint, metric in versions.items():
            for period, lost in losses.by_version.get(fingerprint, {}).items():
                if options.covers(Partition(name, period)):
                    for code, message in loss_warnings(lost, metric.crowd or 0):
                        yield Issue(str(code), f"{name}/{period}: {message}", name, period)


def _read_marker(marker: Location) -> dict[str, Any]:
    try:
        stored = json.loads(marker.read())
        return {name: stored[name] for name in ("key", "files", "notices")}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {"key": None, "files": [], "notices": []}
