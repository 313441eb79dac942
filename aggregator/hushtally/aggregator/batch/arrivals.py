"""How many reports of each period arrived on each day, kept so that a run opens only new tallies.

The file can be deleted at any time.
"""

import json
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from hushtally.aggregator.analysis.timeline import AgeCounts
from hushtally.aggregator.batch.options import Partition, RunOptions, digest
from hushtally.aggregator.batch.state.manifest import Manifests
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.tallying.checksum import checksum_of
from hushtally.aggregator.tallying.groups import Grouping
from hushtally.shared.errors import InputError


class _Day(NamedTuple):
    fingerprint: str
    age: int | None
    reports: int
    checksum: int


class ArrivalIndex:
    """Of one metric. `contents` has the content digest of each period's tally."""

    def __init__(
        self, options: RunOptions, name: str, manifests: Manifests, contents: dict[str, str]
    ) -> None:
        self._versions, self._contents = options.metrics[name], contents
        location = options.state / "results" / "_arrivals" / f"{name}.json"
        stored, self._days = _read(location), {}
        for period, content in contents.items():
            days = stored.get(content)
            if days is None or any(day.fingerprint not in self._versions for day in days):
                with suppress(InputError, OSError):  # Decoding the period will report it.
                    self._days[period] = self._count(manifests, Partition(name, period))
            else:
                self._days[period] = days
        current = {contents[period]: days for period, days in self._days.items()}
        if current != stored:
            location.write(json.dumps([digest(current), current]).encode())

    def counts(self, length: str) -> AgeCounts:
        """Of the versions whose periods are of this length."""
        counts: dict[str, Counter[int | None]] = {}
        for period, days in self._days.items():
            for day in days:
                if self._versions[day.fingerprint].period == length:
                    counts.setdefault(period, Counter())[day.age] += day.reports
        return counts

    def content(self, period: str, age: int) -> object:
        """Changes only with the reports that had arrived by that age."""
        if period not in self._days:
            return self._contents[period]
        return [day for day in self._days[period] if day.age is None or day.age <= age]

    def _count(self, manifests: Manifests, partition: Partition) -> list[_Day]:
        arrivals = manifests.arrivals(partition, Grouping(self._versions))
        return [
            _Day(fingerprint, age, tally.reports, checksum_of(tally).value)
            for fingerprint in self._versions
            for age, tally in arrivals.by_age(fingerprint)
        ]


def _read(location: Location) -> dict[str, list[_Day]]:
    try:
        expected, stored = json.loads(location.read())
    except (FileNotFoundError, ValueError, TypeError):
        return {}
    if digest(stored) != expected:
        return {}
    return {content: [_Day(*day) for day in days] for content, days in stored.items()}
