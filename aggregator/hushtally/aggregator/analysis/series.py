"""One series for a metric: its versions pooled, late reports allowed for, and changes found."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import lru_cache, partial
from typing import NamedTuple

from hushtally.aggregator.analysis.alignment import can_align, comparable
from hushtally.aggregator.analysis.comparison import significant_changes
from hushtally.aggregator.analysis.correction import corrected
from hushtally.aggregator.analysis.decode import MAX_ALPHA
from hushtally.aggregator.analysis.results import Segments
from hushtally.aggregator.analysis.timeline import Cut, Match, Timeline
from hushtally.aggregator.model.result import Change, Result
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode

COMPLETE = 0.99
"""A period with this fraction of its reports needs no correction and no warning."""

# Weaker evidence will do for a weekly pattern, since it only calls for a further test.
_PATTERN_LENIENCY = 4


class _Projection(NamedTuple):
    result: Result
    devices: float
    """How many it will have once all reports have arrived."""
    is_reference: bool
    """Whether later periods can be corrected by it."""


class Series:
    """`fetch` gives a window's pooled results, or none if it could not be decoded."""

    def __init__(
        self, timeline: Timeline, fetch: Callable[[Cut], Sequence[Result]], alpha: float
    ) -> None:
        self.timeline, self._alpha = timeline, alpha

        def by_group(cut: Cut) -> Mapping[Segments, Result]:
            return {group_name(result): result for result in fetch(cut)}

        # Enough for windows that are asked for in order of time.
        self.pooled = lru_cache(6)(by_group)
        self._lenient = min(_PATTERN_LENIENCY * alpha, MAX_ALPHA)
        self._usual = lru_cache(16)(partial(self._since_predecessor, alpha=self._lenient))
        self._projections = lru_cache(16)(self._project)

    def results(self, start: date, *, with_changes: bool = True) -> list[Result]:
        """The total, and each group."""
        results = {name: each.result for name, each in self._projections(start).items()}
        if with_changes:
            for name, changes in self._changes_beyond_pattern(start).items():
                results[name] = replace(results[name], changes=changes, compared=True)
        return list(results.values())

    def _changes_beyond_pattern(self, start: date) -> dict[Segments, list[Change]]:
        """The changes since the predecessor, with a weekly pattern taken out.

        A value that also moved on this day a week ago is judged against that weekday too.
        """
        found = self._since_predecessor(start, self._alpha)
        previous, cut = self.timeline.predecessor(start), self.timeline.week_before(start)
        if found and previous and self.timeline.span == "day":
            self._usual(start)  # For next week, while its fits are at hand.
        if not (found and previous and cut):
            return found
        usual = self._usual(cut.start)
        weekly = self._since_week_before(start, self._alpha) if any(usual.values()) else {}
        known = self._since_week_before(previous, self._lenient) if any(weekly.values()) else {}
        for name in found.keys() & usual.keys() & weekly.keys():
            pattern, moved = _directions(usual[name]), _directions(weekly[name])
            kept = [each for each in found[name] if not _directions([each]) & (pattern - moved)]
            # A step against the pattern is hidden by it. It counts unless yesterday had it.
            hidden = {(value, not is_up) for value, is_up in pattern}
            hidden -= _directions([*kept, *known[name]]) if name in known else hidden
            found[name] = kept + [each for each in weekly[name] if _directions([each]) <= hidden]
        return found

    def _since_week_before(self, start: date, alpha: float) -> dict[Segments, list[Change]]:
        return self._changes(_week_match(self.timeline, start), alpha)

    def _since_predecessor(self, start: date, alpha: float) -> dict[Segments, list[Change]]:
        return self._changes(_predecessor_match(self.timeline, start), alpha)

    def _changes(self, match: Match, alpha: float) -> dict[Segments, list[Change]]:
        """The changes that hold against every earlier cut, for each group that can be compared."""
        if not match.earlier:
            return {}
        cuts = (Cut(match.later.start), Cut(match.earlier[0].start), match.later, *match.earlier)
        sides, found = [*map(self.pooled, cuts)], {}
        for name in set(sides[0]).intersection(*sides):
            _, _, later, *earlier = every = [side[name] for side in sides]
            if are_alike(every) and not any(each.estimates.suspect for each in every):
                pairs = (comparable(each.estimates.fit, later.estimates.fit) for each in earlier)
                changes, *others = (significant_changes(*pair, alpha) for pair in pairs)
                held = _directions(changes).intersection(*map(_directions, others))
                found[name] = [each for each in changes if _directions([each]) <= held]
        return found

    def _project(self, start: date) -> dict[Segments, _Projection]:
        projections: dict[Segments, _Projection] = {}
        whole, timeline = self.pooled(Cut(start)), self.timeline
        complete: float | None
        if timeline.is_complete(start):
            complete = 1.0
        elif timeline.is_young(start):
            projections = dict(self._by_reference(start, whole))
            complete = timeline.extrapolated_fraction(start)
        else:
            complete = timeline.settled_fraction(start)
        is_first = not projections
        if () in projections:
            complete = projections[()].result.complete
        for name, result in whole.items():
            if name not in projections:
                devices = result.estimates.devices / (complete or 1)
                is_reference = is_first or (complete or 1) >= COMPLETE
                projections[name] = _Projection(_marked(result, complete), devices, is_reference)
        return {name: projections[name] for name in whole}

    def _by_reference(
        self, start: date, whole: Mapping[Segments, Result]
    ) -> Iterator[tuple[Segments, _Projection]]:
        own, references = self.timeline.reference(start)
        for cut in references:
            finals = self._projections(cut.start)
            sides = [self.pooled(each) for each in (own, cut, Cut(cut.start))]
            fraction = self.timeline.fraction_of_day(start)
            for name in set(whole).intersection(finals, *sides):
                result, final = whole[name], finals[name]
                early, then, now = (side[name] for side in sides)
                reached = fraction * min(then.estimates.devices / final.devices, 1)
                devices = max(early.estimates.devices / reached, result.estimates.devices)
                complete = result.estimates.devices / devices
                every = [result, early, then, now, final.result]
                is_usable = final.is_reference and fraction == 1 and are_alike(every)
                fit = None
                if complete < COMPLETE and is_usable and not final.result.estimates.suspect:
                    a, b, c, d, e = (each.estimates.fit for each in every)
                    unseen = 0 if final.result.corrected else 1 - (final.result.complete or 1)
                    fit = corrected(a, b, (c, d, e), reached, unseen)
                if fit:
                    result = replace(result.with_fit(fit), corrected=True)
                is_reference = complete >= COMPLETE or result.corrected
                yield name, _Projection(_marked(result, complete), devices, is_reference)


def inputs_of(timeline: Timeline, start: date) -> tuple[list[Match], list[object]]:
    """All that `Series.results` reads for a window: these cuts, their whole windows, and figures.

    `run` keeps the window's rows for as long as none of them changes.
    """
    matches = [_predecessor_match(timeline, start)]
    previous, cut = timeline.predecessor(start), timeline.week_before(start)
    if previous and cut:
        matches.append(_predecessor_match(timeline, cut.start))
        matches += (_week_match(timeline, each) for each in (start, previous))
    figures: list[object] = []
    while not timeline.is_complete(start):
        if not timeline.is_young(start):
            return matches, [*figures, timeline.settled_fraction(start)]
        figures += timeline.fraction_of_day(start), timeline.extrapolated_fraction(start)
        matches.append(timeline.reference(start))
        if not matches[-1].earlier:
            break
        start = matches[-1].earlier[0].start
    return matches, figures


def _predecessor_match(timeline: Timeline, start: date) -> Match:
    previous = timeline.predecessor(start)
    return timeline.match(start, previous) if previous else Match(Cut(start), ())


def _week_match(timeline: Timeline, start: date) -> Match:
    if cut := timeline.week_before(start):
        return Match(timeline.match(start, cut.start).later, (cut,))
    return Match(Cut(start), ())


def _directions(changes: Iterable[Change]) -> set[tuple[str, bool]]:
    return {(each.value, each.change > 0) for each in changes}


def group_name(result: Result) -> Segments:
    return tuple(result.segments.items())


def with_completeness(results: Sequence[Result], pooled: Sequence[Result]) -> list[Result]:
    """The results of single versions, each as complete as its group."""
    known = {(r.metric and r.metric.period, group_name(r)): r.complete for r in pooled}
    return [_marked(r, known.get((r.metric and r.metric.period, group_name(r)))) for r in results]


def _marked(result: Result, complete: float | None) -> Result:
    """The result with `complete` set, and a warning if too much is missing."""
    if complete is None or complete >= COMPLETE:
        return replace(result, complete=complete)
    effect = (
        "It is corrected by how earlier periods developed, and its intervals allow for that."
        if result.corrected
        else "Heavy users report soonest, so it cannot be read against older periods."
    )
    message = f"Only about {min(complete, 0.98):.0%} of the reports have arrived. {effect}"
    warning = ResultWarning(WarningCode.INCOMPLETE, message)
    return replace(result, complete=complete).with_warnings(warning)


def are_alike(results: Sequence[Result]) -> bool:
    """Whether they are of one kind of metric, and can be restated on the same rows."""
    kinds = {each.metric.kind for each in results if each.metric}
    return len(kinds) == 1 and can_align([each.estimates.fit for each in results])
