"""What one run is asked to do."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.model.catalog import Versions
from hushtally.aggregator.tallying.groups import segments_of

_DIGEST_CHARACTERS = 20


class Partition(NamedTuple):
    """The reports under metric=NAME/period=DATE, which are counted and stored as one."""

    metric: str
    period: str

    def __str__(self) -> str:
        return f"{self.metric}/{self.period}"


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    metrics: Mapping[str, Versions]
    store: Location
    out: Location
    now: datetime
    since: str | None
    until: str | None
    roll_ups: tuple[str, ...]
    by: tuple[str, ...]
    min_group: int
    alpha: float
    retention_days: int
    recount: frozenset[Partition]

    @property
    def state(self) -> Location:
        return self.out / "_state"

    def covers(self, partition: Partition) -> bool:
        period = partition.period
        return (self.since or period) <= period <= (self.until or period)

    def segments_for(self, metric: str) -> tuple[str, ...]:
        return tuple(sorted(segments_of(self.metrics[metric]).intersection(self.by)))


def digest(*parts: object) -> str:
    """A short name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:_DIGEST_CHARACTERS]
