"""The windows of time that `analyze` decodes, with what it keeps to cut recent ones back."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from datetime import UTC, date, datetime, timedelta
from functools import partial
from typing import Any

from hushtally.aggregator.analysis.diagnostics import with_arrivals_checked
from hushtally.aggregator.analysis.equal_age import WindowEstimates
from hushtally.aggregator.analysis.limits import LimitBaseline
from hushtally.aggregator.analysis.results import Decoder, only_segments
from hushtally.aggregator.analysis.series import COMPLETE, Series, group_name, with_completeness
from hushtally.aggregator.analysis.timeline import Cut, Timeline
from hushtally.aggregator.analysis.tracing import traced
from hushtally.aggregator.io.locations import Path
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.model.result import ALL_PERIODS, Result
from hushtally.aggregator.tallying.arrival import AGE, MAX_AGE, PERIOD, Arrivals, by_period
from hushtally.aggregator.tallying.groups import Grouping, Tallies, segments_of
from hushtally.aggregator.tallying.periods import DayRange, gather_windows
from hushtally.shared.oblivious.shuffling import final_day
from hushtally.shared.periods import parse_day, period_end, period_holding

# Older windows are not needed to correct a young one, so their tallies by age are let go.
_KEPT = timedelta(days=2 * MAX_AGE)


class DecodedWindows:
    """`splits` are the sets of segments to group by, of which the last has them all."""

    def __init__(
        self, decoder: Decoder, splits: Sequence[tuple[str, ...]], roll_up: str | None
    ) -> None:
        self._decoder, self._splits, self._roll_up = decoder, splits, roll_up
        self._today = datetime.now(UTC).date()
        self._versions: dict[date, list[Result]] = {}
        self._pooled: dict[date, list[Result]] = {}
        self._arrivals: dict[date, list[Arrivals]] = {}
        self._counts: dict[str, dict[str, dict[int | None, int]]] = {}
        self.groups = 0
        """How many there are, counting each version apart, and those under `min_group` too."""

    def read(self, places: Sequence[Path], days: DayRange, tallying: Mapping[str, Any]) -> None:
        is_one, segments = self._roll_up == ALL_PERIODS, self._splits[-1]

        def window_of(period: str) -> str | None:
            if not days.holds(period):
                return None
            return "" if is_one else period_holding(self._roll_up or "day", period)

        by = segments if is_one else (PERIOD, *segments, AGE) if self._roll_up else (*segments, AGE)
        grouping = Grouping(self._decoder.versions, by)
        split = None if is_one and not any(days) else window_of
        for start, tallies in gather_windows(places, grouping, split, **tallying):
            if is_one:
                self._decode(date.min, tallies, places)
                continue
            day = parse_day(start)
            self._arrivals = {k: v for k, v in self._arrivals.items() if day - k <= _KEPT}
            self._arrivals[day] = (
                [*by_period(tallies)] if self._roll_up else [Arrivals(start, tallies)]
            )
            for arrivals in self._arrivals[day]:
                self._count(arrivals)
            self._decode(day, self._tallies(Cut(day)), places)

    def results(self) -> tuple[list[Result], list[Result]]:
        """The results of each version, and the pooled ones."""
        if self._roll_up == ALL_PERIODS:
            return self._versions.get(date.min, []), self._pooled.get(date.min, [])
        versions: list[Result] = []
        pooled: list[Result] = []
        baseline = LimitBaseline(result for each in self._pooled.values() for result in each)
        metrics = {m.period: m for m in reversed(self._decoder.versions.values())}
        for length, counts in self._counts.items():
            timeline = Timeline(counts, metrics[length], self._roll_up or length, self._today)
            series = Series(timeline, partial(self._fetch, length), self._decoder.alpha)
            for start in timeline.periods:
                points = series.results(start, with_changes=False)
                parts = with_completeness(_of_length(length, self._versions[start]), points)
                pooled += (self._linked(baseline.applied_to(r), timeline, start) for r in points)
                versions += (self._linked(baseline.applied_to(r), timeline, start) for r in parts)
        return sorted(versions, key=lambda r: r.period), sorted(pooled, key=lambda r: r.period)

    def _count(self, arrivals: Arrivals) -> None:
        for fingerprint, metric in self._decoder.versions.items():
            for age, reports in arrivals.reports(fingerprint).items():
                ages = self._counts.setdefault(metric.period, {}).setdefault(arrivals.period, {})
                ages[age] = ages.get(age, 0) + reports

    def _decode(self, start: date, tallies: Tallies, places: Sequence[Path]) -> None:
        results: list[Result] = []
        for split in self._splits:
            is_finest = split == self._splits[-1]
            grouped = tallies if is_finest else tallies.regrouped(partial(only_segments, split))
            self.groups += len(grouped)
            results += self._decoder.results(grouped)
        results = [with_arrivals_checked(each, self._arrivals.get(start, ())) for each in results]
        versions = self._decoder.versions
        if start not in self._arrivals or segments_of(versions) - set(self._splits[-1]):
            results = [r if r.segments else traced(r, places, versions) for r in results]
        names = self._decoder.large_groups(tallies, self._splits)
        pooled = self._decoder.pooled(tallies, names, results)
        self._versions[start] = [self._dated(each, start) for each in results]
        self._pooled[start] = [self._dated(each, start) for each in pooled]

    def _tallies(self, cut: Cut) -> Tallies:
        tallies = Tallies()
        for arrivals in self._arrivals.get(cut.start, ()):
            tallies.absorb(arrivals.up_to(cut.age_of(arrivals.period)))
        return tallies

    def _fetch(self, length: str, cut: Cut) -> list[Result]:
        results = self._pooled[cut.start]
        if cut.through:
            results = [*self._decoder.pooled(self._tallies(cut), [*map(group_name, results)])]
        return _of_length(length, results)

    def _linked(self, result: Result, timeline: Timeline, start: date) -> Result:
        """The result with estimates that `compare` can cut back to an earlier day."""
        estimates = WindowEstimates(
            **{each.name: getattr(result.estimates, each.name) for each in fields(Estimates)},
            timeline=timeline,
            start=start,
            at_cut=partial(self._at_cut, result),
            is_biased=(result.complete or 1) < COMPLETE and not result.corrected,
        )
        return replace(result, estimates=estimates)

    def _at_cut(self, result: Result, cut: Cut) -> Estimates | None:
        if not cut.through and not result.complete:
            return result.estimates
        name, own = group_name(result), {metric.fingerprint for metric in result.metrics}
        tallies = self._tallies(cut).regrouped(lambda g: g if g.fingerprint in own else None)
        return next((each.estimates for each in self._decoder.pooled(tallies, [name])), None)

    def _dated(self, result: Result, start: date) -> Result:
        assert result.metric
        periods, span = result.estimates.periods, self._roll_up or result.metric.period
        end = period_end(result.metric.period, parse_day(periods[-1]))
        if span != ALL_PERIODS:
            end = max(end, period_end(span, start))
        period = periods[0] if span == ALL_PERIODS else str(start)
        provisional = self._today <= final_day(result.metric, end)
        return replace(result, span=span, period=period, provisional=provisional)


def _of_length(length: str, results: Sequence[Result]) -> list[Result]:
    return [each for each in results if each.metric and each.metric.period == length]
