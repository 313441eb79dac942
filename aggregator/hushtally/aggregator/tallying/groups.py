"""Tallies kept apart by version and segment."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from hushtally.aggregator.arrays import ByteRows, Integers
from hushtally.aggregator.mechanisms import add_reports, empty_tally, estimator_for
from hushtally.aggregator.model.catalog import Versions, current_version
from hushtally.aggregator.model.tally import Tally, merge_into
from hushtally.aggregator.tallying.checksum import TallyChecksum, checksum_of
from hushtally.aggregator.tallying.sparse import SparseTally, slices_of, sparse_tally
from hushtally.shared.errors import InputError
from hushtally.shared.messages import shown, suggest
from hushtally.shared.metric import Metric

DEFAULT_MIN_GROUP = 1000

# Whole tallies are the quickest to add to. Past this much, only large groups get one.
_FREE_BYTES = 32 << 20
_BYTES_PER_REPORT = 64
_NAMED_GROUPS = 3


class Group(NamedTuple):
    fingerprint: str
    segments: tuple[tuple[str, str], ...] = ()


class Grouping(NamedTuple):
    """Which reports to count, and which to keep apart. Versions are always kept apart."""

    versions: Versions
    segments: tuple[str, ...] = ()

    @property
    def metric_name(self) -> str:
        return current_version(self.versions).name


class Tallies(Mapping[Group, Tally]):
    """A tally for each group, in order, in memory that follows the reports and not the groups.

    A small group's `Tally` is made when it is looked up, so ask `reports` first where that will do,
    and do not keep them all.
    """

    def __init__(self, tallies: Mapping[Group, Tally] = {}) -> None:
        self._held: dict[Group, Tally | SparseTally] = dict(tallies)
        self._whole_bytes = 0

    def __getitem__(self, group: Group) -> Tally:
        held = self._held[group]
        return held if isinstance(held, Tally) else _sum(held.metric, [held])

    def __contains__(self, group: object) -> bool:
        return group in self._held

    def __iter__(self) -> Iterator[Group]:
        return iter(sorted(self._held))

    def __len__(self) -> int:
        return len(self._held)

    def reports(self, group: Group | None = None) -> int:
        """How many there are in one group, or in all."""
        return sum(self._held[each].reports for each in (self._held if group is None else [group]))

    def total(self, fingerprint: str) -> Tally:
        """The sum of all the groups of one version."""
        return self.sum(group for group in self._held if group.fingerprint == fingerprint)

    def sum(self, groups: Iterable[Group]) -> Tally:
        """The sum of one or more groups of one version. It may be a held tally: only read it."""
        first, *rest = (self._held[group] for group in groups)
        return (
            first if isinstance(first, Tally) and not rest else _sum(first.metric, [first, *rest])
        )

    def regrouped(
        self, group_for: Callable[[Group], Group | None], among: Iterable[Group] | None = None
    ) -> "Tallies":
        """Each group added to the one that `group_for` gives, or left out for None."""
        tallies = Tallies()
        for group in self._held if among is None else among:
            if target := group_for(group):
                tallies.add(target, self._held[group])
        return tallies

    def slices(self) -> Iterator[tuple[Group, SparseTally]]:
        return ((group, part) for group in self for part in slices_of(self._held[group]))

    def add_reports(
        self, group: Group, metric: Metric, period: str, cohorts: Integers, rows: ByteRows
    ) -> TallyChecksum:
        """Gives the checksum of what it added."""
        if whole := self._whole(group, metric, len(rows)):
            before = checksum_of(whole)
            add_reports(whole, period, cohorts, rows)
            return checksum_of(whole) - before
        part = sparse_tally(metric, period, cohorts, rows)
        self.add(group, part)
        return checksum_of(part)

    def add(self, group: Group, part: Tally | SparseTally) -> None:
        """`part` stays as it is."""
        if whole := self._whole(group, part.metric, part.reports):
            _add_to(whole, part)
            return
        if isinstance(part, Tally):
            cohorts = part.cohort_reports.nonzero()[0]
            counts = (part.cohort_reports[cohorts], part.sums[cohorts], part.period_reports.copy())
            part = SparseTally(part.metric, cohorts, *counts, part._weights.copy())
        held = self._held.get(group)
        self._held[group] = (held + part if isinstance(held, SparseTally) else part).narrowed()

    def add_all(self, other: "Tallies") -> None:
        """`other` stays as it is."""
        for group, part in other._held.items():
            self.add(group, part)

    def absorb(self, other: "Tallies") -> None:
        """`other` is used up, which spares a copy."""
        if self._held:
            self.add_all(other)
        else:
            self._held, self._whole_bytes = other._held, other._whole_bytes

    def _whole(self, group: Group, metric: Metric, arriving: int) -> Tally | None:
        """The group's whole tally, if it has one or should now get one."""
        held = self._held.get(group)
        if isinstance(held, Tally):
            return held
        size, reports = tally_bytes(metric), arriving + (held.reports if held else 0)
        is_free = not self._whole_bytes or self._whole_bytes + size <= _FREE_BYTES
        if not is_free and size > _BYTES_PER_REPORT * reports:
            return None
        self._whole_bytes += size
        self._held[group] = whole = _sum(metric, [held] if held else [])
        return whole


def segments_of(versions: Versions) -> set[str]:
    """The names of the segments that any version declares."""
    return {segment.name for metric in versions.values() for segment in metric.segments}


def checked_segments(
    segments: Iterable[str], metrics: Iterable[Versions], nobody_has: str
) -> tuple[str, ...]:
    declared = sorted({name for versions in metrics for name in segments_of(versions)})
    names = tuple(dict.fromkeys(segments))
    for name in names:
        if name not in declared:
            raise InputError(f"{nobody_has} segment {shown(name)}. {suggest(name, declared)}")
    return names


def small_groups_note(tallies: Tallies, groups: Iterable[Group], least: int) -> str | None:
    """One sentence for all of these groups that are under --min-group, however many they are."""
    small = [group for group in groups if tallies.reports(group) < least]
    if not small:
        return None
    largest = sorted(small, key=tallies.reports, reverse=True)[:_NAMED_GROUPS]
    has_versions = len({group.fingerprint for group in tallies}) > 1
    names = ", ".join(
        " ".join(map("=".join, group.segments))
        + (f" of version {group.fingerprint[:8]}" if has_versions else "")
        for group in largest
    )
    if len(small) > len(largest):
        names += f" and {len(small) - len(largest):,} more"
    reports = sum(map(tallies.reports, small))
    each = " in all, and each is" if len(small) > 1 else " are"
    return f"{names}: {reports:,} reports{each} under --min-group"


def tally_bytes(metric: Metric) -> int:
    return 8 * metric.mechanism.cohorts * estimator_for(metric.mechanism).columns


def _sum(metric: Metric, parts: list[Tally | SparseTally]) -> Tally:
    total = empty_tally(metric)
    for part in parts:
        _add_to(total, part)
    return total


def _add_to(total: Tally, part: Tally | SparseTally) -> None:
    if isinstance(part, Tally):
        merge_into(total, part)
    else:
        part.add_to(total, part.cohorts)
