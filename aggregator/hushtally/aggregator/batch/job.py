"""One run, from the store's listing to summary.json."""

from collections.abc import Mapping, Sequence

from pyarrow import fs

from hushtally.aggregator.batch.cache import Cache, CacheKey
from hushtally.aggregator.batch.options import Partition, RunOptions
from hushtally.aggregator.batch.publish import publish
from hushtally.aggregator.batch.results import MetricResults
from hushtally.aggregator.batch.state.listing import ListedFile, Survey, survey
from hushtally.aggregator.batch.state.lock import turn
from hushtally.aggregator.batch.state.manifest import Manifests, listing_digest
from hushtally.aggregator.batch.state.update import Update
from hushtally.aggregator.batch.summary import Issue, Summary, cause_of
from hushtally.aggregator.errors import DamagedFileError
from hushtally.aggregator.io.locations import DRAFT_SUFFIX, Location
from hushtally.aggregator.io.output import json_text, write_text
from hushtally.aggregator.io.progress import progress_bar
from hushtally.aggregator.reports.listing import is_store
from hushtally.aggregator.tallying.counting import Workers
from hushtally.shared.errors import InputError
from hushtally.shared.messages import shown

SUMMARY = "summary.json"


def run(plan: RunOptions, workers: Workers, wait_seconds: float) -> Summary:
    _check_places(plan)
    summary = Summary()
    with turn(plan.state, wait_seconds):
        try:
            _work(plan, workers, summary)
        except Exception as error:
            # Or the last run's summary would go on saying that all is well.
            summary.problems.append(Issue("stopped", cause_of(error)))
            _write_summary(plan, summary)
            raise
        _write_summary(plan, summary)
    return summary


def _work(plan: RunOptions, workers: Workers, summary: Summary) -> None:
    _sweep_drafts(plan)
    # In this order, no manifest names a file newer than the listing, which would seem removed.
    manifests = Manifests(plan.state)
    found = survey(plan, summary)
    stale = _stale_partitions(plan, manifests, found.listings, summary)
    with progress_bar("Updating", len(stale), "periods") as bar:
        for partition in stale:
            try:
                _refuse_hidden_files(partition, manifests, found)
                update = Update(plan, partition, manifests, workers, summary)
                update.apply(found.listings.get(partition, []))
            except (InputError, OSError, MemoryError) as error:  # A failed cluster stops the run.
                summary.problem(Issue("not_updated", f"{partition}: {cause_of(error)}", *partition))
            bar.update()
    cache = Cache(plan.state)
    slots = [
        slot for name in plan.metrics for slot in _decode(plan, name, manifests, cache, summary)
    ]
    try:
        publish(plan, slots, cache, summary)
    except DamagedFileError:
        for name in {slot.stretch.metric for slot in cache.drop_damaged(slots)}:
            _decode(plan, name, manifests, cache, summary)
        publish(plan, slots, cache, summary)
    cache.drop_replaced(slots)


def _refuse_hidden_files(partition: Partition, manifests: Manifests, found: Survey) -> None:
    """Files that cannot be listed are not gone, so their period must not be counted anew."""
    entries = manifests.manifest(partition).entries if found.unlisted else []
    if any(found.may_hide(entry.file) for entry in entries):
        raise InputError("some of its files cannot be listed, so it keeps its tally.")


def _check_places(plan: RunOptions) -> None:
    if plan.store.info().type != fs.FileType.Directory:
        raise InputError(f"{plan.store}: no such folder of reports.")
    if plan.out.info().is_file:
        raise InputError(f"{plan.out}: is a file. Name a folder for the results.")
    if str(plan.store) == str(plan.out):
        raise InputError("Give the results a folder of their own, apart from the store.")
    if is_store(plan.out):
        raise InputError(f"--out {plan.out}: is a store of reports. Are --store and --out swapped?")


def _sweep_drafts(plan: RunOptions) -> None:
    """Those that a killed run left behind."""
    filesystem = plan.out.filesystem
    in_state = fs.FileSelector(plan.state.path, allow_not_found=True, recursive=True)
    for info in [*plan.out.children(), *filesystem.get_file_info(in_state)]:
        if info.base_name.startswith(".") and info.base_name.endswith(DRAFT_SUFFIX):
            Location(filesystem, info.path).remove()


def _stale_partitions(
    plan: RunOptions,
    manifests: Manifests,
    listings: Mapping[Partition, Sequence[ListedFile]],
    summary: Summary,
) -> list[Partition]:
    partitions = sorted(filter(plan.covers, listings.keys() | manifests.versions.keys()))
    if unknown := plan.recount.difference(partitions):
        raise InputError(f"--recount {min(unknown)}: this run has no such metric and period.")
    for name in sorted({partition.metric for partition in partitions} - plan.metrics.keys()):
        message = f"No --metrics file declares {shown(name)}, so it has no results."
        has_files = any(each.metric == name and each in listings for each in partitions)
        (summary.problem if has_files else summary.notice)(Issue("unknown_metric", message, name))

    def is_stale(partition: Partition) -> bool:
        version, segments = manifests.versions.get(partition), plan.segments_for(partition.metric)
        listing = listing_digest(listings.get(partition, []), segments)
        return partition in plan.recount or version is None or version.listing != listing

    return [each for each in partitions if each.metric in plan.metrics and is_stale(each)]


def _decode(
    plan: RunOptions, name: str, manifests: Manifests, cache: Cache, summary: Summary
) -> list[CacheKey]:
    """The slots of one metric that hold a result."""
    results = MetricResults(plan, name, manifests)
    try:
        slots = results.slots()
    except (InputError, OSError) as error:
        summary.problem(Issue("not_decoded", f"{name}: {cause_of(error)}", name))
        return []
    filled = []
    with progress_bar(f"Decoding {name}", len(slots), "results") as bar:
        for slot in slots:
            try:
                if slot not in cache:
                    decoded = results.decode(slot.stretch)
                    cache.put(slot, decoded)
                    summary.results_decoded += len(decoded.groups)
                filled.append(slot)
            except Exception as error:  # Not even a bug in one estimator may stop the others.
                message = f"{slot.stretch}: {cause_of(error)}"
                summary.problem(Issue("not_decoded", message, name, slot.stretch.start))
            bar.update()
    return filled


def _write_summary(plan: RunOptions, summary: Summary) -> None:
    started = {"started": plan.now.isoformat(timespec="seconds")}
    write_text(json_text(summary.document() | started), plan.out / SUMMARY)
