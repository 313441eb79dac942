"""Finding the Parquet files that some paths stand for."""

import logging
from collections.abc import Callable, Iterable
from typing import NamedTuple
from urllib.parse import unquote

from pyarrow import fs

from hushtally.aggregator.io.locations import Location, Path, locate, refuse_path
from hushtally.aggregator.reports.stored_tallies import read_pruned, superseded, tallies_or_self
from hushtally.shared.errors import InputError
from hushtally.shared.periods import parse_day

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
SPOOL_FOLDER = "_spool"
"""Where in a store the collector keeps new reports, unless it is given another place."""

# What Spark, pandas and Polars call the folder of rows that lack a key.
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
# What DuckDB 1.1 calls it. Every report has a metric, so a metric may have this name.
_NO_SEGMENT = "NULL"

log = logging.getLogger(__name__)


class StoredFile(NamedTuple):
    location: Location
    size: int
    folder: Location | None = None
    """The folder that was searched, unless the file was named itself."""


def folder_keys(location: Location) -> dict[str, str]:
    """The key=value folders above a file. Values stay text: 007 is not 7."""
    pairs = (part.partition("=") for part in location.path.split("/")[:-1])
    return {
        key: unquote(value)
        for key, equals, value in pairs
        if equals and value != _NO_VALUE and (value != _NO_SEGMENT or key == "metric")
    }


def stored_period(text: str) -> str:
    """From a column or a folder's name. Tools that take it for a timestamp add a time."""
    return parse_day(text.removesuffix(" 00:00:00")).isoformat()


def list_files(
    places: Iterable[Path | Location], metric: str, is_wanted: Callable[[str], object] = bool
) -> list[StoredFile]:
    """Each file once, without those that a folder's name gives to another metric.

    It warns if a period that `is_wanted` was pruned.
    """
    files: dict[str, StoredFile] = {}
    for place in places:
        for file in _files_at(locate(place), metric, is_wanted):
            files.setdefault(file.location.real_path, file)
    return list(files.values())


def is_store(folder: Location) -> bool:
    names = [info.base_name for info in folder.children()]
    return any(name == SPOOL_FOLDER or name.startswith("metric=") for name in names)


def spool_hint(places: Iterable[Location]) -> str:
    """Why a collector's store may seem to lack reports. Empty for any other place."""
    if all((place / SPOOL_FOLDER).info().type != fs.FileType.Directory for place in places):
        return ""
    return (
        "New reports wait in the collector's spool. They reach the store every hour "
        "(--drain-every), and when the collector stops cleanly."
    )


def _warn_of_pruned(store: Location, metric: str, is_wanted: Callable[[str], object]) -> None:
    for out, names in read_pruned(store).items():
        pairs = (name.partition("/") for name in names)
        if periods := [period for name, _, period in pairs if name == metric and is_wanted(period)]:
            log.warning(
                "Reports of %s were pruned from %d period(s), up to %s. To include them, read %s "
                "in place of the store.",
                *(metric, len(periods), max(periods), out),
            )


def _files_at(place: Location, metric: str, is_wanted: Callable[[str], object]) -> list[StoredFile]:
    info = place.info()
    if info.type == fs.FileType.NotFound:
        raise InputError(f"{place}: no such file or folder.")
    if info.is_file:
        return [StoredFile(place, info.size)]
    _warn_of_pruned(place, metric, is_wanted)
    place = tallies_or_self(place)

    def is_ours(location: Location) -> bool:
        return folder_keys(location).get("metric", metric) == metric

    def refuse_if_ours(path: str, reason: str) -> None:
        if is_ours(Location(place.filesystem, f"{path}/")):
            refuse_path(path, reason)

    infos = place.files(refuse_if_ours)
    found = [StoredFile(Location(place.filesystem, i.path), i.size, place) for i in infos]
    skipped = superseded(info.path for info in infos)
    ours = [file for file in found if is_ours(file.location) and file.location.path not in skipped]
    others = [file for file in ours if not file.location.name.lower().endswith(PARQUET_SUFFIXES)]
    if others:
        log.warning(
            "Passed over %d file(s) not named *.parquet, such as %s.", len(others), others[0][0]
        )
    return [file for file in ours if file.location.name.lower().endswith(PARQUET_SUFFIXES)]
