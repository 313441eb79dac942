"""The published rows of each month of a series, kept so that a run makes only those that changed.

They can be deleted at any time. A file's first row has the notices as JSON. Each other row has a
table as an Arrow stream, which is read faster than Parquet's own columns.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby

import pyarrow as pa
import pyarrow.parquet as pq

from hushtally.aggregator.analysis.timeline import LOOK_BACK
from hushtally.aggregator.batch.cache import CacheKey
from hushtally.aggregator.batch.options import RunOptions
from hushtally.aggregator.batch.summary import Issue
from hushtally.aggregator.errors import DamagedFileError
from hushtally.aggregator.io.locations import Location, whole_file
from hushtally.aggregator.reports.reading import open_parquet
from hushtally.shared.periods import parse_day, period_end

# A larger block is not held in memory, and gains little: writing its rows is most of the work.
_MAX_ROWS = 500_000
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="zstd")

NamedTable = tuple[str, pa.Table]


@dataclass
class Block:
    keys: Sequence[CacheKey]
    before: Sequence[CacheKey]
    """The earlier windows that these are compared with."""
    notices: list[Issue] = field(default_factory=list)
    """These fill up with its tables."""


def blocks_of(options: RunOptions, keys: Iterable[CacheKey]) -> Iterator[Block]:
    for (name, _), series in groupby(keys, lambda key: (key.window.metric, key.window.roll_up)):
        metrics = options.metrics[name].values()
        earlier: list[CacheKey] = []
        for _, group in groupby(series, lambda key: key.window.start[:7]):
            month = list(group)
            start = parse_day(month[0].window.start) - LOOK_BACK
            before = [
                key
                for key in earlier
                if any(
                    period_end(key.window.span(metric), parse_day(key.window.start)) >= start
                    for metric in metrics
                )
            ]
            yield Block(month, before)
            earlier = month


class BlockCache:
    def __init__(self, state: Location) -> None:
        self._root = state / "results" / "_rows"
        self._unused = {file.path for file in self._root.files()}

    def tables(
        self, block: Block, digest: str, make: Callable[[Block], Iterable[NamedTable]]
    ) -> Iterable[NamedTable]:
        """`digest` covers all that `make` depends on."""
        location = self._root / f"{digest}.tables"
        if location.path in self._unused:
            self._unused.remove(location.path)
            with suppress(DamagedFileError):
                return _read(location, block)
        return _kept(make(block), location, block)

    def drop_unused(self) -> None:
        for path in self._unused:
            Location(self._root.filesystem, path).remove()


def _read(location: Location, block: Block) -> list[NamedTable]:
    with open_parquet(location) as file:
        rows = file.read(use_threads=False)
    names, (notices, *streams) = rows["name"].to_pylist(), rows["data"]
    block.notices = [Issue(*fields) for fields in json.loads(notices.as_py())]
    tables = (pa.ipc.open_stream(each.as_buffer()).read_all() for each in streams)
    return list(zip(names[1:], tables, strict=True))


def _stream(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=_COMPRESSED) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def _kept(parts: Iterable[NamedTable], location: Location, block: Block) -> Iterator[NamedTable]:
    by_name: dict[str, list[pa.Table]] = {}
    rows = 0
    for name, part in parts:
        by_name.setdefault(name, []).append(part)
        rows += len(part)
        if rows > _MAX_ROWS:
            yield from _joined(by_name)
            by_name = {}
    tables = _joined(by_name)
    if rows <= _MAX_ROWS:
        data = [json.dumps(block.notices).encode(), *(_stream(table) for _, table in tables)]
        whole = pa.table({"name": ["", *(name for name, _ in tables)], "data": data})
        with whole_file(location) as stream:
            pq.write_table(whole, stream, write_statistics=False, write_page_checksum=True)
    yield from tables


def _joined(by_name: dict[str, list[pa.Table]]) -> list[NamedTable]:
    return [
        (name, pa.concat_tables(parts, promote_options="permissive").combine_chunks())
        for name, parts in by_name.items()
    ]
