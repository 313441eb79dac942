"""Estimates that can be cut back to an earlier day, for `compare` to take at equal age."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from hushtally.aggregator.analysis.timeline import Cut, Timeline
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode

AT_EQUAL_AGE = ResultWarning(
    WarningCode.INCOMPLETE,
    "Reports are still arriving, so the periods are compared as they stood at equal age.",
)
AT_UNEQUAL_AGE = ResultWarning(
    WarningCode.INCOMPLETE,
    "Reports are still arriving, and the periods cannot be compared at equal age. "
    "So no change counts as significant.",
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WindowEstimates(Estimates):
    timeline: Timeline
    start: date
    at_cut: Callable[[Cut], Estimates | None]
    """The uncorrected estimates of the same group, if they can still be had."""
    is_biased: bool
    """Whether it is known to be incomplete, and is not corrected."""


class MatchedSides(NamedTuple):
    """The first pair is reported, and a change must hold in them all."""

    sides: Sequence[tuple[Estimates, Estimates]]
    warning: ResultWarning | None = None


def at_equal_age(a: Estimates, b: Estimates) -> MatchedSides:
    if not (isinstance(a, WindowEstimates) and isinstance(b, WindowEstimates)):
        return MatchedSides([(a, b)])
    if a.start > b.start:
        sides, warning = at_equal_age(b, a)
        return MatchedSides([(second, first) for first, second in sides], warning)
    timeline = b.timeline
    if a.start == b.start or not timeline.is_young(b.start):
        return MatchedSides([(a, b)])
    if (a.metric, a.timeline.span) == (b.metric, timeline.span):
        counts = {**a.timeline.counts, **timeline.counts}
        match = Timeline(counts, timeline.metric, timeline.span, timeline.today).match(
            b.start, a.start
        )
        later, earlier = b.at_cut(match.later), [a.at_cut(cut) for cut in match.earlier]
        if later and earlier and all(earlier):
            is_cut = any(cut.through for cut in (match.later, *match.earlier))
            return MatchedSides(
                [(each, later) for each in earlier if each], AT_EQUAL_AGE if is_cut else None
            )
    return MatchedSides([(a, b)], AT_UNEQUAL_AGE if a.is_biased or b.is_biased else None)
