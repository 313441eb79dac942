"""How far the rows of some files repeat those of others.

Reports have no ids. Wide ones are nearly all distinct, so their rows settle the matter. Reports of
a few bits repeat by nature, and their rows can only show that a file is too small to hold another.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.arrays import ByteRows, Integers, Words
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.reports.reading import open_parquet, read_runs
from hushtally.aggregator.reports.validation import checked_columns
from hushtally.aggregator.tallying.groups import Grouping
from hushtally.aggregator.tallying.tally_file import is_tally_file

# Of more rows than this, a sample by hash is compared. Equal rows are sampled together.
_MAX_ROWS = 1 << 20
_ODD = np.uint64(0x9E3779B97F4A7C15)


class Overlap(NamedTuple):
    holds_a_file: bool
    """Every row of some old file is among the new rows."""
    mostly_old: bool
    """Most new rows are among the old ones."""
    beyond_coincidence: bool
    """One of these holds of rows that occur once. Independent rows reach 37% at most."""


def overlap(
    new: Sequence[Location], reports: int, old: Sequence[Location], grouping: Grouping
) -> Overlap:
    """`reports` is the number in `new`."""
    one_in = reports // _MAX_ROWS + 1
    parts = [part for file in new for part in _sampled(file, grouping, one_in)]
    rows, counts = np.unique(np.concatenate([np.zeros(0, np.uint64), *parts]), return_counts=True)
    if not len(rows):
        return Overlap(holds_a_file=bool(old), mostly_old=bool(old), beyond_coincidence=False)
    in_old = np.zeros_like(counts)
    holds_a_file = beyond_coincidence = False
    for file in old:
        in_file, size = np.zeros_like(counts), 0
        for part in _sampled(file, grouping, one_in):
            places = np.minimum(rows.searchsorted(part), len(rows) - 1)
            in_file += np.bincount(places[rows[places] == part], minlength=len(rows))
            size += len(part)
        in_old += in_file
        if np.minimum(in_file, counts).sum() == size:
            holds_a_file = True
            beyond_coincidence |= 2 * _singles(in_file, counts) > size
    beyond_coincidence |= 2 * _singles(in_old, counts) > counts.sum()
    mostly_old = 2 * np.minimum(in_old, counts).sum() > counts.sum()
    return Overlap(holds_a_file, bool(mostly_old), bool(beyond_coincidence))


def _singles(old: Integers, new: Integers) -> int:
    return int(np.count_nonzero((old == 1) & (new == 1)))


def _sampled(location: Location, grouping: Grouping, one_in: int) -> Iterator[Words]:
    width = max(metric.mechanism.width for metric in grouping.versions.values())
    with open_parquet(location) as file:
        for row_group in range(0 if is_tally_file(file) else file.num_row_groups):
            for labels, batch in read_runs(file, location, row_group, ["fingerprint"], width):
                if metric := grouping.versions.get(labels["fingerprint"] or ""):
                    hashes = _hashes(*checked_columns(batch, metric))
                    yield hashes[hashes % np.uint64(one_in) == 0]


def _hashes(cohorts: Integers, rows: ByteRows) -> Words:
    hashes: Words = (cohorts.astype(np.uint64) + np.uint64(1)) * _ODD
    for word in np.pad(rows, ((0, 0), (0, -rows.shape[1] % 8))).view(np.uint64).T:
        hashes = (hashes ^ word) * _ODD
        hashes ^= hashes >> np.uint64(32)
    return hashes
