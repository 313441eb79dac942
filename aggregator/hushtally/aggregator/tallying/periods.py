"""Tallying a store one window of time after another, so that memory holds only one."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from typing import NamedTuple

from hushtally.aggregator.io.locations import Location, Path
from hushtally.aggregator.io.progress import progress_bar
from hushtally.aggregator.reports.compaction import without_merged
from hushtally.aggregator.reports.listing import StoredFile, folder_keys, list_files, stored_period
from hushtally.aggregator.tallying.arrival import PERIOD
from hushtally.aggregator.tallying.counting import Task
from hushtally.aggregator.tallying.gather import gather_files, open_workers
from hushtally.aggregator.tallying.groups import Group, Grouping, Tallies
from hushtally.shared.errors import InputError
from hushtally.shared.periods import period_holding


class DayRange(NamedTuple):
    """Bounds on the first days of periods, as YYYY-MM-DD."""

    since: str | None = None
    until: str | None = None

    @classmethod
    def of(cls, since: date | str | None, until: date | str | None) -> "DayRange":
        days = cls(*(None if day is None else period_holding("day", day) for day in (since, until)))
        if days.since and days.until and days.since > days.until:
            raise InputError(f"The first day, {days.since}, is after the last, {days.until}.")
        return days

    def holds(self, period: str) -> bool:
        return (self.since or period) <= period <= (self.until or period)

    def __str__(self) -> str:
        """As the end of a sentence, such as " since 2026-01-01"."""
        return "".join(f" {word} {day}" for word, day in self._asdict().items() if day)


def gather_windows(
    places: Sequence[Path | Location],
    grouping: Grouping,
    window_of: Callable[[str], str | None] | None,
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: bool = False,
) -> Iterator[tuple[str, Tallies]]:
    """`window_of` names the window of each period, or gives None to leave the period out.

    Without it, all periods are one window, whose name is empty.
    """
    # A file outside a period's folder may hold any periods, so it is split as it is read.
    loose: list[StoredFile] = []
    files: defaultdict[str, list[StoredFile]] = defaultdict(list)
    listed = list_files(
        places, grouping.metric_name, lambda period: not window_of or window_of(period) is not None
    )
    for file in without_merged(listed):
        period = folder_keys(file.location).get(PERIOD)
        if window_of is None:
            files[""].append(file)
        elif period is None:
            loose.append(file)
        elif (window := window_of(stored_period(period))) is not None:
            files[window].append(file)
    size = sum(file.size for each in (loose, *files.values()) for file in each)
    with (
        open_workers(jobs, cluster) as workers,
        progress_bar("Tallying", size, "bytes", show=progress) as bar,
    ):
        task = Task(grouping._replace(segments=(PERIOD, *grouping.segments)))
        split = gather_files(loose, task, workers, bar.update)
        groups: defaultdict[str, list[Group]] = defaultdict(list)
        for group in split:
            if window_of and (window := window_of(group.segments[0][1])) is not None:
                groups[window].append(group)
        for window in sorted({*files, *groups}):
            tallies = gather_files(files[window], Task(grouping), workers, bar.update)
            tallies.absorb(split.regrouped(_without_period, groups[window]))
            if tallies:
                yield window, tallies


def _without_period(group: Group) -> Group:
    return group._replace(segments=group.segments[1:])
