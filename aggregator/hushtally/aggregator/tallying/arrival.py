"""Tallies by period, and by the age at which their reports arrived."""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from typing import NamedTuple

from hushtally.aggregator.model.tally import Tally
from hushtally.aggregator.tallying.groups import Group, Tallies
from hushtally.shared.periods import parse_day

PERIOD = "period"
AGE = "_age"
"""These two may stand among a grouping's segments. No declared segment has either name."""

MAX_AGE = 70
"""Past the last day on which a collector takes a month's reports. Later ones get this age."""


def age_label(period: str, received: str | None) -> str:
    """Days from the period's first day, or empty if the day of arrival is unknown."""
    if received is None:
        return ""
    return str(min(max((parse_day(received) - parse_day(period)).days, 0), MAX_AGE))


class Arrivals(NamedTuple):
    """One period's tallies, with AGE as the last segment of each group."""

    period: str
    tallies: Tallies

    def reports(
        self, fingerprint: str | None = None, segments: Mapping[str, str] = {}
    ) -> dict[int | None, int]:
        """How many arrived at each age, in order. The age None, first, is "unknown"."""
        counts: dict[int | None, int] = {}
        for group in self._groups(fingerprint, segments):
            counts[_age(group)] = counts.get(_age(group), 0) + self.tallies.reports(group)
        return {age: counts[age] for age in sorted(counts, key=lambda a: -1 if a is None else a)}

    def by_age(
        self, fingerprint: str, segments: Mapping[str, str] = {}
    ) -> Iterator[tuple[int | None, Tally]]:
        """What arrived at each age, one tally at a time."""
        groups = self._groups(fingerprint, segments)
        for age in self.reports(fingerprint, segments):
            yield age, self.tallies.sum(group for group in groups if _age(group) == age)

    def up_to(self, age: int | None = None) -> Tallies:
        """The groups, less AGE, as they stood at the end of that day. With None, all there is.

        Reports of unknown age are in every answer: ask `reports` how many they are.
        """

        def merged(group: Group) -> Group | None:
            is_in = age is None or (_age(group) or 0) <= age
            return Group(group.fingerprint, group.segments[:-1]) if is_in else None

        return self.tallies.regrouped(merged)

    def day(self, age: int) -> date:
        """The day of arrival. For MAX_AGE, the earliest."""
        return parse_day(self.period) + timedelta(days=age)

    def _groups(self, fingerprint: str | None, segments: Mapping[str, str]) -> list[Group]:
        return [
            group
            for group in self.tallies
            if fingerprint in (None, group.fingerprint)
            and segments.items() <= dict(group.segments).items()
        ]


def by_period(tallies: Tallies) -> Iterator[Arrivals]:
    """Each period in order of time, from tallies whose segments are (PERIOD, ..., AGE)."""
    groups: dict[str, list[Group]] = {}
    for group in tallies:
        groups.setdefault(group.segments[0][1], []).append(group)
    for period in sorted(groups):
        inside = tallies.regrouped(lambda g: Group(g.fingerprint, g.segments[1:]), groups[period])
        yield Arrivals(period, inside)


def _age(group: Group) -> int | None:
    label = group.segments[-1][1]
    return int(label) if label else None
