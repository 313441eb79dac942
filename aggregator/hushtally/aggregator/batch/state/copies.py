"""Finding copies of the first release's files, whose only id is their name."""

from collections.abc import Iterable

from hushtally.aggregator.batch.state.manifest import Entry, foreign_id
from hushtally.aggregator.batch.state.reconcile import MIN_MATCHED_REPORTS, NewFile
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.reports.origin import Origin
from hushtally.aggregator.tallying.checksum import TallyChecksum


def identify_copies(
    files: Iterable[NewFile], known: Iterable[Entry], store: Location
) -> list[NewFile]:
    """A copy takes its original's ids. What may be a copy of a deleted file loses its own."""
    alike: dict[tuple[int, TallyChecksum], list[Entry]] = {}
    ids: set[str] = set()
    for entry in known:
        alike.setdefault((entry.file.size, entry.checksum), []).append(entry)
        ids |= entry.sources
    identified = []
    for new in files:
        if new.origin.is_named_only and not new.entry.sources <= ids:
            others = alike.setdefault((new.entry.file.size, new.entry.checksum), [])
            new = _identified(new, others, store)
            others.append(new.entry)
        identified.append(new)
    return identified


def _identified(new: NewFile, alike: Iterable[Entry], store: Location) -> NewFile:
    entry = new.entry
    # Equal tallies are common with few values, and so are equal bytes with few reports.
    is_large = entry.checksum.reports >= MIN_MATCHED_REPORTS
    for other in alike:
        if other.gone:
            if is_large or other.file.modified_ns == entry.file.modified_ns:
                unknown = entry._replace(sources=foreign_id(entry.file, entry.checksum))
                return NewFile(unknown, Origin())
        elif is_large and (store / other.file.name).read() == (store / entry.file.name).read():
            return new._replace(entry=entry._replace(sources=other.sources))
    return new
