"""Listing a store, by metric and period."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from pyarrow import fs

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
    out = deployment.out
    # The results may be kept inside the store.
    skipped = (f"{out.path}/",) if out.is_local == store.is_local else ()
    last_folder, partition, not_parquet = None, None, []

    def note_fault(path: str, reason: str) -> None:
        if path == store.path:
            refuse_path(path, reason)
        listing.unlisted.append(path[start:])
        summary.problem(Issue("unreadable_file", f"{path}: {reason}", files=(path,)))

    for path, size, modified_ns in store.files(note_fault):
        if path.startswith(skipped):
            continue
        folder, name = path.rpartition("/")[0], path[start:]
        if folder != last_folder:
            last_folder, partition = folder, _partition_of(folder)
        if not name.lower().endswith(PARQUET_SUFFIXES):
            not_parquet.append(str(store / name))
        elif partition:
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


def list_state(folder: Location) -> list[str]:
    """The path from `folder` of each file below it. Sizes and times would triple the cost."""
    start = len(folder.path) + 1
    if folder.is_local:
        return [path[start:] for path in _local_paths(folder.path)]
    selector = fs.FileSelector(folder.path, allow_not_found=True, recursive=True)
    return [info.path[start:] for info in folder.filesystem.get_file_info(selector) if info.is_file]


def _local_paths(root: str) -> Iterator[str]:
    folders = [root]
    for folder in folders:
        with suppress(FileNotFoundError), os.scandir(folder) as entries:
            for entry in entries:
                path = f"{folder}/{entry.name}"
                if entry.is_dir():
                    folders.append(path)
                elif entry.is_symlink() and not os.path.exists(path):
                    refuse_path(path, "is a link to something that is not there.")
                else:
                    yield path


def _partition_of(folder: str) -> Partition | None:
    parent, _, name = folder.rpartition("/")
    keys = _keys_in(parent) | _keys_in(name)
    try:
        return Partition(keys["metric"], stored_period(keys["period"]))
    except (KeyError, InputError):
        return None


@lru_cache(4096)
def _keys_in(folder: str) -> dict[str, str]:
    """Cached, since all metrics have the same period folders, and those share few parents."""
    return folder_keys(Location(None, f"{folder}/"))
