"""When a metric's reports arrived, and so which parts of two periods can be compared.

Heavy users report soonest, so a young period is a biased sample of its devices. An earlier period,
cut back to what it held at the same age, has the same bias. See docs/explanation/trends.md.

A window is a period or a roll-up of periods. It is young while more of its reports can arrive.
A cut is a window as it stood at the end of some day.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from datetime import date, timedelta
from functools import cached_property, wraps
from itertools import takewhile
from typing import NamedTuple, TypeVar, cast

import numpy as np

from hushtally.aggregator.tallying.arrival import MAX_AGE
from hushtally.shared.metric import Metric
from hushtally.shared.oblivious.shuffling import final_day
from hushtally.shared.periods import parse_day, period_end, period_start

Method = TypeVar("Method", bound=Callable[..., object])

AgeCounts = Mapping[str, Mapping[int | None, int]]
"""Reports by period, and then by the age at which they arrived."""

LOOK_BACK = timedelta(weeks=3)
"""Once a window is final, its changes depend only on windows that ended this long before it."""

_DAY, _WEEK = timedelta(days=1), timedelta(weeks=1)
# Today counts as a whole day once it has this fraction of the arrivals of a similar day.
_WHOLE_DAY = 0.95
# Periods of equal age count as equally far along if they differ by no more than this fraction.
_TOLERANCE = 0.1
# How far from equal age a cut may move to find equal progress.
_MOST_DAYS_OFF = 3
# Arrivals are assumed to fall off at least as fast as this power of age.
_LEAST_POWER = 0.5


class Cut(NamedTuple):
    """A window as it stood at the end of the day `through`, or with None, as it stands now."""

    start: date
    through: date | None = None

    def age_of(self, period: str) -> int | None:
        """The greatest age at which it holds one of its periods' reports."""
        return None if self.through is None else (self.through - parse_day(period)).days


class Match(NamedTuple):
    """A window, and the cuts of an earlier one to compare it with."""

    later: Cut
    earlier: tuple[Cut, ...]
    """The first is of equal age. A change must hold against them all. Empty if there is none."""


def _remembered(method: Method) -> Method:
    """A window is asked about many times: for itself, and for each that is set against it."""

    @wraps(method)
    def remembering(timeline: "Timeline", *days: date) -> object:
        if (key := (method, days)) not in timeline._answers:
            timeline._answers[key] = method(timeline, *days)
        return timeline._answers[key]

    return cast(Method, remembering)


class Timeline:
    """The arrivals of the windows of one span. A window is named by the day on which it starts."""

    def __init__(self, counts: AgeCounts, metric: Metric, span: str, today: date) -> None:
        self.counts, self.metric, self.span, self.today = counts, metric, span, today
        self.periods: dict[date, list[str]] = {}
        for period in sorted(counts):
            day = parse_day(period)
            start = day if span == metric.period else period_start(span, day)
            self.periods.setdefault(start, []).append(period)
        self._answers: dict[object, object] = {}

    def end(self, start: date) -> date:
        return period_end(self.span, start)

    def predecessor(self, start: date) -> date | None:
        """The window that it is compared with. Weekdays that never have reports are passed over."""
        day = self._previous(start)
        is_daily = self.span == "day" and start - _WEEK in self.periods
        while is_daily and day not in self.periods and day - _WEEK not in self.periods:
            day -= _DAY
        return day if day in self.periods else None

    @_remembered
    def is_young(self, start: date) -> bool:
        """Whether more reports could have come after the last that did, as far as is known."""
        return self._is_open(start) and any(self._days(start))

    @_remembered
    def week_before(self, start: date) -> Cut | None:
        """The same weekday at equal age, to tell a change from a weekly pattern."""
        earlier = start - _WEEK
        if self.span != "day" or earlier not in self.periods or not any(self._days(start)):
            return None
        return self.at_age_of(start, earlier) if self.is_young(start) else Cut(earlier)

    @_remembered
    def young_windows(self) -> list[date]:
        recent = takewhile(self._is_open, reversed(self.periods))
        return sorted(filter(self.is_young, recent))

    @_remembered
    def is_complete(self, start: date) -> bool:
        """Whether no more reports are expected. Of a young window, since its reference had none."""
        if not self.is_young(start):
            return self.settled_fraction(start) == 1
        own, references = self.reference(start)
        if own.through or self.fraction_of_day(start) < 1:
            return False
        if not references:
            return self.extrapolated_fraction(start) == 1
        return not references[0].through and self.is_complete(references[0].start)

    @_remembered
    def match(self, later: date, earlier: date) -> Match:
        if not self.is_young(later):
            return Match(Cut(later), (Cut(earlier),))
        last = self._last_day(later)
        own, day = self._cut(later, last), self._equal_day(last, later, earlier)
        first = self._first_day(earlier)
        if day < first and self._first_day(later) <= first:
            return Match(Cut(later), (Cut(earlier),))  # Stored at once, so their ages mean nothing.
        if self.fraction_of_day(later) < 1:
            return Match(own, ())
        if day < first:
            is_ahead = self._count(earlier, first) > (1 + _TOLERANCE) * self._count(later, last)
            if is_ahead and not self._follows_traffic(earlier):
                return Match(own, ())
            day = first
        days = (day, self._day_of_equal_progress(later, last, earlier, day))
        return Match(own, tuple(dict.fromkeys(self._cut(earlier, each) for each in days)))

    def at_age_of(self, later: date, earlier: date) -> Cut | None:
        """None if nothing of the earlier window is known to have arrived by that age."""
        day = self._equal_day(self._last_day(later), later, earlier)
        return self._cut(earlier, day) if day >= self._first_day(earlier) else None

    @_remembered
    def reference(self, start: date) -> Match:
        """The window whose development a young one should follow. For days, the same weekday."""
        earlier = [self._previous(start)]
        while len(earlier) < (7 if self.span == "day" else 2):
            earlier.append(self._previous(earlier[-1]))
        if self.span == "day":
            earlier.insert(0, earlier.pop())
        cuts = (self.at_age_of(start, each) for each in earlier if each in self.periods)
        found = next((cut for cut in cuts if cut and any(self._days(cut.start))), None)
        return Match(self._cut(start, self._last_day(start)), (found,) if found else ())

    def cuts(self, start: date) -> set[Cut]:
        """All the cuts that the window is compared with or corrected by."""
        matches = [self.reference(start)] if self.is_young(start) else []
        if previous := self.predecessor(start):
            matches.append(self.match(start, previous))
        cuts = {cut for later, earlier in matches for cut in (later, *earlier)}
        return cuts | {*filter(None, [self.week_before(start)])}

    def fraction_of_day(self, start: date) -> float:
        """Under 1 for a window whose reports all came today, while today's are still arriving."""
        return self._today_so_far if self._last_day(start) > self._whole_day else 1

    @_remembered
    def extrapolated_fraction(self, start: date) -> float | None:
        """How complete a window is by its own arrivals, if they fall off as a power of age."""
        first, last, end = self._first_day(start), self._last_day(start), self.end(start)
        if first == last:
            return None
        if last < end:
            return ((last - start).days + 1) / ((end - start).days + 1)
        first = max(first, min(end, last - _DAY))
        daily = np.array([self._days(start)[day] for day in _days_from(first, last)], float)
        half = max(len(daily) // 3, 1)
        # Medians, since one late batch is no sign of more to come.
        recent, before = np.median(daily[-half:]), np.median(daily[-2 * half : -half])
        ages = len(daily) - np.array([3 * half - 1, half - 1]) / 2
        power = np.log(max(before, 1) / max(recent, 1)) / np.log(ages[1] / ages[0])
        ahead = (len(daily) + np.arange(1, (self._final_day(start) - last).days)) / ages[1]
        to_come = recent * np.sum(ahead ** -max(power, _LEAST_POWER))
        arrived = self._days(start).total()
        return float(arrived / (arrived + to_come))

    def settled_fraction(self, start: date) -> float | None:
        """1 for a window that is not young, or None while reports of unknown age may follow."""
        is_known = any(self._days(start)) or self.today > self._final_day(start)
        return 1.0 if is_known else None

    def _previous(self, start: date) -> date:
        return period_start(self.span, start - _DAY)

    def _is_open(self, start: date) -> bool:
        return self._newest is not None and self._newest <= self._final_day(start)

    def _final_day(self, start: date) -> date:
        return final_day(self.metric, self.end(start))

    @_remembered
    def _days(self, start: date) -> Counter[date | None]:
        """Reports by day of arrival. History that was stored long after has no useful day."""
        days: Counter[date | None] = Counter()
        for period in self.periods.get(start, ()):
            first = parse_day(period)
            for age, count in self.counts[period].items():
                days[None if age is None or age >= MAX_AGE else first + age * _DAY] += count
        return days

    @cached_property
    def _traffic(self) -> Counter[date]:
        """The arrivals of each recent day, over all windows."""
        traffic: Counter[date] = Counter()
        latest = None
        for start in reversed(self.periods):
            if latest and (latest - self.end(start)).days > 2 * MAX_AGE:
                break
            traffic.update({day: count for day, count in self._days(start).items() if day})
            latest = latest or (start if traffic else None)
        return traffic

    @cached_property
    def _newest(self) -> date | None:
        return max(self._traffic, default=None)

    @cached_property
    def _today_so_far(self) -> float:
        """Today's arrivals as a fraction of a whole day's. The time of day selects devices too."""
        if self._newest != self.today:
            return 1
        if self.metric.period == "day":
            similar_days = [self.today - _DAY, self.today - _WEEK]
        else:
            start = max(each for each in self.periods if self._days(each)[self.today])
            similar_days = [self._equal_day(self.today, start, self._previous(start))]
        usual = max(self._traffic[day] for day in similar_days)
        so_far = self._traffic[self.today]
        return 1 if so_far >= _WHOLE_DAY * usual else so_far / usual

    @property
    def _whole_day(self) -> date:
        assert self._newest
        return self._newest - _DAY * (self._today_so_far < 1)

    def _last_day(self, start: date) -> date:
        """The last whole day, unless the window had nothing by then."""
        return max(self._whole_day, self._first_day(start))

    def _first_day(self, start: date) -> date:
        """The day of the first arrival. Reports of unknown age count as before all others."""
        days = self._days(start)
        return min(self._traffic) - _DAY if days[None] else min(day for day in days if day)

    def _equal_day(self, day: date, later: date, earlier: date) -> date:
        """When `earlier` was as old as `later` is on `day`. Age counts from a window's end.

        Months differ in length, and most reports follow a period's end.
        """
        if day >= self.end(later):
            return day - (self.end(later) - self.end(earlier))
        return min(day - (later - earlier), self.end(earlier) - _DAY)

    def _count(self, start: date, through: date) -> int:
        return sum(n for day, n in self._days(start).items() if day is None or day <= through)

    def _cut(self, start: date, through: date) -> Cut:
        """The cut in a canonical form, so that cuts that hold the same reports are equal."""
        days = [day for day in self._days(start) if day]
        if all(day <= through for day in days):
            return Cut(start)
        return Cut(start, max((day for day in days if day <= through), default=through))

    def _follows_traffic(self, start: date) -> bool:
        """Whether the window is a day whose reports arrive as devices run, by known traffic."""
        before = (start - _WEEK, start - 2 * _WEEK)
        is_known = all(
            each in self.periods and self._first_day(each) < each + _WEEK for each in before
        )
        return self.span == "day" and not self.metric.crowd and is_known

    def _day_of_equal_progress(self, later: date, last: date, earlier: date, day: date) -> date:
        """A weekend, an outage or a shuffler can leave periods of equal age unequally complete.

        A day's progress is the traffic since it ended. Failing that, it is a window's reports.
        """
        by_traffic = self._follows_traffic(earlier)

        def progress(start: date, through: date) -> int:
            if by_traffic:
                return sum(self._traffic[each] for each in _days_from(start + _DAY, through))
            return self._count(start, through)

        target = progress(later, last)
        slack = _TOLERANCE * target / (max((last - later).days, 1) if by_traffic else 1)
        sign = 1 if progress(earlier, day) < target else -1
        for _ in range(_MOST_DAYS_OFF):
            is_there = sign * (target - progress(earlier, day)) <= slack
            if is_there or not self._first_day(earlier) <= day + sign * _DAY <= last:
                break
            day += sign * _DAY
        return day


def _days_from(first: date, last: date) -> Iterable[date]:
    return (first + n * _DAY for n in range((last - first).days + 1))
