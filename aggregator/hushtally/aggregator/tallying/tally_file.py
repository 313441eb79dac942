"""Tally files: Parquet with one row for each group and cohort.

Specified in docs/specification.md.
"""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hushtally.aggregator.errors import DamagedFileError
from hushtally.aggregator.io.locations import Location, Path, locate, whole_file
from hushtally.aggregator.mechanisms import estimator_for
from hushtally.aggregator.model.tally import Tally
from hushtally.aggregator.reports.mismatch import mismatch
from hushtally.aggregator.tallying.arrival import AGE, PERIOD
from hushtally.aggregator.tallying.groups import Group, Grouping, Tallies
from hushtally.aggregator.tallying.sparse import CELLS_PER_SLICE, SparseTally
from hushtally.shared.errors import InputError
from hushtally.shared.metric import Metric

TALLY_FORMAT = 1

Item = TypeVar("Item")

_LABELS = ("metric", "fingerprint", "segments", "periods")
_WEIGHTS = "weights"
"""The one column that a file may lack."""
_SCHEMA = pa.schema(
    {
        "tally_format": pa.int32(),
        **dict.fromkeys((*_LABELS, "parameters"), pa.string()),
        "cohort": pa.int32(),
        "reports": pa.int64(),
        "sums": pa.list_(pa.int64()),
        _WEIGHTS: pa.string(),
    }
)
# What the texts of one row take in memory, counted in sums.
_CELLS_FOR_LABELS = 64


def write_tally(tally: Tally, path: Path) -> None:
    """Save a `tally` at `path`, from which `tally(path, metric)` reads it back."""
    write_tallies(Tallies({Group(tally.metric.fingerprint): tally}), locate(path))


def write_tallies(tallies: Tallies, target: Location) -> None:
    with (
        whole_file(target) as stream,
        pq.ParquetWriter(stream, _SCHEMA, compression="zstd", write_page_checksum=True) as writer,
    ):
        waiting: list[tuple[Group, SparseTally]] = []
        cells = 0
        for group, part in tallies.slices():
            waiting.append((group, part))
            cells += part.sums.size + _CELLS_FOR_LABELS * len(part.cohorts)
            if cells >= CELLS_PER_SLICE:
                writer.write_table(_table(waiting))
                waiting, cells = [], 0
        if waiting:
            writer.write_table(_table(waiting))


def _table(slices: list[tuple[Group, SparseTally]]) -> pa.Table:
    labels = pa.Table.from_pylist([_labels(*each) for each in slices])
    parts = [part for _, part in slices]
    sizes = [len(part.cohorts) for part in parts]
    ends = np.cumsum(np.repeat([part.sums.shape[1] for part in parts], sizes))
    sums = np.concatenate([part.sums.ravel() for part in parts])
    columns = {
        "cohort": np.concatenate([part.cohorts for part in parts]),
        "reports": np.concatenate([part.cohort_reports for part in parts]),
        "sums": pa.ListArray.from_arrays(np.append(0, ends).astype(np.int32), sums),
    }
    repeated = labels.take(np.repeat(np.arange(len(parts)), sizes))
    return pa.table({name: repeated[name] for name in labels.column_names} | columns, _SCHEMA)


def _labels(group: Group, part: SparseTally) -> dict[str, object]:
    return {
        "tally_format": TALLY_FORMAT,
        "metric": part.metric.name,
        "fingerprint": part.metric.fingerprint,
        "segments": json.dumps(dict(group.segments), ensure_ascii=False),
        "periods": json.dumps(part.period_reports, sort_keys=True),
        "parameters": part.metric.parameters,
        _WEIGHTS: json.dumps(sorted([*key, count] for key, count in part._weights.items())),
    }


def is_tally_file(file: pq.ParquetFile) -> bool:
    return "tally_format" in file.schema_arrow.names


def read_slices(
    file: pq.ParquetFile, location: Location, grouping: Grouping
) -> Iterator[tuple[Group, SparseTally]]:
    """Parts that add up to the file's tallies. Damage may show only after the last."""
    _check_format(file)
    unseen: dict[tuple[str, str, str], int] = {}
    for (name, fingerprint, segments, periods), batch in _runs(file):
        if fingerprint not in grouping.versions:
            if name == grouping.metric_name:
                raise mismatch(file, location, fingerprint, grouping.versions)
            continue
        key, part = (fingerprint, segments, periods), _rows(grouping.versions[fingerprint], batch)
        in_periods = _json_object(periods, int)
        if key not in unseen:
            part.period_reports.update(in_periods)
            part._weights.update(_weights(batch, part.metric))
            unseen[key] = part.period_reports.total()
        unseen[key] -= part.reports
        labels = {AGE: ""} | _json_object(segments, str)
        if len(in_periods) == 1:
            (labels[PERIOD],) = in_periods
        yield _group(fingerprint, labels, grouping, location), part
    if any(unseen.values()):
        raise DamagedFileError("is not a whole tally: its reports do not add up.")


def _check_format(file: pq.ParquetFile) -> None:
    formats = set(file.read(["tally_format"]).column(0).to_pylist()) - {TALLY_FORMAT}
    if formats:
        raise DamagedFileError(f"is in tally format {formats.pop()}. Upgrade Hushtally to read it.")
    for name in _SCHEMA.names:
        if name not in (*file.schema_arrow.names, _WEIGHTS):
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


def _rows(metric: Metric, batch: pa.RecordBatch) -> SparseTally:
    cohorts, reports = (batch[name].cast(pa.int64()).to_numpy() for name in ("cohort", "reports"))
    sums = batch["sums"].flatten().cast(pa.int64()).to_numpy()
    columns = estimator_for(metric.mechanism).columns
    distinct, order = np.unique(cohorts, return_index=True)
    fits = len(sums) == len(cohorts) * columns and len(distinct) == len(cohorts)
    if not fits or distinct[0] < 0 or distinct[-1] >= metric.mechanism.cohorts or reports.min() < 0:
        raise DamagedFileError(f"has rows that do not fit a tally of {metric.name}.")
    return SparseTally(
        metric, distinct, reports[order], sums.reshape(-1, columns)[order], Counter()
    )


def _weights(batch: pa.RecordBatch, metric: Metric) -> dict[tuple[str, int], int]:
    text = batch[_WEIGHTS][0].as_py() if _WEIGHTS in batch.schema.names else None
    try:
        found = {(str(period), int(k)): int(count) for period, k, count in json.loads(text or "[]")}
    except (ValueError, TypeError, OverflowError, RecursionError):
        found = None
    bits = metric.mechanism.bits
    if found is None or not all(0 <= k <= bits and count > 0 for (_, k), count in found.items()):
        raise DamagedFileError("has weights that cannot be read.")
    return found


def _json_object(text: str, kind: type[Item]) -> dict[str, Item]:
    try:
        found = dict(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        found = None
    if found is None or not all(isinstance(value, kind) for value in found.values()):
        raise DamagedFileError("has segments or periods that cannot be read.")
    return found


def _group(
    fingerprint: str, segments: dict[str, str], grouping: Grouping, location: Location
) -> Group:
    for name in grouping.segments:
        if name == PERIOD and name not in segments:
            raise InputError(f"{location}: is a tally of several periods, so cannot be split.")
        if name not in segments:
            raise InputError(f"{location}: was tallied without --by {name}, so cannot be split.")
    asked = tuple((name, segments[name]) for name in grouping.segments)
    return Group(fingerprint, asked)
