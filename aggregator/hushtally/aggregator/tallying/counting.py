"""Tallying many pieces, with a checksum for each file and the faults of those that fail."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.reports.listing import StoredFile
from hushtally.aggregator.tallying.groups import Grouping, Tallies
from hushtally.aggregator.tallying.scan import RowGroupRange, ScannedFile, pieces_of, scan
from hushtally.shared.errors import InputError

# On S3, reading a file's footer is nearly all waiting.
_FOOTERS_AT_ONCE = 16

Advance = Callable[[int], object]


class Task(NamedTuple):
    grouping: Grouping
    tolerated: tuple[type[InputError], ...] = ()
    """Faults that set one file aside. Any other stops the work."""
    period: str | None = None
    """The one period that the files may hold, if they are held to one."""


@dataclass
class ScanResult:
    tallies: Tallies = field(default_factory=Tallies)
    files: dict[Location, ScannedFile] = field(default_factory=dict)
    faults: dict[Location, str] = field(default_factory=dict)
    """If workers return any, their tallies cannot be used."""

    def note(self, location: Location, piece: ScannedFile) -> None:
        if earlier := self.files.get(location):
            piece = piece._replace(checksum=earlier.checksum + piece.checksum)
        self.files[location] = piece

    def absorb(self, other: "ScanResult") -> None:
        """`other` is used up: this may take over its tallies."""
        self.tallies.absorb(other.tallies)
        for location, scanned in other.files.items():
            self.note(location, scanned)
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
    for piece in pieces:
        location = piece.file.location
        try:
            scanned = scan(piece, task.grouping, count.tallies, task.period)
        except task.tolerated as error:
            count.faults[location] = str(error)
            # The tallies may be spoilt, but the rest can still show its faults in this pass.
            count.tallies = Tallies()
        else:
            count.note(location, scanned)
    return count
