"""Listing a store, by metric and period."""

from typing import NamedTuple

from hushtally.aggregator.batch.options import Deployment, Partition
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


class StoreListing(NamedTuple):
    files: dict[Partition, list[ListedFile]]
    unlisted: list[str]
    """Files and folders that could not be listed, by their path from the store's root."""

    def may_hide(self, file: ListedFile) -> bool:
        return any(f"{file.name}/".startswith(f"{path}/") for path in self.unlisted)


def list_store(deployment: Deployment, summary: Summary) -> StoreListing:
    store, listing = deployment.store, StoreListing({}, [])
    start = len(store.path.rstrip("/")) + 1
    results = f"{deployment.out.path}/" if deployment.out.is_local == store.is_local else ()
    partitions: dict[str, Partition | None] = {}
    not_parquet = []

    def note_fault(path: str, reason: str) -> None:
        if path == store.path:
            refuse_path(path, reason)
        listing.unlisted.append(path[start:])
        summary.problem(Issue("unreadable_file", f"{path}: {reason}", files=(path,)))

    for path, size, modified_ns in store.files(note_fault):
        if path.startswith(results):
            continue
        folder, name = path.rpartition("/")[0], path[start:]
        if folder not in partitions:
            partitions[folder] = _partition_of(store / name)
        if not name.lower().endswith(PARQUET_SUFFIXES):
            not_parquet.append(str(store / name))
        elif partition := partitions[folder]:
            listing.files.setdefault(partition, []).append(ListedFile(name, size, modified_ns))
        else:
            file = str(store / name)
            message = f"{file}: is not under metric=NAME/period=YYYY-MM-DD, so is not counted."
            summary.problem(Issue("misplaced_file", message, files=(file,)))
    if not_parquet:
        message = f"Passed over {len(not_parquet)} file(s) not named *.parquet: {not_parquet[0]}"
        summary.notice(Issue("not_parquet", message, files=tuple(not_parquet)))
    return listing


def list_folder(store: Location, folder: Location) -> list[ListedFile]:
    start = len(store.path.rstrip("/")) + 1
    return [ListedFile(path[start:], size, time) for path, size, time in folder.files()]


def _partition_of(location: Location) -> Partition | None:
    keys = folder_keys(location)
    try:
        return Partition(keys["metric"], stored_period(keys["period"]))
    except (KeyError, InputError):
        return None
