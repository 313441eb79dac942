"""Bringing one partition's stored tally up to date with its files."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from hushtally.aggregator.batch.options import Partition, RunOptions
from hushtally.aggregator.batch.state.listing import ListedFile
from hushtally.aggregator.batch.state.manifest import Entry, Manifest, Manifests
from hushtally.aggregator.batch.state.reconcile import (
    Difference,
    Verdict,
    compare,
    entries_after,
    judge,
    recognize,
    total,
)
from hushtally.aggregator.batch.summary import Issue, Summary
from hushtally.aggregator.io.progress import progress_bar
from hushtally.aggregator.reports.listing import StoredFile
from hushtally.aggregator.reports.reading import open_parquet
from hushtally.aggregator.reports.writing import is_first_hand
from hushtally.aggregator.tallying.checksum import TallyChecksum
from hushtally.aggregator.tallying.counting import (
    ScanResult,
    Task,
    Workers,
    count_files,
)
from hushtally.aggregator.tallying.groups import Grouping, Tallies
from hushtally.shared.errors import InputError


@dataclass
class Update:
    """Raises InputError where the partition must stay as it was."""

    plan: RunOptions
    partition: Partition
    manifests: Manifests
    workers: Workers
    summary: Summary

    def apply(self, listing: Sequence[ListedFile]) -> None:
        afresh = self.partition in self.plan.recount
        before = Manifest() if afresh else self.manifests.manifest(self.partition)
        found = compare(before.entries, listing)
        asked = self.plan.segments_for(self.partition.metric)
        widened = tuple(sorted({*before.segments, *asked}))
        arrivals, tallies = self._read_arrivals(found, widened)
        fresh = recognize(found, arrivals)
        recount = self._must_recount(found, fresh) or afresh
        # More segments take a recount, which must not lose the reports of files that are gone.
        recount |= widened != before.segments and not (found.expired or found.missing)
        after = Manifest(
            widened if recount else before.segments, entries_after(found, fresh, recount)
        )
        if not afresh and (after == before or not after.entries):
            return

        if fresh != arrivals or after.segments != widened:
            tallies = self._read_again(fresh, after.segments)
        if recount:
            tallies.absorb(self._read_again(found.kept, after.segments))
        else:
            tallies.absorb(self.manifests.tallies(self.partition, self._by(after.segments)))
        self.manifests.save(self.partition, after, tallies, asked)
        self.summary.periods_updated += 1
        self._note_rewrites(sorted(set(arrivals) - set(fresh), key=lambda entry: entry.file))
        self._note_missing(found, recount)

    def _by(self, segments: tuple[str, ...]) -> Grouping:
        return Grouping(self.plan.metrics[self.partition.metric], segments)

    def _read_arrivals(
        self, found: Difference, segments: tuple[str, ...]
    ) -> tuple[list[Entry], Tallies]:
        count = self._count(found.unread, segments)
        for location, message in sorted(count.faults.items(), key=lambda fault: fault[1]):
            self.summary.problem(
                Issue("unreadable_file", message, *self.partition, (str(location),))
            )
        if count.faults and found.missing:
            raise InputError(
                "stays as it was, because a file that cannot be read may hold the reports of "
                f"{self.plan.store / found.missing[0].file.name}, which is changed or gone."
            )
        arrivals = [
            Entry(file, count.files[self.plan.store / file.name].checksum)
            for file in found.unread
            if self.plan.store / file.name not in count.faults
        ]
        return arrivals, count.tallies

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
        files = [StoredFile(self.plan.store / file.name, file.size) for file in listing]
        task = Task(self._by(segments), (InputError,), self.partition.period)
        size = sum(file.size for file in files)
        with progress_bar(f"Tallying {self.partition}", size, "bytes") as bar:
            count = count_files(files, task, self.workers, bar.update)
        _reject_other_metrics(count, self.partition.metric)
        self.summary.files_read += len(files)
        self.summary.reports_read += sum(each.checksum.reports for each in count.files.values())
        return count

    def _must_recount(self, found: Difference, fresh: Sequence[Entry]) -> bool:
        line = self.plan.now - timedelta(days=self.plan.retention_days)
        verdict = judge(found, fresh, self._is_rewrite, int(line.timestamp() * 1e9))
        if verdict is Verdict.CONFLICT:
            raise InputError(
                f"stays as it was: {self.plan.store / found.missing[0].file.name} seems to have "
                f"been rewritten after {total(found.expired).reports:,} of the period's reports "
                f"were deleted. Put it back, or run with --recount {self.partition} to count only "
                "what is left. If the new files hold only new reports, move them aside for one run."
            )
        return verdict is Verdict.RECOUNT

    def _is_rewrite(self, file: ListedFile) -> bool:
        with open_parquet(self.plan.store / file.name) as parquet:
            return not is_first_hand(parquet)

    def _note_rewrites(self, known: Sequence[Entry]) -> None:
        if known:
            self._note("rewritten", "hold reports that were counted before, and add none", known)

    def _note_missing(self, found: Difference, recounted: bool) -> None:
        if not found.missing:
            return
        reports = f"{total(found.missing).reports:,} reports"
        if recounted:
            what = f"of {reports} were replaced or removed, so the period was counted again"
            self._note("recounted", what, found.missing)
        else:
            what = f"are gone. Their {reports} stay counted, unless you --recount {self.partition}"
            self._note("files_gone", what, found.missing)

    def _note(self, kind: str, what: str, entries: Sequence[Entry]) -> None:
        files = tuple(str(self.plan.store / entry.file.name) for entry in entries)
        message = f"{self.partition}: {len(files):,} file(s) {what}."
        self.summary.notice(Issue(kind, message, *self.partition, files))


def _reject_other_metrics(count: ScanResult, metric: str) -> None:
    """A scan passes over the rows of other metrics, which must not go unsaid here."""
    for location, scanned in count.files.items():
        if not scanned.checksum.reports:
            with open_parquet(location) as file:
                if file.metadata.num_rows:
                    count.faults[location] = f"{location}: holds no reports of {metric}."
