"""How many reports of each period arrived on each day, kept so that a run opens only new tallies.

The file can be deleted at any time.
"""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from hushtally.aggregator.analysis.timeline import AgeCounts
from hushtally.aggregator.batch.cache import CACHE_FOLDER
from hushtally.aggregator.batch.options import Partition, RunOptions
from hushtally.aggregator.batch.records import read_record, write_record
from hushtally.aggregator.batch.state.manifest import Manifests
from hushtally.aggregator.tallying.checksum import checksum_of
from hushtally.aggregator.tallying.groups import Grouping
from hushtally.shared.errors import InputError
from hushtally.shared.periods import parse_day


class _Day(NamedTuple):
    fingerprint: str
    age: int | None
    reports: int
    checksum: int


class ArrivalIndex:
    """One metric's reports by period, version and age. `contents` has each tally's digest."""

    def __init__(
        self, options: RunOptions, name: str, manifests: Manifests, contents: dict[str, str]
    ) -> None:
        self._versions, self._contents = options.metrics[name], contents
        location = options.state / CACHE_FOLDER / "_arrivals" / name
        stored = read_record(location, dict[str, list[_Day]]) or {}
        self._days: dict[str, list[_Day]] = {}
        for period, content in contents.items():
            days = stored.get(content)
            if days is None or any(day.fingerprint not in self._versions for day in days):
                with suppress(InputError, OSError):  # Decoding the period will report it.
                    self._days[period] = self._count(manifests, Partition(name, period))
            else:
                self._days[period] = days
        current = {contents[period]: days for period, days in self._days.items()}
        if current != stored:
            write_record(location, current)

    def counts(self, length: str) -> AgeCounts:
        """Summed over the versions whose periods are of this length."""
        wanted = {key for key, metric in self._versions.items() if metric.period == length}
        counts: dict[str, dict[int | None, int]] = {}
        for period, days in self._days.items():
            for fingerprint, age, reports, _ in days:
                if fingerprint in wanted:
                    by_age = counts.setdefault(period, {})
                    by_age[age] = by_age.get(age, 0) + reports
        return counts

    def content(self, period: str, through: date) -> object:
        """Changes only with the reports that had arrived by that day. Empty if none had."""
        if period not in self._days:
            return self._contents[period]
        age = (through - parse_day(period)).days
        return [day for day in self._days[period] if (day.age or 0) <= age]

    def last_day(self, periods: Iterable[str]) -> date | None:
        """The day by which all their reports had arrived, or None if no age is known."""
        ages = [(period, day.age) for period in periods for day in self._days.get(period, ())]
        if all(age is None for _, age in ages):
            return None
        return max(parse_day(period) + timedelta(days=age or 0) for period, age in ages)

    def _count(self, manifests: Manifests, partition: Partition) -> list[_Day]:
        arrivals = manifests.arrivals(partition, Grouping(self._versions))
        return [
            _Day(fingerprint, age, tally.reports, checksum_of(tally).value)
            for fingerprint in self._versions
            for age, tally in arrivals.by_age(fingerprint)
        ]
