"""Which of a period's files are shown to hold only new reports, or only counted ones.

There are two kinds of evidence: the ids in the footers that Hushtally writes, and checksums that
add up. A file that neither accounts for is left `unproven`. Nothing here opens a file.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from hushtally.aggregator.batch.state.listing import ListedFile
from hushtally.aggregator.batch.state.manifest import FOREIGN, Entry, Manifest, foreign_id
from hushtally.aggregator.reports.origin import Origin
from hushtally.aggregator.tallying.checksum import TallyChecksum

# Smaller sets of reports often have equal checksums by coincidence, if the metric has few values.
MIN_MATCHED_REPORTS = 100


class NewFile(NamedTuple):
    entry: Entry
    origin: Origin


class Reconciliation:
    """A manifest beside a listing. The stored tally and `added` make up the sum of `counted`."""

    def __init__(self, manifest: Manifest, listing: Sequence[ListedFile]) -> None:
        self._manifest, files = manifest, set(listing)
        entries = [entry._replace(gone=entry.file not in files) for entry in manifest.entries]
        self._was_present = {entry.file for entry in manifest.entries if not entry.gone}
        self.counted = [entry for entry in entries if not entry.duplicate_of]
        self.duplicates = [entry for entry in entries if entry.duplicate_of]
        known = {entry.file for entry in entries}
        self.unread = [file for file in listing if file not in known]
        self.added: list[Entry] = []
        self.unproven: list[NewFile] = []
        self.extended: list[NewFile] = []
        """Compacted files that hold counted files and others too, which takes a recount."""

    @property
    def gone(self) -> list[Entry]:
        return [entry for entry in self.counted if entry.gone]

    @property
    def just_gone(self) -> list[Entry]:
        """Deleted or changed since the last run."""
        return [entry for entry in self.gone if entry.file in self._was_present]

    @property
    def entries(self) -> tuple[Entry, ...]:
        present = [entry for entry in self.duplicates if not entry.gone]
        return tuple(sorted([*self.counted, *present], key=lambda entry: entry.file))

    def add(self, entry: Entry) -> None:
        self.counted.append(entry)
        self.added.append(entry)

    def sort_by_ids(self, files: Iterable[NewFile]) -> None:
        """Makes each file added, a duplicate or unproven, by the ids in its footer."""
        files = self._without_restored(files)
        replaced = {entry.file.name for entry in self.just_gone}
        holders = {source: entry for entry in self.counted for source in entry.sources}
        # Compacted files come first, so that the files inside them are seen to be duplicates.
        for new in sorted(files, key=lambda new: (-len(new.entry.sources), new.entry.file)):
            entry = new.entry
            sharing = list(dict.fromkeys(holders[s] for s in entry.sources if s in holders))
            unknown = entry.sources - holders.keys()
            if any(e.sources == entry.sources and e.checksum != entry.checksum for e in sharing):
                entry = entry._replace(sources=foreign_id(entry.file, entry.checksum))
                self.unproven.append(NewFile(entry, Origin(copied_from=new.entry.sources)))
            elif not unknown:
                self.duplicates.append(entry._replace(duplicate_of=sharing[0].file.name))
            elif entry.file.name in replaced or not self._is_accounted_for(new, unknown):
                self.unproven.append(new)
            elif all(each.sources <= entry.sources for each in sharing):
                self.add(entry)
                if sharing:
                    self._substitute([entry], sharing)
                    self.extended.append(new)
                holders |= dict.fromkeys(entry.sources, entry)
            else:
                self.unproven.append(new)
        self._promote_duplicates()

    def match_checksums(self) -> None:
        """Settle the unproven files that add up to counted ones, all together or each alone."""
        sums = None
        for files in (list(self.unproven), *([new] for new in self.unproven)):
            if files and files[0] in self.unproven:
                sums = sums or dict(self._sums())
                entries = [new.entry for new in files]
                among, chosen = sums.get(total(entries), ([], slice(0)))
                if (originals := among[chosen]) and _is_no_coincidence(files, originals):
                    self.unproven = [new for new in self.unproven if new not in files]
                    self._substitute(entries, originals)
                    sums = None

    def _without_restored(self, files: Iterable[NewFile]) -> list[NewFile]:
        """The same reports under the same name, as after a restore, are the same file."""
        waiting = {(new.entry.file.name, new.entry.checksum): new for new in files}
        for entries in (self.counted, self.duplicates):
            for index, entry in enumerate(entries):
                if entry.gone and (new := waiting.pop((entry.file.name, entry.checksum), None)):
                    entries[index] = entry._replace(file=new.entry.file, gone=False)
        return list(waiting.values())

    def _is_accounted_for(self, new: NewFile, unknown: frozenset[str]) -> bool:
        """Whether the reports under these ids cannot have been counted under others."""
        if not new.entry.checksum.reports:
            return True
        if not self._manifest.entries:
            return bool(new.origin.sources)
        if any(source.startswith(FOREIGN) for source in unknown):
            return False
        # Another tool may have merged it, unseen, into a file that has been counted since.
        days = filter(None, new.origin.received)
        is_later = new.entry.file.modified_ns >= self._manifest.foreign_ns
        return is_later and all(day >= self._manifest.foreign_day for day in days)

    def _promote_duplicates(self) -> None:
        """Count a present duplicate in place of files that are gone, or of several inside it."""
        for entry in list(self.duplicates):
            if not entry.gone and (len(entry.sources) > 1 or self.gone):
                inside = [each for each in self.counted if each.sources <= entry.sources]
                is_better = len(inside) > 1 or any(each.gone for each in inside)
                if is_better and total(inside) == entry.checksum:
                    self._substitute([entry], inside)
        # A compaction was called off, or the files from before it were restored.
        # Try each file that is gone alone, and then (None) all that still are.
        for lost in (*([entry] for entry in self.gone), None) if self.duplicates else ():
            lost = lost or self.gone
            names = {entry.file.name for entry in lost}
            copies = [
                each for each in self.duplicates if each.duplicate_of in names and not each.gone
            ]
            if copies and total(copies) == total(lost):
                self._substitute(copies, lost)

    def _sums(self) -> Iterator[tuple[TallyChecksum, tuple[list[Entry], slice]]]:
        """The sets that a compaction may have taken. The more are tried, the less a match shows."""
        for entries, least in ((self.counted, 2), (self.gone, 1), (self.just_gone, 1)):
            oldest_first = sorted(entries, key=lambda entry: entry.file.modified_ns)
            for ordered in (oldest_first, oldest_first[::-1]):
                for count, checksum in enumerate(accumulate(e.checksum for e in ordered), 1):
                    if count >= least:
                        yield checksum, (ordered, slice(count))
        yield from ((entry.checksum, ([entry], slice(1))) for entry in self.just_gone)

    def _substitute(self, successors: Sequence[Entry], originals: Sequence[Entry]) -> None:
        """Let files be counted in place of others that hold the same reports."""
        first, *rest = (entry._replace(duplicate_of=None) for entry in successors)
        inherited = sources_of(originals) - sources_of(successors)
        first = first._replace(sources=first.sources | inherited)
        names, leaving = {entry.file.name for entry in originals}, {*originals, *successors}
        self.counted = [*(entry for entry in self.counted if entry not in leaving), first, *rest]
        self.duplicates = [
            entry._replace(duplicate_of=first.file.name) if entry.duplicate_of in names else entry
            for entry in self.duplicates
            if entry not in leaving
        ] + [entry._replace(duplicate_of=first.file.name) for entry in originals]


def total(entries: Iterable[Entry]) -> TallyChecksum:
    return sum((entry.checksum for entry in entries), TallyChecksum())


def sources_of(entries: Iterable[Entry]) -> frozenset[str]:
    return frozenset().union(*(entry.sources for entry in entries))


def _is_no_coincidence(files: Sequence[NewFile], originals: Sequence[Entry]) -> bool:
    checksum, ids = total(originals), sources_of(originals)
    # A sketch's checksum may miss every cell that its reports touch.
    if checksum.reports >= MIN_MATCHED_REPORTS and checksum.value:
        return True
    renamed = {e.file[1:] for e in originals} == {new.entry.file[1:] for new in files}
    return renamed or all(ids & (new.origin.copied_from or frozenset()) for new in files)
