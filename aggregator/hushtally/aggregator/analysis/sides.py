"""The estimates of two groups in a store, ready to be compared."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import Any

from hushtally.aggregator.analysis.alignment import comparable
from hushtally.aggregator.analysis.equal_age import AT_EQUAL_AGE, AT_UNEQUAL_AGE, MatchedSides
from hushtally.aggregator.analysis.losses import StoreLosses
from hushtally.aggregator.analysis.pooling import pooled_result
from hushtally.aggregator.analysis.results import Decoder
from hushtally.aggregator.analysis.series import are_alike
from hushtally.aggregator.analysis.timeline import Cut, Timeline
from hushtally.aggregator.io.locations import Path
from hushtally.aggregator.model.catalog import current_version
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.model.result import Result
from hushtally.aggregator.result_warnings import ResultWarning
from hushtally.aggregator.tallying.arrival import AGE, PERIOD, Arrivals
from hushtally.aggregator.tallying.gather import no_reports
from hushtally.aggregator.tallying.groups import Grouping, Tallies
from hushtally.aggregator.tallying.periods import DayRange, gather_windows
from hushtally.shared.errors import InputError
from hushtally.shared.messages import shown
from hushtally.shared.periods import parse_day, period_holding

_NAMED_GROUPS = 12


def decode_sides(
    places: Sequence[Path],
    decoder: Decoder,
    by: str,
    groups: tuple[str, str],
    days: DayRange,
    **tallying: Any,
) -> MatchedSides:
    """Each side has its versions pooled. `by` is a segment, or PERIOD."""
    if groups[0] == groups[1]:
        raise InputError("Give two different --groups.")
    grouping, warning = Grouping(decoder.versions, (by,)), None
    if by == PERIOD:
        if any(days):
            raise InputError("--by period takes its days from --groups, not --since or --until.")
        ranges = _day_ranges(current_version(grouping.versions).period, groups)
        pairs, warning = _by_period(places, grouping, ranges, tallying)
    else:
        ranges = dict.fromkeys(groups, days)
        pairs = [_by_segment(places, grouping, groups, days, tallying)]
    losses = StoreLosses(places, decoder.versions.values())

    def decoded(side: Tallies, name: str) -> Result:
        results = [decoder.result(group, side[group]) for group in side]
        return losses.added_to(pooled_result(results, decoder.alpha), *ranges[name])

    return MatchedSides([_comparable(*map(decoded, pair, groups)) for pair in pairs], warning)


def _comparable(a: Result, b: Result) -> tuple[Estimates, Estimates]:
    if not are_alike([a, b]):
        raise InputError("The two sides are of different kinds of metric, and cannot be compared.")
    before, after = comparable(a.estimates.fit, b.estimates.fit)
    return replace(a.estimates, fit=before), replace(b.estimates, fit=after)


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


def _day_ranges(period: str, groups: tuple[str, str]) -> dict[str, DayRange]:
    """Each group is a day, or FIRST..LAST, and stands for the periods that hold those days."""
    ranges = {}
    for group in groups:
        first, _, last = group.partition("..")
        ranges[group] = DayRange.of(period_holding(period, first), last or first)
    if any(ranges[a].holds(ranges[b].since or "") for a, b in (groups, groups[::-1])):
        raise InputError(f"The two --groups share a {period}.")
    return ranges


def _by_period(
    places: Sequence[Path],
    grouping: Grouping,
    ranges: dict[str, DayRange],
    tallying: dict[str, Any],
) -> tuple[list[list[Tallies]], ResultWarning | None]:
    period = current_version(grouping.versions).period

    def window_of(period: str) -> str | None:
        return period if any(each.holds(period) for each in ranges.values()) else None

    windows = gather_windows(places, grouping._replace(segments=(AGE,)), window_of, **tallying)
    arrivals = {parse_day(period): Arrivals(period, tallies) for period, tallies in windows}
    sides = [[day for day in arrivals if days.holds(str(day))] for days in ranges.values()]
    for group, side in zip(ranges, sides, strict=True):
        if not side:
            raise no_reports(grouping.metric_name, places, f" for {group}")
    counts = {each.period: each.reports() for each in arrivals.values()}
    timeline = Timeline(
        counts, current_version(grouping.versions), period, datetime.now(UTC).date()
    )
    variants, warning = _cuts(timeline, *sorted(sides))

    def summed(side: list[date], cuts: Sequence[Cut]) -> Tallies:
        tallies = Tallies()
        for cut in cuts:
            if cut.start in side:
                tallies.absorb(arrivals[cut.start].up_to(cut.age_of(str(cut.start))))
        return tallies

    return [[summed(side, cuts) for side in sides] for cuts in variants], warning


def _cuts(
    timeline: Timeline, earlier: list[date], later: list[date]
) -> tuple[list[tuple[Cut, ...]], ResultWarning | None]:
    """The sets of cuts in which a change must hold, and the warning that goes with them.

    Ranges of equal length are matched period by period, and others at their youngest's age.
    """
    whole = tuple(Cut(start) for start in (*earlier, *later))
    if len(earlier) == len(later):
        matches = [timeline.match(*pair) for pair in zip(later, earlier, strict=True)]
    else:
        matches = [timeline.match(later[-1], start) for start in (*earlier, *later[:-1])]
    if not all(match.earlier for match in matches):
        return [whole], AT_UNEQUAL_AGE
    own = dict.fromkeys(match.later for match in matches)
    variants = [(*(match.earlier[end] for match in matches), *own) for end in (0, -1)]
    is_cut = any(cut.through for cuts in variants for cut in cuts)
    return [*dict.fromkeys(variants)], AT_EQUAL_AGE if is_cut else None
