"""One run, from the store's listing to summary.json."""

from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, suppress
from dataclasses import replace

from hushtally.aggregator.batch.cache import Cache, CacheKey
from hushtally.aggregator.batch.options import Partition, Remedy, RunOptions
from hushtally.aggregator.batch.publish import publish
from hushtally.aggregator.batch.results import MetricResults
from hushtally.aggregator.batch.source import ResultSource
from hushtally.aggregator.batch.state.listing import (
    ListedFile,
    StoreListing,
    list_state,
    list_store,
)
from hushtally.aggregator.batch.state.lock import locked
from hushtally.aggregator.batch.state.manifest import Manifests, listing_digest
from hushtally.aggregator.batch.state.pruned import PrunedPeriods
from hushtally.aggregator.batch.state.replaced import ReplacedTallies
from hushtally.aggregator.batch.state.update import UnprovenFilesError, Update
from hushtally.aggregator.batch.summary import Issue, Summary, cause_of
from hushtally.aggregator.errors import DamagedFileError
from hushtally.aggregator.io.locations import DRAFT_SUFFIX
from hushtally.aggregator.io.lock import BusyError
from hushtally.aggregator.io.output import json_text, write_text
from hushtally.aggregator.io.progress import progress_bar
from hushtally.aggregator.reports.losses import copy_notes
from hushtally.aggregator.reports.stored_tallies import TALLIES_FOLDER
from hushtally.aggregator.tallying.counting import Workers
from hushtally.shared.errors import InputError
from hushtally.shared.messages import shown

SUMMARY = "summary.json"


def run(options: RunOptions, workers: Workers, wait_seconds: float) -> Summary:
    options.check_places()
    summary = Summary()
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(options.state, wait_seconds))
            metrics = options.metrics.with_remembered(options.state, remember=True)
            _work(replace(options, metrics=metrics), workers, summary)
            _write_summary(options, summary)
        except BusyError:
            raise
        except Exception as error:
            summary.problems.append(Issue("stopped", cause_of(error)))
            _write_failure(options, summary)
            raise
    return summary


def _work(options: RunOptions, workers: Workers, summary: Summary) -> None:
    # The state is listed first. A counted file newer than the store's listing would seem removed.
    state_files = list_state(options.state)
    _sweep_drafts(options, state_files)
    manifests = Manifests(options.state, state_files)
    _restore(options, manifests, summary)
    _update(options, manifests, workers, summary)
    copy_notes(options.store, options.state / TALLIES_FOLDER)
    _note_missing_roll_ups(options, summary)
    cache = Cache(options.state, state_files)
    decoders = dict(_decoders(options, manifests, summary))
    keys = _decode_all(decoders, cache, summary)
    try:
        publish(options, ResultSource(options, cache, keys, decoders), summary)
    except DamagedFileError:
        cache.drop_damaged(keys)
        keys = _decode_all(decoders, cache, summary)
        publish(options, ResultSource(options, cache, keys, decoders), summary)
    cache.drop_replaced(keys, options.now.date())


def _restore(options: RunOptions, manifests: Manifests, summary: Summary) -> None:
    replaced = ReplacedTallies(options, manifests)
    replaced.expire()
    for partition, generation in options.restore.items():
        try:
            if partition.metric not in options.metrics:
                raise InputError("no --metrics file declares its metric.")
            summary.notice(Issue("restored", replaced.restore(partition, generation), *partition))
        except InputError as error:
            raise InputError(f"--restore {partition}: {error}") from None


def _update(options: RunOptions, manifests: Manifests, workers: Workers, summary: Summary) -> None:
    listing, behind = list_store(options, summary), PrunedPeriods(options).ahead_of(manifests)
    stale = _stale_partitions(options, manifests, listing.files, behind.keys(), summary)
    with progress_bar("Updating", len(stale), "periods") as bar:
        for partition in stale:
            remedy = options.remedies.get(partition, Remedy.ADD if options.add_all else None)
            try:
                _refuse_hidden_files(partition, manifests, listing)
                update = Update(
                    options, partition, manifests, workers, summary, behind.get(partition)
                )
                files = listing.files.get(partition, [])
                update.apply(files, options.segments_for(partition.metric), remedy)
            except (InputError, OSError, MemoryError) as error:  # A failed cluster stops the run.
                named = error.files if isinstance(error, UnprovenFilesError) else ()
                message = f"{partition}: {cause_of(error)}"
                summary.problem(Issue("not_updated", message, *partition, named))
            bar.update()


def _refuse_hidden_files(partition: Partition, manifests: Manifests, listing: StoreListing) -> None:
    """A counted file that cannot be listed must not be taken for deleted."""
    entries = manifests.manifest(partition).entries if listing.unlisted else []
    if any(listing.may_hide(entry.file) for entry in entries):
        raise InputError("some of its files cannot be listed, so it keeps its tally.")


def _note_missing_roll_ups(options: RunOptions, summary: Summary) -> None:
    for roll_up in options.roll_ups:
        if names := [
            name
            for name, versions in options.metrics.items()
            if {metric.period for metric in versions.values()} - {"day", roll_up}
        ]:
            message = f"--roll-up {roll_up} leaves out {', '.join(names)}: only days roll up."
            summary.notice(Issue("not_rolled_up", message))


def _sweep_drafts(options: RunOptions, state_files: Sequence[str]) -> None:
    """Deletes the half-written files that a killed run left behind."""
    in_out = [info.base_name for info in options.out.children()]
    for folder, paths in ((options.out, in_out), (options.state, state_files)):
        for path in paths:
            if path.endswith(DRAFT_SUFFIX) and path.rpartition("/")[2].startswith("."):
                (folder / path).remove()


def _stale_partitions(
    options: RunOptions,
    manifests: Manifests,
    listings: Mapping[Partition, Sequence[ListedFile]],
    behind: Set[Partition],
    summary: Summary,
) -> list[Partition]:
    partitions = sorted(
        filter(options.covers, listings.keys() | manifests.versions.keys() | behind)
    )
    if unknown := options.remedies.keys() - set(partitions):
        flag = options.remedies[min(unknown)].value
        raise InputError(f"--{flag} {min(unknown)}: this run has no such metric and period.")
    for name in sorted({partition.metric for partition in partitions} - options.metrics.keys()):
        message = f"No --metrics file declares {shown(name)}, so it has no results."
        has_files = any(each.metric == name and each in listings for each in partitions)
        (summary.problem if has_files else summary.notice)(Issue("unknown_metric", message, name))

    segments = {name: options.segments_for(name) for name in options.metrics}

    def is_stale(partition: Partition) -> bool:
        version = manifests.versions.get(partition)
        listing = listing_digest(listings.get(partition, []), segments[partition.metric])
        is_forced = partition in options.remedies or partition in behind
        return is_forced or version is None or version.listing != listing

    return [each for each in partitions if each.metric in options.metrics and is_stale(each)]


def _decoders(
    options: RunOptions, manifests: Manifests, summary: Summary
) -> Iterator[tuple[str, MetricResults]]:
    for name in options.metrics:
        try:
            yield name, MetricResults(options, name, manifests)
        except (InputError, OSError) as error:
            summary.problem(Issue("not_decoded", f"{name}: {cause_of(error)}", name))


def _decode_all(
    decoders: Mapping[str, MetricResults], cache: Cache, summary: Summary
) -> list[CacheKey]:
    """Gives the keys that hold a result."""
    keys = []
    for results in decoders.values():
        windows = _decode(results, results.keys(), cache, summary)
        cuts = _decode(results, results.cut_keys(windows, cache.group_names), cache, summary)
        keys += windows + cuts
        results.release()
    return keys


def _decode(
    results: MetricResults, keys: list[CacheKey], cache: Cache, summary: Summary
) -> list[CacheKey]:
    if not (missing := [key for key in keys if key not in cache]):
        return keys
    name, failed = keys[0].window.metric, set()
    with progress_bar(f"Decoding {name}", len(missing), "results") as bar:
        for key in missing:
            try:
                for each, entry in results.decode(key).items():
                    cache.put(each, entry)
                    summary.results_decoded += len(entry.groups)
            except Exception as error:  # Not even a bug in one estimator may stop the others.
                failed.add(key)
                message = f"{key.window}: {cause_of(error)}"
                issue = Issue("not_decoded", message, name, key.window.start)
                if issue not in summary.problems:  # A window may be decoded at several ages.
                    summary.problem(issue)
            bar.update()
    return [key for key in keys if key not in failed] if failed else keys


def _write_failure(options: RunOptions, summary: Summary) -> None:
    """The last run's summary must not go on saying that all is well, even on a full disk."""
    try:
        _write_summary(options, summary)
    except OSError:
        with suppress(OSError):
            (options.out / SUMMARY).remove()
            _write_summary(options, Summary(problems=summary.problems[-1:]))


def _write_summary(options: RunOptions, summary: Summary) -> None:
    started = {"started": options.now.isoformat(timespec="seconds")}
    write_text(json_text(summary.document() | started), options.out / SUMMARY)
