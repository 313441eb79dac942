"""Tallying many pieces, with a receipt for each file and the faults of those that fail."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.arrays import Integers
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.model.tally import Tally
from hushtally.aggregator.reports.listing import StoredFile
from hushtally.aggregator.tallying.groups import Group, Grouping, Tallies, merge_groups
from hushtally.aggregator.tallying.scan import RowGroupRange, pieces_of, scan
from hushtally.shared.errors import InputError

# On S3, reading a file's footer is nearly all waiting.
_FOOTERS_AT_ONCE = 16
_CHECKSUM_MODULUS = 1 << 64
_SAMPLED_CELLS = 256
# Stored checksums depend on these, so they are powers of a fixed odd number, not random draws.
_CHECKSUM_WEIGHTS = np.cumprod(np.full(2 * _SAMPLED_CELLS, 0x9E3779B97F4A7C15, np.uint64))

Advance = Callable[[int], object]


@dataclass(frozen=True)
class TallyChecksum:
    """What some reports add to a tally, in brief.

    Receipts add up as tallies do, so a file merged from others has the sum of theirs, whatever
    tool wrote it and in whatever order.
    """

    reports: int = 0
    checksum: int = 0

    def __add__(self, other: "TallyChecksum") -> "TallyChecksum":
        checksum = (self.checksum + other.checksum) % _CHECKSUM_MODULUS
        return TallyChecksum(self.reports + other.reports, checksum)

    def __sub__(self, other: "TallyChecksum") -> "TallyChecksum":
        return self + TallyChecksum(-other.reports, -other.checksum)


def receipt_of(tally: Tally) -> TallyChecksum:
    """From a sample of the cells, so that the cost does not grow with a sketch's size."""
    sample = np.concatenate([_sample(tally.cohort_reports), _sample(tally.sums.reshape(-1))])
    checksum = sample.astype(np.uint64) @ _CHECKSUM_WEIGHTS[: len(sample)]
    return TallyChecksum(tally.period_reports.total(), int(checksum))


def _sample(cells: Integers) -> Integers:
    # An odd step does not keep to one column of a table whose width is a power of two.
    return cells[:: (len(cells) // _SAMPLED_CELLS + 1) | 1]


class Task(NamedTuple):
    grouping: Grouping
    tolerated: tuple[type[InputError], ...] = ()
    """Faults that set one file aside. Any other stops the work."""
    period: str | None = None
    """The one period that the files may hold, if they are held to one."""


@dataclass
class ScanResult:
    tallies: Tallies = field(default_factory=dict)
    receipts: dict[Location, TallyChecksum] = field(default_factory=dict)
    tally_files: set[Location] = field(default_factory=set)
    faults: dict[Location, str] = field(default_factory=dict)
    """If workers return any, their tallies cannot be used."""

    def absorb(self, other: "ScanResult") -> None:
        """`other` is used up: this may take over its tallies."""
        merge_groups(self.tallies, other.tallies)
        for location, receipt in other.receipts.items():
            self.receipts[location] = self.receipts.get(location, TallyChecksum()) + receipt
        self.tally_files |= other.tally_files
        self.faults |= other.faults


Workers = Callable[[Sequence[RowGroupRange], Task, Advance], ScanResult]
"""Threads or a cluster: counts each piece once, and tells `Advance` of the bytes that are done."""


def count_files(
    files: Sequence[StoredFile], task: Task, workers: Workers, advance: Advance
) -> ScanResult:
    """Each file is either counted whole or named in `faults`."""
    faults: dict[Location, str] = {}

    def split(file: StoredFile) -> list[RowGroupRange]:
        try:
            return pieces_of(file)
        except task.tolerated as error:
            faults[file.location] = str(error)
            return []

    if all(file.location.is_local for file in files):
        pieces = list(chain.from_iterable(map(split, files)))
    else:
        with ThreadPoolExecutor(_FOOTERS_AT_ONCE) as pool:
            pieces = list(chain.from_iterable(pool.map(split, files)))
    while True:
        count = workers(pieces, task, advance) if pieces else ScanResult()
        if not count.faults:
            count.faults = faults
            return count
        faults |= count.faults
        # Starting again is rare, and spares every sound file a tally of its own.
        del count  # Its tallies may be large.
        pieces = [piece for piece in pieces if piece.file.location not in faults]
        advance(-sum(piece.size for piece in pieces))


def count_pieces(pieces: Iterable[RowGroupRange], task: Task) -> ScanResult:
    """The work of one thread."""
    count = ScanResult()
    seen: dict[Group, TallyChecksum] = {}
    for piece in pieces:
        location = piece.file.location
        try:
            if scan(piece, task.grouping, count.tallies):
                count.tally_files.add(location)
            _check_period(count.tallies, task.period, location)
        except task.tolerated as error:
            count.faults[location] = str(error)
            # The tallies may be spoilt, but the rest can still show its faults in this pass.
            count.tallies, seen = {}, {}
        else:
            added = _added_since(seen, count.tallies)
            count.receipts[location] = count.receipts.get(location, TallyChecksum()) + added
    return count


def _check_period(tallies: Tallies, period: str | None, file: Location) -> None:
    if period is None:
        return
    others = {each for tally in tallies.values() for each in tally.period_reports} - {period}
    if others:
        raise InputError(f"{file}: holds reports of {min(others)}, in the folder of {period}.")


def _added_since(seen: dict[Group, TallyChecksum], tallies: Tallies) -> TallyChecksum:
    """Also brings `seen` up to date."""
    added = TallyChecksum()
    for group, tally in tallies.items():
        before = seen.setdefault(group, TallyChecksum())
        if tally.period_reports.total() != before.reports:
            seen[group] = receipt_of(tally)
            added += seen[group] - before
    return added
