"""What one run is asked to do."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from typing import NamedTuple

from pyarrow import fs

from hushtally.aggregator.batch.versions import DeclaredMetrics
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.reports.listing import is_store
from hushtally.aggregator.reports.stored_tallies import STATE_FOLDER
from hushtally.aggregator.tallying.groups import segments_of
from hushtally.shared.errors import InputError

_DIGEST_CHARACTERS = 20


class Partition(NamedTuple):
    """The reports under metric=NAME/period=DATE, which are counted and stored as one."""

    metric: str
    period: str

    def __str__(self) -> str:
        return f"{self.metric}/{self.period}"

    def folder(self, root: Location) -> Location:
        return root / f"metric={self.metric}" / f"period={self.period}"


class Remedy(Enum):
    """What the operator says to do with files that may repeat counted reports."""

    ADD = "add"
    IGNORE = "ignore"
    RECOUNT = "recount"


@dataclass(frozen=True, kw_only=True)
class Deployment:
    """What `run` and `prune` both work on."""

    metrics: DeclaredMetrics
    store: Location
    out: Location
    now: datetime

    @property
    def state(self) -> Location:
        return self.out / STATE_FOLDER

    def check_places(self) -> None:
        if self.store.info().type != fs.FileType.Directory:
            raise InputError(f"{self.store}: no such folder of reports.")
        if self.out.info().is_file:
            raise InputError(f"{self.out}: is a file. Name a folder for the results.")
        if str(self.store) == str(self.out):
            raise InputError("Give the results a folder of their own, apart from the store.")
        if is_store(self.out):
            swapped = "Are --store and --out swapped?"
            raise InputError(f"--out {self.out}: is a store of reports. {swapped}")


@dataclass(frozen=True, kw_only=True)
class RunOptions(Deployment):
    since: str | None
    until: str | None
    roll_ups: tuple[str, ...]
    by: tuple[str, ...]
    min_group: int
    alpha: float
    remedies: Mapping[Partition, Remedy]
    add_all: bool
    restore: Mapping[Partition, int | None]
    """The generation to restore, or None for the last that a recount replaced."""

    def covers(self, partition: Partition) -> bool:
        period = partition.period
        return (self.since or period) <= period <= (self.until or period)

    def segments_for(self, metric: str) -> tuple[str, ...]:
        return tuple(sorted(segments_of(self.metrics[metric]).intersection(self.by)))


def digest(*parts: object) -> str:
    """A short hash of anything that JSON can hold. Manifests are named by it, so it is fixed."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:_DIGEST_CHARACTERS]
