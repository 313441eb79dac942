"""The estimates of two groups in a store, ready to be compared."""

from collections.abc import Sequence
from typing import Any

from hushtally.aggregator.analysis.pooling import pool
from hushtally.aggregator.analysis.results import Decoder
from hushtally.aggregator.io.locations import Path
from hushtally.aggregator.model.catalog import current_version
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.tallying.arrival import PERIOD
from hushtally.aggregator.tallying.gather import no_reports
from hushtally.aggregator.tallying.groups import Grouping, Tallies
from hushtally.aggregator.tallying.periods import DayRange, gather_windows
from hushtally.shared.errors import InputError
from hushtally.shared.messages import shown
from hushtally.shared.periods import period_holding

_NAMED_GROUPS = 12


def decode_sides(
    places: Sequence[Path],
    decoder: Decoder,
    by: str,
    groups: tuple[str, str],
    days: DayRange,
    **tallying: Any,
) -> list[Estimates]:
    """One for each of the groups, with its versions pooled. `by` is a segment, or PERIOD."""
    if groups[0] == groups[1]:
        raise InputError("Give two different --groups.")
    split = _by_period if by == PERIOD else _by_segment
    sides = [
        [decoder.result(group, tallies[group]).estimates for group in tallies]
        for tallies in split(places, Grouping(decoder.versions, (by,)), groups, days, tallying)
    ]
    return [pool(side, decoder.alpha, like=[*sides[0], *sides[1]]) for side in sides]


def _by_segment(
    places: Sequence[Path],
    grouping: Grouping,
    groups: tuple[str, str],
    days: DayRange,
    tallying: dict[str, Any],
) -> list[Tallies]:
    window_of = (lambda period: "" if days.holds(period) else None) if any(days) else None
    tallies = dict(gather_windows(places, grouping, window_of, **tallying)).get("", Tallies())
    if not tallies:
        raise no_reports(grouping.metric_name, places, str(days))
    value_of = {group: group.segments[0][1] for group in tallies}
    for name in groups:
        if name not in value_of.values():
            largest = sorted(tallies, key=tallies.reports, reverse=True)
            found = [*dict.fromkeys(shown(value_of[group]) for group in largest)][:_NAMED_GROUPS]
            wanted = f"{grouping.segments[0]} {shown(name)}{days}"
            raise InputError(f"No reports have {wanted}. The largest groups: {', '.join(found)}.")
    return [Tallies({g: tallies[g] for g in tallies if value_of[g] == name}) for name in groups]


def _by_period(
    places: Sequence[Path],
    grouping: Grouping,
    groups: tuple[str, str],
    days: DayRange,
    tallying: dict[str, Any],
) -> list[Tallies]:
    """Each group is a day, or FIRST..LAST, and stands for the periods that hold those days."""
    if any(days):
        raise InputError("--by period takes its days from --groups, not --since or --until.")
    period, ranges = current_version(grouping.versions).period, {}
    for group in groups:
        first, _, last = group.partition("..")
        ranges[group] = DayRange.of(period_holding(period, first), last or first)
    if any(ranges[a].holds(ranges[b].since or "") for a, b in (groups, groups[::-1])):
        raise InputError(f"The two --groups share a {period}.")

    def window_of(period: str) -> str | None:
        return next((group for group in groups if ranges[group].holds(period)), None)

    windows = dict(gather_windows(places, grouping._replace(segments=()), window_of, **tallying))
    for group in groups:
        if group not in windows:
            raise no_reports(grouping.metric_name, places, f" for {group}")
    return [windows[group] for group in groups]
