"""Tallies kept apart by version and segment."""

from typing import NamedTuple

from hushtally.aggregator.model.tally import Tally, merge_into
from hushtally.aggregator.versions import Versions, current_version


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


Tallies = dict[Group, Tally]


def segments_of(versions: Versions) -> set[str]:
    """The names of the segments that any version declares."""
    return {segment.name for metric in versions.values() for segment in metric.segments}


def merge_groups(total: Tallies, part: Tallies) -> None:
    """`part` is used up: `total` may take over its tallies."""
    for group, tally in part.items():
        if group in total:
            merge_into(total[group], tally)
        else:
            total[group] = tally
