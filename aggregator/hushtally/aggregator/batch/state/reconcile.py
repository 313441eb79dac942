"""Telling late, replaced, merged and removed files apart. Nothing here opens a file."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from hushtally.aggregator.batch.state.listing import ListedFile
from hushtally.aggregator.batch.state.manifest import Entry
from hushtally.aggregator.tallying.checksum import TallyChecksum

# Two small sets of reports can have one receipt by chance, if the metric has few values.
MIN_TELLING_REPORTS = 1000


@dataclass
class Difference:
    """A manifest beside a listing. The first three lists together make up the stored tally."""

    kept: list[Entry]
    missing: list[Entry]
    """Gone or changed since the last run."""
    expired: list[Entry]
    """Deleted by retention before the last run, and still counted."""
    merged: list[Entry]
    """Still in the store, but counted through the file that they were merged into."""
    unread: list[ListedFile]


class Verdict(Enum):
    ADD = auto()
    """The stored tally stands, missing files included, and new files add to it."""
    RECOUNT = auto()
    """The files in the store are the whole truth."""
    CONFLICT = auto()
    """Adding could double reports, and recounting would lose those that retention deleted."""


def compare(entries: Sequence[Entry], listing: Sequence[ListedFile]) -> Difference:
    files, names = set(listing), {file.name for file in listing}
    found = Difference([], [], [], [], [])
    for entry in entries:
        if entry.merged_into:
            continue
        if entry.file in files:
            found.kept.append(entry._replace(expired=False))
        elif entry.expired and entry.file.name not in names:
            found.expired.append(entry)
        else:
            found.missing.append(entry)
    standing = {entry.file.name for entry in found.kept + found.expired}
    found.merged = [each for each in entries if each.merged_into in standing and each.file in files]
    known = {entry.file for entry in found.kept + found.merged}
    found.unread = [file for file in listing if file not in known]
    return found


def recognize(found: Difference, arrivals: Sequence[Entry]) -> list[Entry]:
    """Move arrivals whose reports the tally already holds into `found`, and return the rest."""
    arrivals = _recognize_copies(found, arrivals)
    for gone in (found.missing + found.expired, found.missing, found.expired):
        if _is_telling(total(gone)) and total(gone) == total(arrivals):
            _stand_in(found, arrivals, gone)
            return []
    return _recognize_mergers(found, arrivals)


def judge(
    found: Difference,
    arrivals: Sequence[Entry],
    is_rewrite: Callable[[ListedFile], bool],
    retention_line_ns: int,
) -> Verdict:
    """Retention deletes no file that was written after the line."""
    if not found.missing or not (found.kept or arrivals):
        return Verdict.ADD
    if _counted_twice(found, found.missing + found.expired):
        return Verdict.RECOUNT
    names = {entry.file.name for entry in arrivals}
    replaced = any(entry.file.name in names for entry in found.missing)
    rewritten = replaced or _counted_twice(found, found.missing)
    too_young = any(entry.file.modified_ns > retention_line_ns for entry in found.missing)
    # Compaction keeps every report, and may take in files that no run has seen.
    rewrites = total(entry for entry in arrivals if is_rewrite(entry.file))
    merged = rewrites.reports >= total(found.missing).reports > 0
    renamed = not set(map(_likeness, arrivals)).isdisjoint(map(_likeness, found.missing))
    if rewritten or merged or renamed:
        return Verdict.CONFLICT if found.expired else Verdict.RECOUNT
    return Verdict.RECOUNT if too_young and not found.expired else Verdict.ADD


def entries_after(found: Difference, fresh: Sequence[Entry], recount: bool) -> tuple[Entry, ...]:
    gone = (
        [] if recount else [each._replace(expired=True) for each in found.missing + found.expired]
    )
    return tuple(sorted([*found.kept, *found.merged, *fresh, *gone], key=lambda each: each.file))


def total(entries: Iterable[Entry]) -> TallyChecksum:
    return sum((entry.receipt for entry in entries), TallyChecksum())


def _is_telling(receipt: TallyChecksum) -> bool:
    return receipt.reports >= MIN_TELLING_REPORTS


def _likeness(entry: Entry) -> tuple[TallyChecksum, int | None]:
    """What a file keeps under a new name, and no other file has."""
    return entry.receipt, None if _is_telling(entry.receipt) else entry.file.modified_ns


def _recognize_copies(found: Difference, arrivals: Sequence[Entry]) -> list[Entry]:
    """The same reports under the same name, after a restore or a move to another store."""
    before = {(entry.file.name, entry.receipt) for entry in found.missing}
    after = {(entry.file.name, entry.receipt) for entry in arrivals}
    found.missing = [each for each in found.missing if (each.file.name, each.receipt) not in after]
    found.kept += [each for each in arrivals if (each.file.name, each.receipt) in before]
    return [each for each in arrivals if (each.file.name, each.receipt) not in before]


def _recognize_mergers(found: Difference, arrivals: Sequence[Entry]) -> list[Entry]:
    """A file that is the sum of the oldest or of the newest counted files, gone or not."""
    counted = found.kept + found.missing + found.expired
    counted.sort(key=lambda entry: entry.file.modified_ns)
    ends = _sums_from_either_end(counted)
    rest = []
    for arrival in arrivals:
        if arrival.receipt in ends and _is_telling(arrival.receipt):
            _stand_in(found, [arrival], counted[ends[arrival.receipt]])
            ends = {}  # Its originals cannot be merged a second time.
        else:
            rest.append(arrival)
    return rest


def _sums_from_either_end(entries: Sequence[Entry]) -> dict[TallyChecksum, slice]:
    sums: dict[TallyChecksum, slice] = {}
    first = last = TallyChecksum()
    for count in range(1, len(entries) + 1):
        first, last = first + entries[count - 1].receipt, last + entries[-count].receipt
        if count > 1:
            sums |= {first: slice(count), last: slice(-count, None)}
    return sums


def _stand_in(found: Difference, successors: Sequence[Entry], originals: Sequence[Entry]) -> None:
    names, successor = {entry.file.name for entry in originals}, successors[0].file.name
    found.merged = [
        entry._replace(merged_into=successor) if entry.merged_into in names else entry
        for entry in found.merged
    ]
    found.merged += [e._replace(merged_into=successor) for e in found.kept if e.file.name in names]
    found.kept, found.missing, found.expired = (
        [entry for entry in entries if entry.file.name not in names]
        for entries in (found.kept, found.missing, found.expired)
    )
    found.kept += successors


def _counted_twice(found: Difference, gone: Sequence[Entry]) -> bool:
    """Whether a file that merges the gone ones was counted beside them, in the same run."""
    receipt = total(gone)
    return len(gone) > 1 and _is_telling(receipt) and any(e.receipt == receipt for e in found.kept)
