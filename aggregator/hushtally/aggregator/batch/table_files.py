"""Writing the published tables, each as Parquet and as CSV."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import IO

import msgspec
import pyarrow as pa

from hushtally.aggregator.batch.blocks import Block, BlockCache, PackedRows, PackedTable
from hushtally.aggregator.batch.options import RunOptions, digest
from hushtally.aggregator.batch.tables import empty_tables
from hushtally.aggregator.io.locations import whole_file
from hushtally.aggregator.io.progress import progress_bar
from hushtally.aggregator.output.table_writer import TableWriter

_FORMATS = ("parquet", "csv")


class TableFiles:
    """Kinds of metric differ in their columns, so rows wait in `spool` until all are known."""

    def __init__(self, options: RunOptions, kept: BlockCache, spool: IO[bytes]) -> None:
        self._out, self._kept, self._spool = options.out, kept, spool
        self._schemas = {name: table.schema for name, table in empty_tables(options.by)}
        self._seen: set[tuple[str, bytes]] = set()
        self._spooled: list[tuple[Block, str, int]] = []

    def add(self, block: Block, rows: PackedRows) -> None:
        for name, serialized, _ in rows.tables:
            if (name, serialized) not in self._seen:
                self._seen.add((name, serialized))
                schema = pa.ipc.read_schema(pa.py_buffer(serialized))
                both = [self._schemas.get(name, schema), schema]
                self._schemas[name] = pa.unify_schemas(both, promote_options="permissive")
        size = self._spool.write(msgspec.msgpack.encode(rows.tables))
        self._spooled.append((block, rows.digest, size))

    def write(self) -> list[str]:
        """Gives the files' names. None takes its name until all are written."""
        columns = {name: digest(str(schema)) for name, schema in self._schemas.items()}
        files = {name: [f"{name}.{each}" for each in _FORMATS] for name in self._schemas}
        self._spool.seek(0)
        with ExitStack() as stack:
            streams = {
                name: [stack.enter_context(whole_file(self._out / file)) for file in pair]
                for name, pair in files.items()
            }
            pool, writers = stack.enter_context(ThreadPoolExecutor(1)), {}
            for name, (parquet, csv) in streams.items():
                writer = TableWriter(self._schemas[name], parquet, csv, pool)
                writers[name] = stack.enter_context(writer)
            bar = stack.enter_context(progress_bar("Publishing", len(self._spooled), "parts"))
            for block, rows_digest, size in self._spooled:
                packed = msgspec.msgpack.decode(self._spool.read(size), type=list[PackedTable])
                parts = [(writers[each.name], each.unpacked()) for each in packed]
                texts = [None] * len(parts)
                if rows_digest:
                    key = digest(rows_digest, [columns[each.name] for each in packed])
                    texts = self._kept.csv(block, key, (w.text(part) for w, part in parts))
                for (writer, part), text in zip(parts, texts, strict=True):
                    writer.add(part, text)
                bar.update()
        return [file for pair in files.values() for file in pair]
