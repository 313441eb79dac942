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
from hushtally.aggregator.io.locations import Location, whole_file
from hushtally.aggregator.reports.listing import folder_keys
from hushtally.aggregator.reports.reading import open_parquet
from hushtally.aggregator.tallying.checksum import TallyChecksum
from hushtally.aggregator.tallying.groups import Grouping, Tallies
from hushtally.aggregator.tallying.tally_file import read_slices, write_tallies
from hushtally.shared.errors import InputError

MANIFEST_FORMAT = 1

_MANIFEST_SUFFIX = ".json.gz"
_TALLY_SUFFIX = ".parquet"
_NAME = re.compile(r"(\d+)-(\d+)-([0-9a-f]+)-([0-9a-f]+)(\..+)")


class Entry(NamedTuple):
    file: ListedFile
    receipt: TallyChecksum
    expired: bool = False
    """The file is gone, and its reports stay in the tally."""
    merged_into: str | None = None
    """The file that now stands for this one's reports."""


@dataclass(frozen=True)
class Manifest:
    segments: tuple[str, ...] = ()
    """Those that the tally keeps apart."""
    entries: tuple[Entry, ...] = ()


class ManifestVersion(NamedTuple):
    """What the name of a manifest says. Of several, the greatest is in force."""

    generation: int
    reports: int
    listing: str
    """Changes with the files that were seen, so an unchanged partition is not even opened."""
    content: str
    """Changes with the tally, so an unchanged tally is not decoded again."""

    def __str__(self) -> str:
        return f"{self.generation:06}-{self.reports}-{self.listing}-{self.content}"


def listing_digest(files: Iterable[ListedFile], segments: Sequence[str]) -> str:
    return digest(sorted(files), segments)


class Manifests:
    """The stored state of all partitions, as it stood when this was made or last saved."""

    def __init__(self, state: Location) -> None:
        self._root = state / "tallies"
        self.versions: dict[Partition, ManifestVersion] = {}
        for info in self._root.files():
            location = Location(self._root.filesystem, info.path)
            keys, version = folder_keys(location), _edition_of(location.name)
            if version and location.name.endswith(_MANIFEST_SUFFIX):
                partition = Partition(keys["metric"], keys["period"])
                self.versions[partition] = max(version, self.versions.get(partition, version))

    def manifest(self, partition: Partition) -> Manifest:
        if partition not in self.versions:
            return Manifest()
        location = self._file(partition, self.versions[partition], _MANIFEST_SUFFIX)
        with location.filesystem.open_input_file(location.path) as file:
            data = file.read()
        try:
            return _parse(data, location)
        except InputError:
            raise
        except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError):
            raise _damaged(f"{location}: is not a whole manifest.", partition) from None

    def tallies(self, partition: Partition, grouping: Grouping) -> Tallies:
        tallies = Tallies()
        if partition not in self.versions:
            return tallies
        version = self.versions[partition]
        location = self._file(partition, version, _TALLY_SUFFIX)
        try:
            with open_parquet(location) as file:
                for group, part in read_slices(file, location, grouping):
                    tallies.add(group, part)
        except DamagedFileError as error:
            raise _damaged(str(error), partition) from None
        if tallies.reports() != version.reports:
            raise _damaged(f"{location}: does not hold what its name says.", partition)
        return tallies

    def save(
        self, partition: Partition, manifest: Manifest, tallies: Tallies, asked: Sequence[str]
    ) -> None:
        """`asked` are the segments that this run wants, which the manifest may exceed or lack."""
        before = self.versions.get(partition)
        version = ManifestVersion(
            before.generation + 1 if before else 1,
            tallies.reports(),
            listing_digest((entry.file for entry in manifest.entries if not entry.expired), asked),
            _content_digest(tallies),
        )
        write_tallies(tallies, self._file(partition, version, _TALLY_SUFFIX))
        with whole_file(self._file(partition, version, _MANIFEST_SUFFIX)) as stream:
            stream.write(_serialize(manifest))
        self.versions[partition] = version
        # Versions of this generation or a later one may be another run's, still half written.
        folder = self._folder(partition)
        for info in folder.children():
            other = _edition_of(info.base_name)
            if other and other.generation < version.generation:
                (folder / info.base_name).remove()

    def _folder(self, partition: Partition) -> Location:
        return self._root / f"metric={partition.metric}" / f"period={partition.period}"

    def _file(self, partition: Partition, version: ManifestVersion, suffix: str) -> Location:
        return self._folder(partition) / f"{version}{suffix}"


def _edition_of(name: str) -> ManifestVersion | None:
    parts = _NAME.fullmatch(name)
    return ManifestVersion(int(parts[1]), int(parts[2]), parts[3], parts[4]) if parts else None


def _content_digest(tallies: Tallies) -> str:
    counts = hashlib.sha256()
    for _, part in tallies.slices():
        for array in (part.cohorts, part.cohort_reports, part.sums):
            counts.update(array.data)
    return digest(sorted(tallies), counts.hexdigest())


def _serialize(manifest: Manifest) -> bytes:
    rows = [
        [*file, receipt.reports, f"{receipt.value:x}", expired, merged_into]
        for file, receipt, expired, merged_into in manifest.entries
    ]
    document = {"format": MANIFEST_FORMAT, "segments": manifest.segments, "files": rows}
    return gzip.compress(json.dumps(document).encode(), mtime=0)


def _parse(data: bytes, location: Location) -> Manifest:
    document = json.loads(gzip.decompress(data))
    if document["format"] != MANIFEST_FORMAT:
        raise InputError(f"{location}: is in a later format. Upgrade Hushtally to read it.")
    entries = tuple(
        Entry(ListedFile(*file), TallyChecksum(reports, int(checksum, 16)), expired, merged_into)
        for *file, reports, checksum, expired, merged_into in document["files"]
    )
    return Manifest(tuple(document["segments"]), entries)


def _damaged(message: str, partition: Partition) -> InputError:
    return InputError(f"{message} Restore it from a backup, or run with --recount {partition}.")
