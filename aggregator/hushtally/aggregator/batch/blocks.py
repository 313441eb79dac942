"""The published rows of each series, kept so that a run makes only those that changed.

A block is a month of days, or a year of longer windows. It has two files, which can be deleted at
any time: its tables, and the same rows as CSV, which takes longer to format than all else.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa

from hushtally.aggregator.batch.cache import CACHE_FOLDER, CacheKey
from hushtally.aggregator.batch.dependencies import Dependencies
from hushtally.aggregator.batch.options import RunOptions
from hushtally.aggregator.batch.records import read_record, write_record
from hushtally.aggregator.batch.source import WindowRows
from hushtally.aggregator.batch.summary import Issue
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.output.dashboard.excerpts import Excerpt

# A larger block is not held in memory, and gains little: writing its rows is most of the work.
_MAX_ROWS = 500_000
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_ONE_THREAD = pa.ipc.IpcReadOptions(use_threads=False)


class Block(NamedTuple):
    name: str
    keys: Sequence[CacheKey]


class PackedTable(NamedTuple):
    """The rows of consecutive windows that have the same columns."""

    name: str
    schema: bytes
    stream: bytes

    def unpacked(self) -> pa.Table:
        return pa.ipc.open_stream(self.stream, options=_ONE_THREAD).read_all()


class _PackedWindow(NamedTuple):
    digest: str
    slices: list[tuple[int, int, int]]
    """A table's index in the block, and the offset and number of this window's rows in it."""
    excerpts: list[Excerpt]
    notices: list[Issue]


class PackedRows(NamedTuple):
    digest: str
    """Empty for one part of a block that is too large to keep."""
    windows: list[_PackedWindow]
    tables: list[PackedTable]


class _PackedCsv(NamedTuple):
    digest: str
    texts: list[tuple[int, bytes]]
    """Each compressed, after its size."""


def blocks_of(options: RunOptions, keys: Iterable[CacheKey]) -> list[Block]:
    daily = {
        name
        for name, versions in options.metrics.items()
        if any(metric.period == "day" for metric in versions.values())
    }

    def name_of(key: CacheKey) -> str:
        metric, roll_up, start, _, _ = key.window
        is_day = metric in daily and not roll_up
        return f"{metric}.{roll_up or 'period'}-{start[:7] if is_day else start[:4]}"

    return [Block(name, list(inside)) for name, inside in groupby(keys, name_of)]


class BlockCache:
    def __init__(self, state: Location, dependencies: Dependencies) -> None:
        self._root, self._dependencies = state / CACHE_FOLDER / "_rows", dependencies
        self._unused = {info.base_name for info in self._root.children() if info.is_file}

    def rows(
        self, block: Block, digest: str, make: Callable[[list[CacheKey]], Iterator[WindowRows]]
    ) -> Iterator[PackedRows]:
        """`make` is asked for the windows that are new or have changed."""
        location = self._used(f"{block.name}.tables")
        stored = read_record(location, PackedRows)
        if stored and stored.digest == digest:
            yield stored
            return
        known = _windows_in(stored) if stored else {}
        digests = {key: self._dependencies.of_window(key) for key in block.keys}
        made = make([key for key in block.keys if digests[key] not in known])
        windows: dict[str, WindowRows] = {}
        rows = 0
        for each in digests.values():
            windows[each] = known.get(each) or next(made)
            rows += sum(len(table) for _, table in windows[each].tables)
            if rows > _MAX_ROWS:
                yield _packed("", windows)
                windows = {}
        if windows:
            packed = _packed(digest, windows)
            write_record(location, packed)
            yield packed

    def csv(self, block: Block, digest: str, texts: Iterable[pa.Buffer]) -> list[pa.Buffer]:
        """The texts that are kept under this digest, or else those given, which are then kept."""
        location = self._used(f"{block.name}.text")
        stored = read_record(location, _PackedCsv)
        if stored and stored.digest == digest:
            return [pa.decompress(data, size, "zstd") for size, data in stored.texts]
        texts = list(texts)
        compressed = [(len(text), pa.compress(text, "zstd", asbytes=True)) for text in texts]
        write_record(location, _PackedCsv(digest, compressed))
        return texts

    def drop_unused(self) -> None:
        for name in self._unused:
            (self._root / name).remove()

    def _used(self, name: str) -> Location:
        self._unused.discard(name)
        return self._root / name


def _windows_in(packed: PackedRows) -> dict[str, WindowRows]:
    tables = [(each.name, each.unpacked()) for each in packed.tables]
    return {
        digest: WindowRows(
            [(tables[index][0], tables[index][1].slice(*place)) for index, *place in slices],
            excerpts,
            notices,
        )
        for digest, slices, excerpts, notices in packed.windows
    }


def _packed(digest: str, windows: Mapping[str, WindowRows]) -> PackedRows:
    # Tables with other columns stay apart, or a window that is replaced would leave its own behind.
    runs: list[tuple[str, list[pa.Table]]] = []
    latest: dict[str, int] = {}
    packed = []
    for window_digest, (tables, excerpts, notices) in windows.items():
        slices = []
        for name, table in tables:
            if name not in latest or runs[latest[name]][1][0].schema != table.schema:
                latest[name] = len(runs)
                runs.append((name, []))
            _, parts = runs[latest[name]]
            slices.append((latest[name], sum(map(len, parts)), len(table)))
            parts.append(table)
        packed.append(_PackedWindow(window_digest, slices, excerpts, notices))
    return PackedRows(digest, packed, [_packed_table(*run) for run in runs])


def _packed_table(name: str, parts: list[pa.Table]) -> PackedTable:
    table, sink = pa.concat_tables(parts).combine_chunks(), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=_COMPRESSED) as writer:
        writer.write_table(table)
    return PackedTable(name, table.schema.serialize().to_pybytes(), sink.getvalue().to_pybytes())
