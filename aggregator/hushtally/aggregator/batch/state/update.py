"""Bringing one partition's stored tally up to date with its files.

The rule: a count is lowered, or a file is added to it, only where no counted report can be lost or
doubled. Otherwise the tally stands, until the operator says what the files hold.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from hushtally.aggregator.batch.options import Deployment, Partition, Remedy
from hushtally.aggregator.batch.state.copies import identify_copies
from hushtally.aggregator.batch.state.listing import ListedFile
from hushtally.aggregator.batch.state.manifest import (
    FOREIGN,
    Entry,
    Manifest,
    Manifests,
    foreign_id,
)
from hushtally.aggregator.batch.state.overlap import overlap
from hushtally.aggregator.batch.state.pruned import PrunedTally
from hushtally.aggregator.batch.state.reconcile import NewFile, Reconciliation, sources_of, total
from hushtally.aggregator.batch.state.replaced import KEPT_DAYS, ReplacedTallies
from hushtally.aggregator.batch.summary import Issue, Summary
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.io.progress import progress_bar
from hushtally.aggregator.reports.listing import StoredFile
from hushtally.aggregator.reports.reading import open_parquet
from hushtally.aggregator.tallying.arrival import AGE
from hushtally.aggregator.tallying.checksum import TallyChecksum
from hushtally.aggregator.tallying.counting import ScanResult, Task, Workers, count_files
from hushtally.aggregator.tallying.groups import Grouping, Tallies
from hushtally.shared.errors import InputError

_IGNORED = "*"
"""The `duplicate_of` of a file that --ignore has set aside."""


class UnprovenFilesError(InputError):
    """Files that may repeat counted reports."""

    def __init__(self, message: str, files: tuple[str, ...]) -> None:
        super().__init__(message)
        self.files = files


@dataclass
class Update:
    """Raises InputError where the partition must stay as it was."""

    deployment: Deployment
    partition: Partition
    manifests: Manifests
    workers: Workers
    summary: Summary
    pruned: PrunedTally | None = None
    """The tally that `prune` relied on, if the state is older."""

    def apply(
        self, listing: Sequence[ListedFile], asked: tuple[str, ...], remedy: Remedy | None
    ) -> None:
        """`asked` are the segments that this run wants kept apart."""
        from_nothing = remedy is Remedy.RECOUNT
        before = Manifest() if from_nothing else self.manifests.manifest(self.partition)
        state = Reconciliation(before, listing)
        widened = tuple(sorted({*before.segments, *asked}))
        files, tallies = self.read_new(state, widened)
        identified = identify_copies(files, state.entries, self.deployment.store)
        state.sort_by_ids(self._with_known_sources(identified) if from_nothing else identified)
        state.match_checksums()
        self._settle_unproven(state, before, remedy)
        if remedy not in (Remedy.IGNORE, Remedy.RECOUNT):
            self._refuse_older_state(state)
        # More segments take a recount, which must not lose the reports of files that are gone.
        recount = (
            from_nothing or bool(state.extended) or (widened != before.segments and not state.gone)
        )
        segments = widened if recount else before.segments
        after = _noting_foreign(
            replace(before, segments=segments, entries=state.entries, asked=asked), state.added
        )
        if not (from_nothing or self.pruned) and (after == before or not after.entries):
            return

        wanted = {entry.file: entry for entry in (state.counted if recount else state.added)}
        read = {new.entry.file for new in files}
        if after.segments != widened or not read <= wanted.keys():
            tallies, read = Tallies(), set()
        tallies.absorb(self._read_again([wanted[f] for f in wanted.keys() - read], after.segments))
        if from_nothing:
            self._keep_replaced(tallies)
        elif not recount and wanted:
            tallies.absorb(self.manifests.tallies(self.partition, self._grouping(after.segments)))
        generation = self.pruned.generation if self.pruned else 0
        is_changed = recount or wanted or self.partition not in self.manifests.versions
        self.manifests.save(self.partition, after, tallies if is_changed else None, generation)
        self.summary.periods_updated += replace(after, asked=before.asked) != before or from_nothing
        self._note_changes(state, files)

    def read_new(
        self, state: Reconciliation, segments: tuple[str, ...]
    ) -> tuple[list[NewFile], Tallies]:
        count = self._count(state.unread, segments)
        for location, message in sorted(count.faults.items(), key=lambda fault: fault[1]):
            self.summary.problem(
                Issue("unreadable_file", message, *self.partition, (str(location),))
            )
        if count.faults and state.just_gone:
            raise InputError(
                "stays as it was, because a file that cannot be read may hold the reports of "
                f"{self._location(state.just_gone[0])}, which is changed or gone."
            )
        files = []
        for file in state.unread:
            if (location := self.deployment.store / file.name) not in count.faults:
                checksum, origin, _ = count.files[location]
                entry = Entry(file, checksum, origin.sources or foreign_id(file, checksum))
                files.append(NewFile(entry, origin))
        return files, count.tallies

    def _with_known_sources(self, files: Sequence[NewFile]) -> list[NewFile]:
        """A recount forgets the tally, but not which files were shown to hold which."""
        known = {}
        with suppress(InputError, OSError):  # It may be what the recount is for.
            entries = self.manifests.manifest(self.partition).entries
            known = {(each.file.name, each.checksum): each.sources for each in entries}
        return [
            NewFile(entry._replace(sources=ids), origin._replace(sources=ids))
            if len(ids := known.get((entry.file.name, entry.checksum), frozenset())) > 1
            else NewFile(entry, origin)
            for entry, origin in files
        ]

    def _settle_unproven(
        self, state: Reconciliation, before: Manifest, remedy: Remedy | None
    ) -> None:
        if state.extended and state.gone:
            raise self._refusal(state, state.extended, can_settle=False)
        if state.unproven and remedy is None and self._may_repeat(state, not before.entries):
            raise self._refusal(state, state.unproven, can_settle=True)
        for entry, _ in state.unproven:
            if remedy is Remedy.IGNORE:
                state.duplicates.append(entry._replace(duplicate_of=_IGNORED))
            else:
                state.add(entry)

    def _refuse_older_state(self, state: Reconciliation) -> None:
        if self.pruned:
            later = [each for each in state.added if each.file.modified_ns > self.pruned.newest_ns]
            lost = self.pruned.reports - (total(state.counted) - total(later)).reports
            if lost > 0:
                raise InputError(
                    f"stays as it was: its tally lacks {lost:,} reports that `prune` has deleted. "
                    f"Restore a later backup of {self.deployment.state}. If there is none, "
                    f"--ignore {self.partition} goes on without them."
                )

    def _may_repeat(self, state: Reconciliation, is_first_count: bool) -> bool:
        """Whether the unproven files may repeat counted rows. Ruling it out takes every file."""
        new, counted = [each.entry for each in state.unproven], sources_of(state.counted)
        if state.gone or sources_of(new) & counted:
            return True
        newest, added = max(entry.file.modified_ns for entry in new), set(state.added)
        old = [
            self._location(entry)
            for entry in state.counted
            if entry.checksum.reports and (entry not in added or entry.file.modified_ns <= newest)
        ]
        if not old:
            return False
        found = overlap(list(map(self._location, new)), total(new).reports, old, self._grouping(()))
        origins = [each.origin for each in state.unproven]
        is_merged = any(origin.copied_from is not None for origin in origins)
        is_related = any(o.sources or counted & (o.copied_from or frozenset()) for o in origins)
        # Unless other tools write this period's reports, it may be one part of a compaction.
        is_expected = is_first_count or any(
            all(each.startswith(FOREIGN) for each in entry.sources) for entry in state.counted
        )
        return (
            found.beyond_coincidence
            or (found.mostly_old and (is_related or not is_expected))
            or (found.holds_a_file and (is_merged or not is_first_count))
        )

    def _refusal(
        self, state: Reconciliation, files: Sequence[NewFile], *, can_settle: bool
    ) -> UnprovenFilesError:
        new, gone, partition = [each.entry for each in files], state.gone, self.partition
        reports, counted = total(new).reports, total(state.counted).reports
        present = counted - total(gone).reports + total(e.entry for e in state.unproven).reports
        message = f"stays as it was: {self._named(new)} may repeat reports that are counted"
        if gone:
            message += f", such as the {total(gone).reports:,} of {self._named(gone)}, now gone"
        if can_settle:
            message += (
                f". If all {reports:,} are new, run once with --add {partition} (making "
                f"{counted + reports:,}). If none is, use --ignore {partition} ({counted:,})"
            )
        message += (
            f". If the folder holds every report once, or you restore it so, use --recount "
            f"{partition} ({present:,} as it is now)."
        )
        named = (*new, *(state.just_gone or gone))
        return UnprovenFilesError(message, tuple(str(self._location(entry)) for entry in named))

    def _named(self, entries: Sequence[Entry]) -> str:
        more = f" and {len(entries) - 1:,} more file(s)" if len(entries) > 1 else ""
        return f"{self._location(entries[0])}{more}"

    def _keep_replaced(self, tallies: Tallies) -> None:
        kept = ReplacedTallies(self.deployment, self.manifests).keep(self.partition, tallies)
        if kept:
            message = (
                f"{self.partition}: was counted again, and has {tallies.reports():,} reports in "
                f"place of {kept.reports:,}. For {KEPT_DAYS} days, --restore "
                f"{self.partition}/{kept.generation} undoes that."
            )
            self.summary.notice(Issue("recounted", message, *self.partition))

    def _location(self, entry: Entry) -> Location:
        return self.deployment.store / entry.file.name

    def _grouping(self, segments: tuple[str, ...]) -> Grouping:
        return Grouping(self.deployment.metrics[self.partition.metric], (*segments, AGE))

    def _read_again(self, entries: Sequence[Entry], segments: tuple[str, ...]) -> Tallies:
        count = self._count([entry.file for entry in entries], segments)
        if count.faults:
            raise InputError(f"stays as it was. {min(count.faults.values())}")
        if sum((each.checksum for each in count.files.values()), TallyChecksum()) != total(entries):
            raise InputError(
                "stays as it was, because a file's content changed but not its size or time. "
                f"Run with --recount {self.partition}."
            )
        return count.tallies

    def _count(self, listing: Sequence[ListedFile], segments: tuple[str, ...]) -> ScanResult:
        files = [StoredFile(self.deployment.store / file.name, file.size) for file in listing]
        task = Task(self._grouping(segments), (InputError,), self.partition.period)
        size = sum(file.size for file in files)
        with progress_bar(f"Tallying {self.partition}", size, "bytes") as bar:
            count = count_files(files, task, self.workers, bar.update)
        _reject_other_metrics(count, self.partition.metric)
        self.summary.files_read += len(files)
        self.summary.reports_read += sum(each.checksum.reports for each in count.files.values())
        return count

    def _note_changes(self, state: Reconciliation, files: Sequence[NewFile]) -> None:
        added = {entry.file for entry in state.added}
        if known := [new.entry for new in files if new.entry.file not in added]:
            self._note("rewritten", "hold reports that were counted before, and add none", known)
        if gone := state.just_gone:
            stay = f"Their {total(gone).reports:,} reports stay counted"
            self._note(
                "files_gone", f"are gone. {stay}, unless you --recount {self.partition}", gone
            )

    def _note(self, kind: str, what: str, entries: Sequence[Entry]) -> None:
        files = tuple(sorted(str(self._location(entry)) for entry in entries))
        message = f"{self.partition}: {len(files):,} file(s) {what}."
        self.summary.notice(Issue(kind, message, *self.partition, files))


def _noting_foreign(manifest: Manifest, added: Sequence[Entry]) -> Manifest:
    foreign = [entry for entry in added if any(each.startswith(FOREIGN) for each in entry.sources)]
    if not foreign:
        return manifest
    newest = max(manifest.foreign_ns, *(entry.file.modified_ns for entry in foreign))
    day = datetime.fromtimestamp(newest // 10**9, UTC).date()
    return replace(manifest, foreign_ns=newest, foreign_day=str(day))


def _reject_other_metrics(count: ScanResult, metric: str) -> None:
    """A scan passes over the rows of other metrics, which must not go unsaid here."""
    for location, scanned in count.files.items():
        if not scanned.checksum.reports:
            with open_parquet(location) as file:
                if file.metadata.num_rows:
                    count.faults[location] = f"{location}: holds no reports of {metric}."
