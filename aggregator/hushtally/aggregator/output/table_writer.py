"""One long table as Parquet and as CSV, from more parts than memory may hold."""

from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from hushtally.aggregator.io.output import csv_rows, csv_text

_ROWS_PER_GROUP = 100_000


class TableWriter:
    """Kinds of metric differ in their columns, so parts wait in `spool` until all are known."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._sizes: list[int] = []
        self._schema = pa.schema([])

    def add(self, part: pa.Table) -> None:
        self._schema = pa.unify_schemas([self._schema, part.schema], promote_options="permissive")
        if len(part):
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, part.schema) as writer:
                writer.write_table(part)
            self._sizes.append(self._spool.write(sink.getvalue()))

    def write(self, parquet: Any, csv: Any) -> None:
        csv.write(csv_text(self._schema.empty_table()).encode())
        with pq.ParquetWriter(parquet, self._schema, compression="zstd") as writer:
            for rows in self._row_groups():
                writer.write_table(rows)
                for start in range(0, len(rows), _ROWS_PER_GROUP):
                    csv.write(csv_rows(rows.slice(start, _ROWS_PER_GROUP)))

    def _row_groups(self) -> Iterator[pa.Table]:
        self._spool.seek(0)
        waiting, rows = [self._schema.empty_table()], 0
        for count, size in enumerate(self._sizes, 1):
            waiting.append(pa.ipc.open_stream(self._spool.read(size)).read_all())
            rows += len(waiting[-1])
            if rows >= _ROWS_PER_GROUP or count == len(self._sizes):
                yield pa.concat_tables(waiting, promote_options="permissive").cast(self._schema)
                waiting, rows = waiting[:1], 0
