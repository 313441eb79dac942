"""Tally files: Parquet with one row for each group and cohort. Specified in docs/formats.md."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hushtally.aggregator.io.locations import Location, Path, locate, whole_file
from hushtally.aggregator.model.tally import Tally, empty_tally
from hushtally.aggregator.reports.mismatch import mismatch
from hushtally.aggregator.reports.reading import DamagedFileError
from hushtally.aggregator.tallying.groups import Group, Grouping, Tallies, merge_groups
from hushtally.shared.errors import InputError

TALLY_FORMAT = 1

Item = TypeVar("Item")

_LABELS = ("metric", "fingerprint", "segments", "periods")
_SCHEMA = pa.schema(
    {
        "tally_format": pa.int32(),
        **dict.fromkeys((*_LABELS, "parameters"), pa.string()),
        "cohort": pa.int32(),
        "reports": pa.int64(),
        "sums": pa.list_(pa.int64()),
    }
)
_CELLS_PER_BATCH = 1 << 21


def write_tally(tally: Tally, path: Path) -> None:
    """Save a tally. `tally(path, metric)` reads it back."""
    write_tallies({Group(tally.metric.fingerprint): tally}, locate(path))


def write_tallies(tallies: Tallies, target: Location) -> None:
    with (
        whole_file(target) as stream,
        pq.ParquetWriter(stream, _SCHEMA, compression="zstd", write_page_checksum=True) as writer,
    ):
        for group in sorted(tallies):
            for table in _tables(group, tallies[group]):
                writer.write_table(table)


def _tables(group: Group, tally: Tally) -> Iterator[pa.Table]:
    labels = {
        "tally_format": TALLY_FORMAT,
        "metric": tally.metric.name,
        "fingerprint": tally.metric.fingerprint,
        "segments": json.dumps(dict(group.segments), ensure_ascii=False),
        "periods": json.dumps(tally.period_reports, sort_keys=True),
        "parameters": tally.metric.parameters,
    }
    present = np.flatnonzero(tally.cohort_reports)
    columns = tally.sums.shape[1]
    step = max(1, _CELLS_PER_BATCH // columns)
    for first in range(0, len(present), step):
        cohorts = present[first : first + step]
        offsets = np.arange(len(cohorts) + 1, dtype=np.int32) * columns
        counts = {
            "cohort": cohorts,
            "reports": tally.cohort_reports[cohorts],
            "sums": pa.ListArray.from_arrays(offsets, tally.sums[cohorts].ravel()),
        }
        repeated = {name: [value] * len(cohorts) for name, value in labels.items()}
        yield pa.table(repeated | counts, _SCHEMA)


def is_tally_file(file: pq.ParquetFile) -> bool:
    return "tally_format" in file.schema_arrow.names


def read_tallies(file: pq.ParquetFile, location: Location, grouping: Grouping) -> Tallies:
    _check_format(file)
    stored: dict[tuple[str, str, str], Tally] = {}
    for (name, fingerprint, segments, periods), batch in _runs(file):
        if fingerprint not in grouping.versions:
            if name == grouping.metric_name:
                raise mismatch(file, location, fingerprint, grouping.versions)
            continue
        key = (fingerprint, segments, periods)
        if key not in stored:
            stored[key] = empty_tally(grouping.versions[fingerprint])
        _add_rows(stored[key], batch)
    tallies: Tallies = {}
    for (_, segments, periods), tally in stored.items():
        tally.period_reports = Counter(_json_object(periods, int))
        if tally.period_reports.total() != tally.reports:
            raise DamagedFileError("is not a whole tally: its reports do not add up.")
        group = _group(tally, _json_object(segments, str), grouping, location)
        merge_groups(tallies, {group: tally})
    return tallies


def _check_format(file: pq.ParquetFile) -> None:
    formats = set(file.read(["tally_format"]).column(0).to_pylist()) - {TALLY_FORMAT}
    if formats:
        raise DamagedFileError(f"is in tally format {formats.pop()}. Upgrade Hushtally to read it.")
    for name in _SCHEMA.names:
        if name not in file.schema_arrow.names:
            raise DamagedFileError(f"is not a whole tally: it has no column '{name}'.")


def _runs(file: pq.ParquetFile) -> Iterator[tuple[tuple[str, ...], pa.RecordBatch]]:
    for row_group in range(file.num_row_groups):
        for batch in file.iter_batches(row_groups=[row_group], use_threads=False):
            start = 0
            labels = zip(*(batch[name].to_pylist() for name in _LABELS), strict=True)
            for label, rows in groupby(labels):
                count = len(list(rows))
                yield label, batch.slice(start, count)
                start += count


def _add_rows(tally: Tally, batch: pa.RecordBatch) -> None:
    cohorts, reports = (batch[name].cast(pa.int64()).to_numpy() for name in ("cohort", "reports"))
    sums = batch["sums"].flatten().cast(pa.int64()).to_numpy()
    cohort_count, columns = tally.sums.shape
    fits = len(sums) == len(cohorts) * columns and len(np.unique(cohorts)) == len(cohorts)
    if not fits or cohorts.min() < 0 or cohorts.max() >= cohort_count or reports.min() < 0:
        raise DamagedFileError(f"has rows that do not fit a tally of {tally.metric.name}.")
    tally.cohort_reports[cohorts] += reports
    tally.sums[cohorts] += sums.reshape(-1, columns)


def _json_object(text: str, kind: type[Item]) -> dict[str, Item]:
    try:
        found = dict(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        found = None
    if found is None or not all(isinstance(value, kind) for value in found.values()):
        raise DamagedFileError("has segments or periods that cannot be read.")
    return found


def _group(tally: Tally, segments: dict[str, str], grouping: Grouping, location: Location) -> Group:
    for name in grouping.segments:
        if name not in segments:
            raise InputError(f"{location}: was tallied without --by {name}, so cannot be split.")
    asked = tuple((name, segments[name]) for name in grouping.segments)
    return Group(tally.metric.fingerprint, asked)
