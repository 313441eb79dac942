"""The tallies that `run` keeps under its --out. They stand in for reports that were pruned."""

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from pyarrow import fs

from hushtally.aggregator.io.locations import Location
from hushtally.shared.errors import InputError

STATE_FOLDER, TALLIES_FOLDER = "_state", "tallies"
MANIFEST_SUFFIX, TALLY_SUFFIX = ".json.gz", ".parquet"
PRUNED_FILE = "_pruned.json"

_NAME = re.compile(r"(\d+)-(\d+)-([0-9a-f]+)-([0-9a-f]+)\..+")


class ManifestVersion(NamedTuple):
    """What the name of a manifest says. Of several, the greatest is current."""

    generation: int
    reports: int
    listing: str
    """Changes with the files that were seen, so an unchanged partition is not even opened."""
    content: str
    """Changes with the tally, so an unchanged tally is not decoded again."""

    def __str__(self) -> str:
        return f"{self.generation:06}-{self.reports}-{self.listing}-{self.content}"


def version_in(name: str) -> ManifestVersion | None:
    parts = _NAME.fullmatch(name)
    return ManifestVersion(int(parts[1]), int(parts[2]), parts[3], parts[4]) if parts else None


def tallies_or_self(folder: Location) -> Location:
    """The --out of `run` stands for its tallies."""
    tallies = folder / STATE_FOLDER / TALLIES_FOLDER
    return tallies if tallies.info().type == fs.FileType.Directory else folder


def superseded(paths: Iterable[str]) -> set[str]:
    """Manifests, and the other tallies that a killed run left beside the current one."""
    versions = {path: v for path in paths if (v := version_in(path.rpartition("/")[2]))}
    current = {
        path.rpartition("/")[0]: path.removesuffix(MANIFEST_SUFFIX) + TALLY_SUFFIX
        for path in sorted(versions, key=versions.__getitem__)
        if path.endswith(MANIFEST_SUFFIX)
    }
    return {path for path in versions if current.get(path.rpartition("/")[0], path) != path}


def read_pruned(store: Location) -> dict[str, dict[str, list[int]]]:
    """What `prune` noted in the store: by its --out, and then by METRIC/DATE."""
    file = store / PRUNED_FILE
    try:
        return {out: dict(periods) for out, periods in dict(json.loads(file.read())).items()}
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError):
        raise InputError(f"{file}: is damaged. Restore it, or delete it.") from None
