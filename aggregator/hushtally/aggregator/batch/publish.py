"""Writing the output folder from decoded results, unless it holds them already."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import Any

from hushtally.aggregator.analysis.losses import StoreLosses, loss_warnings
from hushtally.aggregator.batch.blocks import BlockCache, NamedTable, blocks_of
from hushtally.aggregator.batch.options import Partition, RunOptions, digest
from hushtally.aggregator.batch.page_history import EXCERPTS, PageHistory
from hushtally.aggregator.batch.source import ResultSource
from hushtally.aggregator.batch.summary import Issue, Summary
from hushtally.aggregator.batch.tables import empty_tables
from hushtally.aggregator.io.locations import Location, whole_file
from hushtally.aggregator.io.output import write_text
from hushtally.aggregator.io.progress import progress_bar
from hushtally.aggregator.model.catalog import current_version
from hushtally.aggregator.output.table_writer import TableWriter

DASHBOARD = "index.html"


def publish(options: RunOptions, source: ResultSource, summary: Summary) -> None:
    problems = [issue.message for issue in summary.problems]
    blocks = list(blocks_of(options, source.keys))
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
    kept, history = BlockCache(options.state), PageHistory()
    with progress_bar("Publishing", len(blocks), "months") as bar:

        def parts() -> Iterator[NamedTable]:
            for block, name in zip(blocks, digests, strict=True):
                for table, rows in kept.tables(block, name, source.tables):
                    if table == EXCERPTS:
                        history.add(rows)
                    else:
                        yield table, rows
                bar.update()

        files = [*_write_tables(options, parts()), DASHBOARD]
    kept.drop_unused()
    _write_page(options, source, history, problems)
    notices = [*_loss_notices(options, source.losses), *(n for b in blocks for n in b.notices)]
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
    keys = [key for key in source.keys if (key.window.metric, key.window.start) in starts]
    results = (r for r in source.pooled(keys) if (r.estimates.metric, r.span, r.period) in newest)
    versions = {key: each for named in options.metrics.values() for key, each in named.items()}
    current = [current_version(named) for named in options.metrics.values()]
    target = options.out / DASHBOARD
    page.write_dashboard(results, target, problems, current, history.earlier(versions))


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
        stored = json.loads(marker.read())
        return {name: stored[name] for name in ("key", "files", "notices")}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {"key": None, "files": [], "notices": []}


def _write_tables(options: RunOptions, parts: Iterable[NamedTable]) -> list[str]:
    """No file takes its name until all are written."""
    tables: dict[str, TableWriter] = {}
    with ExitStack() as stack:
        for name, part in chain(empty_tables(options.by), parts):
            if name not in tables:
                tables[name] = TableWriter(stack.enter_context(tempfile.TemporaryFile()))
            tables[name].add(part)
        files, writes = [], []
        for name, table in tables.items():
            pair = [f"{name}.parquet", f"{name}.csv"]
            streams = [stack.enter_context(whole_file(options.out / each)) for each in pair]
            writes.append(partial(table.write, *streams))
            files += pair
        # Two tables hold nearly all the rows, and Arrow writes them without the interpreter's lock.
        with ThreadPoolExecutor(2) as pool:
            for future in [pool.submit(write) for write in writes]:
                future.result()
    return files
