"""Tallying one piece of one file: the unit of work for a thread or a cluster."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from hushtally.aggregator.errors import DamagedFileError
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.reports.listing import StoredFile, stored_period
from hushtally.aggregator.reports.mismatch import mismatch
from hushtally.aggregator.reports.origin import Origin, origin_of
from hushtally.aggregator.reports.reading import (
    Labels,
    open_parquet,
    read_runs,
)
from hushtally.aggregator.reports.validation import checked_columns
from hushtally.aggregator.tallying.arrival import AGE, PERIOD, age_label
from hushtally.aggregator.tallying.checksum import TallyChecksum, checksum_of
from hushtally.aggregator.tallying.groups import Group, Grouping, Tallies
from hushtally.aggregator.tallying.tally_file import is_tally_file, read_slices
from hushtally.shared.domain import NONE
from hushtally.shared.errors import InputError

# About the size of a piece. Each one reads the footer again.
_SPLIT_BYTES = 8 << 20


class RowGroupRange(NamedTuple):
    file: StoredFile
    size: int
    row_groups: range | None = None
    """None for the whole file."""


class ScannedFile(NamedTuple):
    checksum: TallyChecksum
    origin: Origin
    is_tally: bool = False


def pieces_of(file: StoredFile) -> list[RowGroupRange]:
    if file.size > _SPLIT_BYTES:
        with open_parquet(file.location) as parquet:
            if not is_tally_file(parquet):
                groups = range(parquet.num_row_groups)
                step = max(math.ceil(len(groups) / math.ceil(file.size / _SPLIT_BYTES)), 1)
                parts = (groups[first : first + step] for first in groups[::step])
                return [RowGroupRange(file, file.size * len(p) // len(groups), p) for p in parts]
    return [RowGroupRange(file, file.size)]


def scan(
    piece: RowGroupRange, grouping: Grouping, tallies: Tallies, only_period: str | None
) -> ScannedFile:
    """Add a piece of a report file or tally file to `tallies`, which an error may leave spoilt."""
    location, checksum = piece.file.location, TallyChecksum()
    with open_parquet(location) as file:
        if is_tally_file(file):
            for group, part in read_slices(file, location, grouping):
                _check_periods(part.period_reports, only_period, location)
                tallies.add(group, part)
                checksum += checksum_of(part)
            return ScannedFile(checksum, Origin(), is_tally=True)
        origin = origin_of(file, location.name)
        for row_group in piece.row_groups or range(file.num_row_groups):
            received = origin.day_of(row_group)
            for group, period, batch in _batches(file, location, row_group, grouping, received):
                _check_periods([period], only_period, location)
                metric = grouping.versions[group.fingerprint]
                columns = checked_columns(batch, metric)
                checksum += tallies.add_reports(group, metric, period, *columns)
    return ScannedFile(checksum, origin)


def _batches(
    file: pq.ParquetFile,
    location: Location,
    row_group: int,
    grouping: Grouping,
    received: str | None,
) -> Iterator[tuple[Group, str, pa.RecordBatch]]:
    names = [
        "metric",
        "fingerprint",
        PERIOD,
        *(n for n in grouping.segments if n not in (PERIOD, AGE)),
    ]
    width = max(metric.mechanism.width for metric in grouping.versions.values())
    for labels, batch in read_runs(file, location, row_group, names, width):
        fingerprint = _needed(labels, "fingerprint")
        if fingerprint not in grouping.versions:
            if labels["metric"] in (grouping.metric_name, None):
                raise mismatch(file, location, fingerprint, grouping.versions)
            continue
        period = _period(labels)
        derived = {PERIOD: period, AGE: age_label(period, received)}
        # Reports from before a segment was declared have no value for it.
        segments = tuple((n, derived.get(n, labels.get(n) or NONE)) for n in grouping.segments)
        yield Group(fingerprint, segments), period, batch


def _check_periods(periods: Iterable[str], only: str | None, file: Location) -> None:
    if only and (others := set(periods) - {only}):
        raise InputError(f"{file}: holds reports of {min(others)}, in the folder of {only}.")


def _needed(labels: Labels, name: str) -> str:
    text = labels[name]
    if text is None:
        raise DamagedFileError(f"has reports with no '{name}', in a column or a folder's name.")
    return text


def _period(labels: Labels) -> str:
    text = _needed(labels, "period")
    try:
        return stored_period(text)
    except InputError as error:
        raise DamagedFileError(f"has a wrong period: {error}") from None
