"""Writing report files."""

import os
import secrets
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hushtally.aggregator.arrays import ByteRows, Integers
from hushtally.aggregator.io.locations import Location, Path, locate, whole_file
from hushtally.aggregator.reports.origin import footer
from hushtally.shared.errors import InputError
from hushtally.shared.messages import shown
from hushtally.shared.metrics_file import METRIC_NAME
from hushtally.shared.periods import parse_day, period_holding
from hushtally.shared.report import REPORT_FORMAT, Report

MAX_GROUP_ROWS = 1 << 20
_MAX_GROUP_BYTES = 16 << 20


class FileKey(NamedTuple):
    """What all the reports in one written file share."""

    metric: str
    fingerprint: str
    parameters: str
    period: str

    def folder(self, store: Location) -> Location:
        if not METRIC_NAME.fullmatch(self.metric):
            raise InputError(f"{shown(self.metric)} is not the name of a metric.")
        return store / f"metric={self.metric}" / f"period={parse_day(self.period)}"


class ReportBatch(NamedTuple):
    cohorts: Integers
    rows: ByteRows
    segments: Mapping[str, str | Sequence[str]] = {}
    """For each segment, one value for all reports or one for each."""


def rows_per_group(width: int) -> int:
    return max(1, min(MAX_GROUP_ROWS, _MAX_GROUP_BYTES // width))


def write_reports(
    reports: Iterable[Report], store: Path, *, received: date | str | None = None
) -> None:
    """Add `reports` to the folder `store`, in new files. Nothing that it holds is touched.

    `received` is the day on which they arrived. The default is today, in UTC.
    """
    location = locate(store)
    day = None if received is None else period_holding("day", received)
    waiting: dict[tuple[FileKey, tuple[str, ...]], list[Report]] = {}
    for report in reports:
        key = FileKey(report.metric, report.fingerprint, report.parameters, report.period)
        group = waiting.setdefault((key, tuple(sorted(dict(report.segments)))), [])
        group.append(report)
        if len(group) >= rows_per_group(len(report.bits) or 1):
            write_report_file(location, key, [batch_of(group)], received=day)
            group.clear()
    # Every batch is checked before any is written.
    for key, batch in [(key, batch_of(group)) for (key, _), group in waiting.items() if group]:
        write_report_file(location, key, [batch], received=day)


def batch_of(reports: Sequence[Report]) -> ReportBatch:
    """Reports of one version of a metric, with the same segment names, as columns."""
    widths = {len(report.bits) for report in reports}
    if len(widths) > 1 or 0 in widths:
        raise InputError(f"Reports of {reports[0].metric} have widths of {sorted(widths)} bytes.")
    segments = [dict(report.segments) for report in reports]
    rows = np.frombuffer(b"".join([report.bits for report in reports]), np.uint8)
    return ReportBatch(
        np.array([report.cohort for report in reports], np.int64),
        rows.reshape(len(reports), -1),
        {name: [values[name] for values in segments] for name in sorted(segments[0])},
    )


def write_report_file(
    store: Location,
    key: FileKey,
    batches: Iterable[ReportBatch],
    name: str | None = None,
    *,
    received: str | None = None,
) -> Location:
    """One file of one or more batches, which arrived today unless `received` names a day.

    `name` is also the file's id. Writing to the same one again replaces the file whole.
    """
    day = parse_day(received) if received else datetime.now(UTC).date()
    file_id = name or secrets.token_hex(16)
    target = key.folder(store) / f"{file_id}.parquet"
    tables = (_table(key, batch) for batch in batches)
    first = next(tables)
    group_rows = rows_per_group(first["bits"].type.byte_width)
    with whole_file(target, name) as stream, report_writer(stream, first.schema) as writer:
        reports = 0
        for table in chain([first], tables):
            writer.write_table(table, group_rows)
            reports += len(table)
        writer.add_key_value_metadata(footer(frozenset([file_id]), [(str(day), reports)]))
    return target


def report_writer(stream: pa.NativeFile, schema: pa.Schema) -> pq.ParquetWriter:
    repeating = [column for column in schema.names if column != "bits"]
    return pq.ParquetWriter(
        stream,
        schema,
        compression="zstd",
        # A damaged byte of noise would otherwise often read as other noise.
        write_page_checksum=True,
        use_dictionary=repeating,
        write_statistics=[column for column in repeating if column != "parameters"],
    )


def _table(key: FileKey, batch: ReportBatch) -> pa.Table:
    count, width = batch.rows.shape
    zeros = pa.array(np.zeros(count, np.int32))

    # Arrow reads folder keys as dictionaries of this type, and refuses columns that differ.
    def texts(values: str | Sequence[str]) -> pa.Array:
        if isinstance(values, str):
            return pa.DictionaryArray.from_arrays(zeros, pa.array([values]))
        return pa.array(values, pa.string()).dictionary_encode()

    data = pa.py_buffer(np.ascontiguousarray(batch.rows))
    return pa.table(
        {
            "format": np.full(count, REPORT_FORMAT, np.int32),
            **{column: texts(value) for column, value in key._asdict().items()},
            "cohort": pa.array(batch.cohorts, pa.int32()),
            "bits": pa.Array.from_buffers(pa.binary(width), count, [None, data]),
            **{name: texts(values) for name, values in batch.segments.items()},
        }
    )


def secret_order(cohorts: Integers) -> Integers:
    """By cohort, which is smaller to store and quicker to tally, and at random within each."""
    # A seeded generator's shuffle could be undone by whoever works out its state.
    shuffled = np.argsort(np.frombuffer(os.urandom(8 * len(cohorts)), np.uint64))
    return shuffled[np.argsort(cohorts[shuffled], kind="stable")]
