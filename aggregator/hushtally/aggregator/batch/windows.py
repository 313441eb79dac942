"""The windows of time that get a result: each period, and roll-ups of days."""

from collections.abc import Iterable, Iterator
from datetime import date
from typing import NamedTuple

from hushtally.shared.metric import Metric
from hushtally.shared.oblivious.shuffling import final_day
from hushtally.shared.periods import parse_day, period_end, period_holding


class Window(NamedTuple):
    metric: str
    roll_up: str
    """Empty for one period of the metric's own length."""
    start: str
    periods: tuple[str, ...]
    through: str = ""
    """If given, only the reports that had arrived by the end of this day."""

    def __str__(self) -> str:
        return f"{self.metric}/{self.start}" + (f" ({self.roll_up})" if self.roll_up else "")

    def span(self, metric: Metric) -> str:
        return self.roll_up or metric.period

    def applies_to(self, metric: Metric) -> bool:
        """Weeks do not fit into months, so only days roll up."""
        return not self.roll_up or metric.period == "day"

    def is_provisional(self, metric: Metric, today: date) -> bool:
        end = period_end(self.span(metric), parse_day(self.start))
        # On the day of expiry, the last reports may still be on their way from the collector.
        return today <= final_day(metric, end)


def windows_of(metric: str, periods: Iterable[str], roll_ups: Iterable[str]) -> Iterator[Window]:
    """Each series in order of time."""
    periods = sorted(periods)
    for period in periods:
        yield Window(metric, "", period, (period,))
    for roll_up in roll_ups:
        members: dict[str, list[str]] = {}
        for period in periods:
            members.setdefault(period_holding(roll_up, period), []).append(period)
        for start, inside in members.items():
            yield Window(metric, roll_up, start, tuple(inside))
