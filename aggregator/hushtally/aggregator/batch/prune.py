"""Retention and compaction of a store. Only files that a run has counted are touched.

Each step leaves every count right, so it may be killed anywhere. Reports are in the stored tally
before their file goes. A compacted file is whole, checked and in the manifest before the files in
it go, and it names them, so that readers pass over them meanwhile.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta

from hushtally.aggregator.batch.options import Deployment, Partition
from hushtally.aggregator.batch.state.listing import ListedFile, list_folder, list_state, list_store
from hushtally.aggregator.batch.state.lock import locked
from hushtally.aggregator.batch.state.manifest import Entry, Manifests
from hushtally.aggregator.batch.state.pruned import PrunedPeriods
from hushtally.aggregator.batch.state.reconcile import Reconciliation, sources_of
from hushtally.aggregator.batch.state.update import Update
from hushtally.aggregator.batch.summary import Issue, Summary, cause_of
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.io.progress import progress_bar
from hushtally.aggregator.reports.compaction import DRAFT, compact, mergeable
from hushtally.aggregator.reports.listing import StoredFile
from hushtally.aggregator.reports.losses import remove_copied_notes
from hushtally.aggregator.reports.origin import COMPACTED_PREFIX, origin_of
from hushtally.aggregator.reports.reading import open_parquet
from hushtally.aggregator.reports.stored_tallies import TALLIES_FOLDER
from hushtally.aggregator.tallying.groups import Grouping
from hushtally.aggregator.tallying.threads import Threads
from hushtally.shared.errors import InputError
from hushtally.shared.periods import parse_day, period_end
from hushtally.shared.upload import expiry


@dataclass(frozen=True, kw_only=True)
class PruneOptions(Deployment):
    keep_days: int
    compact: bool
    dry_run: bool

    def end_of(self, partition: Partition) -> date:
        """The first day after the period."""
        lengths = {metric.period for metric in self.metrics[partition.metric].values()}
        return max(period_end(length, parse_day(partition.period)) for length in lengths)

    def is_expired(self, partition: Partition) -> bool:
        kept_until = self.end_of(partition) + timedelta(days=self.keep_days)
        return not self.keep_days or kept_until <= self.now.date()


@dataclass
class PruneSummary(Summary):
    files_deleted: int = 0
    bytes_deleted: int = 0
    files_merged: int = 0
    files_written: int = 0


class _NotCountedError(InputError):
    """A period has files that no run has counted yet. That is a notice, and no problem."""


def prune(options: PruneOptions, wait_seconds: float, say: Callable[[str], object]) -> PruneSummary:
    options.check_places()
    if not options.state.children():
        raise InputError(f"--out {options.out}: has no tallies. Give the --out of `hushtally run`.")
    summary = PruneSummary()
    with locked(options.state, wait_seconds):
        metrics = options.metrics.with_remembered(options.state, remember=False)
        options = replace(options, metrics=metrics)
        manifests = Manifests(options.state, list_state(options.state))
        pruned = PrunedPeriods(options)
        listing = list_store(options, summary)
        for name in sorted({each.metric for each in listing.files} - options.metrics.keys()):
            message = f"No --metrics file declares {name}, so its files stay."
            summary.notice(Issue("unknown_metric", message, name))
        due = sorted(
            each
            for each in listing.files
            if each.metric in options.metrics and (options.compact or options.is_expired(each))
        )
        behind = pruned.ahead_of(manifests)
        counted = [each for each in due if each in manifests.versions and each not in behind]
        expired = {each: listing.files[each] for each in counted if options.is_expired(each)}
        if expired and not options.dry_run:
            pruned.record(expired, manifests)
        with progress_bar("Pruning", len(due), "periods") as bar:
            for partition in due:
                try:
                    if partition in behind:
                        raise InputError("its tally is from an older backup. See `hushtally run`.")
                    if partition not in manifests.versions:
                        raise _NotCountedError("no run has counted it.")
                    period = _Period(options, partition, manifests, summary, say)
                    period.prune(listing.files[partition])
                except (InputError, OSError) as error:
                    message = f"{partition}: keeps its files: {cause_of(error)}"
                    report = summary.notice if type(error) is _NotCountedError else summary.problem
                    report(Issue("not_pruned", message, *partition))
                bar.update()
        if not options.dry_run:
            _remove_expired_notes(options)
    return summary


def _remove_expired_notes(options: PruneOptions) -> None:
    names = {fingerprint: name for name, each in options.metrics.items() for fingerprint in each}

    def is_due(fingerprint: str, period: str) -> bool:
        return fingerprint in names and options.is_expired(Partition(names[fingerprint], period))

    remove_copied_notes(options.store, options.state / TALLIES_FOLDER, is_due)


@dataclass
class _Period:
    options: PruneOptions
    partition: Partition
    manifests: Manifests
    summary: PruneSummary
    say: Callable[[str], object]

    def prune(self, listing: Sequence[ListedFile]) -> None:
        is_expired = self.options.is_expired(self.partition)
        if not is_expired and len(listing) < 2:
            return
        if not self.options.dry_run:
            for folder in {self._location(file).parent for file in listing}:
                if (folder / DRAFT).info().is_file:
                    (folder / DRAFT).remove()
        state = self._reconciled(listing)
        if is_expired:
            self._expire(state)
        else:
            self._compact(state)

    def _reconciled(self, listing: Sequence[ListedFile]) -> Reconciliation:
        """The manifest beside the listing. Of new files, it takes in only those of `--compact`."""
        state = Reconciliation(self.manifests.manifest(self.partition), listing)
        for file in [file for file in state.unread if not _is_compacted(file)]:
            state.unread.remove(file)
            with open_parquet(self._location(file)) as parquet:
                if not origin_of(parquet, file.name).sources:
                    # The counted files are the only means to tell what it holds.
                    raise _NotCountedError(f"no run has counted {self._location(file)}.")
        checked = Summary()
        update = Update(self.options, self.partition, self.manifests, Threads(), checked)
        state.sort_by_ids(update.read_new(state, ())[0])
        if checked.problems:
            raise InputError("a compacted file cannot be read.")
        if state.added or state.unproven or state.just_gone:
            raise _NotCountedError("they have changed since the last run.")
        return state

    def _expire(self, state: Reconciliation) -> None:
        # The tally is about to be the only record, so it must be readable.
        versions = self.options.metrics[self.partition.metric]
        self.manifests.tallies(self.partition, Grouping(versions))
        duplicates = [entry for entry in state.duplicates if not entry.gone]
        counted = [entry for entry in state.counted if not entry.gone]
        if not (files := [entry.file for entry in duplicates + counted]):
            return
        if not self.options.dry_run:
            self._save(state.entries)
            self._delete(duplicates)
            self._save(tuple(e._replace(gone=True) for e in state.entries if not e.duplicate_of))
            self._delete(counted)
            self._remove_empty_folders(files)
        self._count_deleted(files)

    def _compact(self, state: Reconciliation) -> None:
        entries = {self._location(e.file): e for e in state.counted if not e.gone}
        if left_over := self._drop_merged(state):
            self._count_deleted(left_over)
        for files in mergeable([StoredFile(place, e.file.size) for place, e in entries.items()]):
            if not self.options.dry_run:
                self._merge(files, sources_of(entries[file.location] for file in files))
            self.summary.files_merged += len(files)
            self.summary.files_written += 1
            self._tell("merge", f"{len(files):,} files into one")

    def _merge(self, files: Sequence[StoredFile], sources: frozenset[str]) -> None:
        merged = compact(files, sources)
        try:
            listed = list_folder(self.options.store, merged.parent)
            new = [file for file in listed if self._location(file) == merged]
            known = [e.file for e in self.manifests.manifest(self.partition).entries if not e.gone]
            state = self._reconciled([*known, *new])
            if not any(entry.file in new for entry in state.counted):
                raise InputError("they do not hold the reports that were counted from them.")
        except InputError:
            merged.remove()
            raise
        self._drop_merged(state)

    def _drop_merged(self, state: Reconciliation) -> list[ListedFile]:
        """Delete the files whose reports are in a compacted one."""
        safe = sources_of(e for e in state.counted if not e.gone and _is_compacted(e.file))
        merged = [entry for entry in state.duplicates if not entry.gone and entry.sources <= safe]
        if not self.options.dry_run:
            self._save(state.entries)
            self._delete(merged)
            self._save(tuple(entry for entry in state.entries if entry not in merged))
        return [entry.file for entry in merged]

    def _save(self, entries: tuple[Entry, ...]) -> None:
        before = self.manifests.manifest(self.partition)
        if entries != before.entries:
            self.manifests.save(self.partition, replace(before, entries=entries), None)

    def _delete(self, entries: Sequence[Entry]) -> None:
        """Deletes their files, except any that has changed since it was counted."""
        folders = {self._location(entry.file).parent for entry in entries}
        listed = {file for each in folders for file in list_folder(self.options.store, each)}
        # A compacted file goes after those in it, which readers would otherwise count again.
        for entry in sorted(entries, key=lambda entry: len(entry.sources)):
            if entry.file in listed:
                self._location(entry.file).remove()

    def _remove_empty_folders(self, files: Sequence[ListedFile]) -> None:
        """Only once the period has expired, since a collector may write there until then."""
        is_final = expiry(self.options.end_of(self.partition)) < self.options.now.date()
        if is_final and self.options.store.is_local:
            for folder in {self._location(file).parent for file in files}:
                with suppress(OSError):
                    os.rmdir(folder.path)

    def _count_deleted(self, files: Sequence[ListedFile]) -> None:
        self.summary.files_deleted += len(files)
        self.summary.bytes_deleted += sum(file.size for file in files)
        self._tell("delete", f"{len(files):,} file(s)")

    def _tell(self, verb: str, what: str) -> None:
        done = f"would {verb}" if self.options.dry_run else f"{verb}d"
        self.say(f"{self.partition}: {done} {what}.")

    def _location(self, file: ListedFile) -> Location:
        return self.options.store / file.name


def _is_compacted(file: ListedFile) -> bool:
    return file.name.rpartition("/")[2].startswith(COMPACTED_PREFIX)
