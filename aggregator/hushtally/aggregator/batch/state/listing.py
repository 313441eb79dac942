"""Listing a store, by metric and period."""

from typing import NamedTuple

from hushtally.aggregator.batch.options import Partition, RunOptions
from hushtally.aggregator.batch.summary import Issue, Summary
from hushtally.aggregator.io.locations import Location, refuse_path
from hushtally.aggregator.reports.listing import PARQUET_SUFFIXES, folder_keys, stored_period
from hushtally.shared.errors import InputError


class ListedFile(NamedTuple):
    """A file as the store's listing shows it. Any difference makes it another file."""

    name: str
    """Its path from the store's root, so that a store can move."""
    size: int
    modified_ns: int


class Survey(NamedTuple):
    listings: dict[Partition, list[ListedFile]]
    unlisted: list[str]
    """Files and folders that could not be listed, by their path from the store's root."""

    def may_hide(self, file: ListedFile) -> bool:
        return any(f"{file.name}/".startswith(f"{path}/") for path in self.unlisted)


def survey(plan: RunOptions, summary: Summary) -> Survey:
    partitions: dict[Partition, list[ListedFile]] = {}
    start = len(plan.store.path.rstrip("/")) + 1
    not_parquet = []
    unlisted = []

    def note_fault(path: str, reason: str) -> None:
        if path == plan.store.path:
            refuse_path(path, reason)
        unlisted.append(path[start:])
        summary.problem(Issue("unreadable_file", f"{path}: {reason}", files=(path,)))

    for info in plan.store.files(note_fault):
        location = Location(plan.store.filesystem, info.path)
        if str(location).startswith(f"{plan.out}/"):
            continue
        if not location.name.lower().endswith(PARQUET_SUFFIXES):
            not_parquet.append(str(location))
        elif partition := _partition_of(location):
            listed = ListedFile(info.path[start:], info.size, info.mtime_ns)
            partitions.setdefault(partition, []).append(listed)
        else:
            message = f"{location}: is not under metric=NAME/period=YYYY-MM-DD, so is not counted."
            summary.problem(Issue("misplaced_file", message, files=(str(location),)))
    if not_parquet:
        message = f"Passed over {len(not_parquet)} file(s) not named *.parquet: {not_parquet[0]}"
        summary.notice(Issue("not_parquet", message, files=tuple(not_parquet)))
    return Survey(partitions, unlisted)


def _partition_of(location: Location) -> Partition | None:
    keys = folder_keys(location)
    try:
        return Partition(keys["metric"], stored_period(keys["period"]))
    except (KeyError, InputError):
        return None
