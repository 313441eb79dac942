"""Tallying one piece of one file: the unit of work for a thread or a cluster."""

from typing import NamedTuple

import pyarrow.parquet as pq

from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.model.tally import add_reports, empty_tally
from hushtally.aggregator.reports.listing import StoredFile, stored_period
from hushtally.aggregator.reports.mismatch import mismatch
from hushtally.aggregator.reports.reading import (
    DamagedFileError,
    Labels,
    checked_columns,
    open_parquet,
    read_runs,
)
from hushtally.aggregator.tallying.groups import Group, Grouping, Tallies, merge_groups
from hushtally.aggregator.tallying.tally_file import is_tally_file, read_tallies
from hushtally.shared.domain import NONE
from hushtally.shared.errors import InputError

# A smaller file is one piece, which saves reading its footer twice.
_SPLIT_BYTES = 8 << 20


class RowGroupRange(NamedTuple):
    file: StoredFile
    size: int
    row_group: int | None = None
    """None for the whole file."""


def pieces_of(file: StoredFile) -> list[RowGroupRange]:
    if file.size > _SPLIT_BYTES:
        with open_parquet(file.location) as parquet:
            if not is_tally_file(parquet):
                count = parquet.num_row_groups
                return [RowGroupRange(file, file.size // count, index) for index in range(count)]
    return [RowGroupRange(file, file.size)]


def scan(piece: RowGroupRange, grouping: Grouping, tallies: Tallies) -> bool:
    """Add a piece of a report file or tally file to `tallies`, and say if it was a tally file.

    After an error, `tallies` may hold part of the piece.
    """
    location = piece.file.location
    with open_parquet(location) as file:
        if is_tally_file(file):
            merge_groups(tallies, read_tallies(file, location, grouping))
            return True
        whole = piece.row_group is None
        for row_group in range(file.num_row_groups) if whole else [piece.row_group or 0]:
            _scan_row_group(file, location, row_group, grouping, tallies)
    return False


def _scan_row_group(
    file: pq.ParquetFile, location: Location, row_group: int, grouping: Grouping, tallies: Tallies
) -> None:
    names = ["metric", "fingerprint", "period", *grouping.segments]
    width = max(metric.mechanism.width for metric in grouping.versions.values())
    for labels, batch in read_runs(file, location, row_group, names, width):
        fingerprint = _needed(labels, "fingerprint")
        if fingerprint not in grouping.versions:
            if labels["metric"] in (grouping.metric_name, None):
                raise mismatch(file, location, fingerprint, grouping.versions)
            continue
        metric, period = grouping.versions[fingerprint], _period(labels)
        # Reports from before a segment was declared have no value for it.
        segments = tuple((name, labels[name] or NONE) for name in grouping.segments)
        group = Group(fingerprint, segments)
        if group not in tallies:
            tallies[group] = empty_tally(metric)
        add_reports(tallies[group], period, *checked_columns(batch, metric))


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
