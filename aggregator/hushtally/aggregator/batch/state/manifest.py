"""A partition's stored state: a tally, and the manifest of the files that it is the sum of.

Neither is ever changed. A run writes a new tally and then a new manifest, and the pair counts from
the moment that the manifest has its name. So whenever a run dies, and whichever of two runs wins,
the tally in force is exactly the sum of the files in its manifest.
"""

import gzip
import hashlib
import json
import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hushtally.aggregator.batch.options import Partition, digest
from hushtally.aggregator.batch.state.listing import ListedFile
from hushtally.aggregator.errors import DamagedFileError
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.reports.origin import id_in
from hushtally.aggregator.reports.reading import open_parquet
from hushtally.aggregator.reports.stored_tallies import (
    MANIFEST_SUFFIX,
    TALLIES_FOLDER,
    TALLY_SUFFIX,
    ManifestVersion,
    version_in,
)
from hushtally.aggregator.tallying.arrival import AGE, Arrivals
from hushtally.aggregator.tallying.checksum import TallyChecksum
from hushtally.aggregator.tallying.groups import Grouping, Tallies
from hushtally.aggregator.tallying.tally_file import read_slices, write_tallies
from hushtally.shared.errors import InputError

MANIFEST_FORMAT = 1
FOREIGN = "~"
"""Begins the id that a file gets if another tool wrote it."""

_MANIFEST_PATH = re.compile(rf"{TALLIES_FOLDER}/metric=([^/]+)/period=([^/]+)/([^/]+\.json\.gz)")


class Entry(NamedTuple):
    file: ListedFile
    checksum: TallyChecksum
    sources: frozenset[str]
    """The ids of the files whose reports it is known to hold."""
    gone: bool = False
    """The file is gone, and its reports stay in the tally."""
    duplicate_of: str | None = None
    """The file is not in the tally, because its reports are, through this other file."""


@dataclass(frozen=True)
class Manifest:
    segments: tuple[str, ...] = ()
    """Those that the tally keeps apart."""
    entries: tuple[Entry, ...] = ()
    asked: tuple[str, ...] = ()
    """The segments that the last run wanted, which the tally may exceed or lack."""
    foreign_ns: int = 0
    """The time of the newest counted file that may hold files which no run has seen."""
    foreign_day: str = ""
    """Its day, for files whose times a restore has lost. Empty for the first release's counts."""

    @property
    def listing(self) -> str:
        return listing_digest((entry.file for entry in self.entries if not entry.gone), self.asked)


def listing_digest(files: Iterable[ListedFile], segments: Sequence[str]) -> str:
    return digest(sorted(files), segments)


def foreign_id(file: ListedFile, checksum: TallyChecksum) -> frozenset[str]:
    return frozenset([FOREIGN + digest(file.name, checksum.reports, checksum.value)])


class Manifests:
    """The stored state of all partitions, as it stood when it was listed or last saved."""

    def __init__(self, state: Location, paths: Iterable[str]) -> None:
        """`paths` are those that `list_state` gives."""
        self._root = state / TALLIES_FOLDER
        found = (
            (Partition(parts[1], parts[2]), version)
            for parts in map(_MANIFEST_PATH.fullmatch, paths)
            if parts and (version := version_in(parts[3]))
        )
        self.versions = dict(sorted(found))

    def manifest(self, partition: Partition) -> Manifest:
        if partition not in self.versions:
            return Manifest()
        return read_manifest(self.file(partition, MANIFEST_SUFFIX), partition)

    def tallies(self, partition: Partition, grouping: Grouping) -> Tallies:
        if partition not in self.versions:
            return Tallies()
        location = self.file(partition, TALLY_SUFFIX)
        return read_stored(location, partition, self.versions[partition], grouping)

    def arrivals(self, partition: Partition, grouping: Grouping) -> Arrivals:
        by_age = grouping._replace(segments=(*grouping.segments, AGE))
        return Arrivals(partition.period, self.tallies(partition, by_age))

    def save(
        self, partition: Partition, manifest: Manifest, tallies: Tallies | None, after: int = 0
    ) -> None:
        """With no `tallies`, those in force stay. The new generation also exceeds `after`."""
        before = self.versions.get(partition, ManifestVersion(0, 0, "", ""))
        generation = max(before.generation, after) + 1
        version = before._replace(generation=generation, listing=manifest.listing)
        folder = partition.folder(self._root)
        if tallies is None:
            self.file(partition, TALLY_SUFFIX).copy_to(folder / f"{version}{TALLY_SUFFIX}")
        else:
            version = version._replace(reports=tallies.reports(), content=content_digest(tallies))
            write_tallies(tallies, folder / f"{version}{TALLY_SUFFIX}")
        (folder / f"{version}{MANIFEST_SUFFIX}").write(_serialize(manifest))
        self.versions[partition] = version
        # Versions of this generation or a later one may be another run's, still half written.
        for info in folder.children():
            other = version_in(info.base_name)
            if other and other.generation < version.generation:
                (folder / info.base_name).remove()

    def file(self, partition: Partition, suffix: str) -> Location:
        return partition.folder(self._root) / f"{self.versions[partition]}{suffix}"


def read_manifest(location: Location, partition: Partition) -> Manifest:
    data = location.read()
    try:
        return _parse(data, location)
    except InputError:
        raise
    except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError):
        raise _damaged(f"{location}: is not a whole manifest.", partition) from None


def read_stored(
    location: Location, partition: Partition, version: ManifestVersion, grouping: Grouping
) -> Tallies:
    tallies = Tallies()
    try:
        with open_parquet(location) as file:
            for group, part in read_slices(file, location, grouping):
                tallies.add(group, part)
    except DamagedFileError as error:
        raise _damaged(str(error), partition) from None
    if tallies.reports() != version.reports:
        raise _damaged(f"{location}: does not hold what its name says.", partition)
    return tallies


def content_digest(tallies: Tallies) -> str:
    counts = hashlib.sha256()
    for _, part in tallies.slices():
        for array in (part.cohorts, part.cohort_reports, part.sums):
            counts.update(array.data)
    return digest(list(tallies), counts.hexdigest())


def _serialize(manifest: Manifest) -> bytes:
    document = {
        "format": MANIFEST_FORMAT,
        "segments": manifest.segments,
        "files": [
            [*file, checksum.reports, f"{checksum.value:x}", gone, duplicate_of]
            for file, checksum, _, gone, duplicate_of in manifest.entries
        ],
        "sources": [sorted(entry.sources) for entry in manifest.entries],
        "asked": manifest.asked,
        "foreign_ns": manifest.foreign_ns,
        "foreign_day": manifest.foreign_day,
    }
    return gzip.compress(json.dumps(document).encode(), mtime=0)


def _parse(data: bytes, location: Location) -> Manifest:
    document = json.loads(gzip.decompress(data))
    if document["format"] != MANIFEST_FORMAT:
        raise InputError(f"{location}: is in a later format. Upgrade Hushtally to read it.")
    # The first release stored only `segments` and `files`.
    rows, entries = document["files"], []
    for row, ids in zip(rows, document.get("sources", [()] * len(rows)), strict=True):
        *listed, reports, value, gone, duplicate_of = row
        file, checksum = ListedFile(*listed), TallyChecksum(reports, int(value, 16))
        sources = frozenset(ids or filter(None, [id_in(file.name)])) or foreign_id(file, checksum)
        entries.append(Entry(file, checksum, sources, gone, duplicate_of))
    foreign = [entry.file.modified_ns for entry in entries if not id_in(entry.file.name)]
    return Manifest(
        tuple(document["segments"]),
        tuple(entries),
        tuple(document.get("asked", document["segments"])),
        document.get("foreign_ns", max(foreign, default=0)),
        document.get("foreign_day", ""),
    )


def _damaged(message: str, partition: Partition) -> InputError:
    return InputError(f"{message} Restore it from a backup, or run with --recount {partition}.")
