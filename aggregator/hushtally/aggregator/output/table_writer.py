"""One long table as Parquet and as CSV, from more parts than memory may hold."""

from concurrent.futures import Executor, Future
from types import TracebackType
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from hushtally.aggregator.io.output import csv_rows, csv_text

_ROWS_PER_GROUP = 100_000


class TableWriter:
    """Parts may lack some columns of `schema`. `pool` encodes the Parquet, beside other work."""

    def __init__(self, schema: pa.Schema, parquet: Any, csv: Any, pool: Executor) -> None:
        self._empty, self._csv, self._pool = schema.empty_table(), csv, pool
        # Estimates seldom repeat, and trying a dictionary for them would take most of the time.
        repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
        self._parquet = pq.ParquetWriter(
            parquet, schema, compression="zstd", use_dictionary=repeating
        )
        self._waiting: list[pa.Table] = []
        self._rows = 0
        self._encoding: Future[None] | None = None
        csv.write(csv_text(self._empty).encode())

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self._parquet:
            if self._waiting and not error:
                self._start_row_group()
            self._wait()

    def text(self, part: pa.Table) -> pa.Buffer:
        """The part's lines in the CSV file."""
        return csv_rows(self._joined([part])) if len(part) else pa.py_buffer(b"")

    def add(self, part: pa.Table, text: pa.Buffer | None = None) -> None:
        """`text` is what the method of that name gives, if the caller has it."""
        if text is not None:
            self._csv.write(text)
        else:
            for start in range(0, len(part), _ROWS_PER_GROUP):
                self._csv.write(self.text(part.slice(start, _ROWS_PER_GROUP)))
        if len(part):
            self._waiting.append(part)
            self._rows += len(part)
        if self._rows >= _ROWS_PER_GROUP:
            self._start_row_group()

    def _start_row_group(self) -> None:
        self._wait()
        self._encoding = self._pool.submit(self._encode, self._waiting)
        self._waiting, self._rows = [], 0

    def _wait(self) -> None:
        if self._encoding:
            self._encoding.result()

    def _encode(self, parts: list[pa.Table]) -> None:
        self._parquet.write_table(self._joined(parts))

    def _joined(self, parts: list[pa.Table]) -> pa.Table:
        table = pa.concat_tables([self._empty, *parts], promote_options="permissive")
        return table if table.schema == self._empty.schema else table.cast(self._empty.schema)
