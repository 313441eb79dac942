"""Estimates that can be cut back to an earlier day, for `compare` to take at equal age."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import NamedTuple

from hushtally.aggregator.analysis.timeline import Cut, Timeline
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.aggregator.tallying.arrival import MAX_AGE
from hushtally.shared.periods import parse_day

AT_EQUAL_AGE = ResultWarning(
    WarningCode.INCOMPLETE,
    "More reports may arrive, so the periods are compared as they stood at equal age.",
)
AT_UNEQUAL_AGE = ResultWarning(
    WarningCode.INCOMPLETE,
    "More reports may arrive, and the periods cannot be compared at equal age. "
    "So no change counts as significant.",
)
_AGE_UNKNOWN = ResultWarning(
    WarningCode.INCOMPLETE,
    "If reports of the later side are still arriving, it holds more heavy users, and that alone "
    "can look like a change. To compare at equal age, select single periods, weeks or months from "
    "`analyze`, or run `hushtally compare --by period`.",
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WindowEstimates(Estimates):
    """The estimates of one window of a timeline, which starts on `start`."""

    timeline: Timeline
    start: date
    at_cut: Callable[[Cut], Estimates | None]
    """The uncorrected estimates of the same group, if they can still be had."""
    is_biased: bool
    """Whether it is known to be incomplete, and is not corrected."""


class MatchedSides(NamedTuple):
    """Pairs of estimates to compare. The first is reported, and a change must hold in them all."""

    sides: Sequence[tuple[Estimates, Estimates]]
    warning: ResultWarning | None = None
    is_suspect: bool = False
    """Whether a side is suspect as it stands, which it may not be once it is cut back."""


def at_equal_age(a: Estimates, b: Estimates) -> MatchedSides:
    if not (isinstance(a, WindowEstimates) and isinstance(b, WindowEstimates)):
        return MatchedSides([(a, b)], _AGE_UNKNOWN if _may_differ_in_age(a, b) else None)
    if a.start > b.start:
        matched = at_equal_age(b, a)
        return matched._replace(sides=[(second, first) for first, second in matched.sides])
    timeline = b.timeline
    if a.start == b.start or not timeline.is_young(b.start):
        return MatchedSides([(a, b)])
    if (a.metric, a.timeline.span) == (b.metric, timeline.span):
        counts = {**a.timeline.counts, **timeline.counts}
        both = Timeline(counts, timeline.metric, timeline.span, timeline.today)
        match = both.match(b.start, a.start)
        later, earlier = b.at_cut(match.later), [a.at_cut(cut) for cut in match.earlier]
        if later and earlier and all(earlier):
            is_cut = any(cut.through for cut in (match.later, *match.earlier))
            sides = [(each, later) for each in earlier if each]
            return MatchedSides(sides, AT_EQUAL_AGE if is_cut else None, a.suspect or b.suspect)
    return MatchedSides([(a, b)], AT_UNEQUAL_AGE if a.is_biased or b.is_biased else None)


def _may_differ_in_age(a: Estimates, b: Estimates) -> bool:
    """Whether they end in different periods, the later of which may not be final."""
    ends = {parse_day(each.periods[-1]) for each in (a, b) if each.periods}
    return len(ends) > 1 and (datetime.now(UTC).date() - max(ends)).days < MAX_AGE
