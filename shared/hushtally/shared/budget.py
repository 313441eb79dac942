"""The optional [budget]: the most that one device spends across all metrics."""

from datetime import date, timedelta
from fractions import Fraction
from typing import NamedTuple

from hushtally.shared.arithmetic import exact
from hushtally.shared.guarantee import MIN_EPSILON
from hushtally.shared.periods import PERIODS, period_end, period_start
from hushtally.shared.settings import Settings

WINDOWS = (*PERIODS, "year", "lifetime")
MAX_BUDGET = 1e6


class Budget(NamedTuple):
    epsilon: float
    window: str
    delta: float = 0.0

    def window_start(self, day: date) -> date:
        """The first day of the window that holds this day."""
        return date.min if self.window == "lifetime" else window_days(self.window, day)[0]


class Cost(NamedTuple):
    """An exact (epsilon, delta). Costs add under sequential composition."""

    epsilon: Fraction = Fraction(0)
    delta: Fraction = Fraction(0)

    def plus(self, other: "Cost") -> "Cost":
        return Cost(self.epsilon + other.epsilon, self.delta + other.delta)

    def times(self, count: int) -> "Cost":
        return Cost(count * self.epsilon, count * self.delta)

    def fits(self, budget: Budget) -> bool:
        return self.epsilon <= exact(budget.epsilon) and self.delta <= exact(budget.delta)


def window_days(window: str, day: date) -> tuple[date, date]:
    """The first and last day of the day, week, month or year that holds this day."""
    if window == "year":
        return date(day.year, 1, 1), date(day.year, 12, 31)
    return period_start(window, day), period_end(window, day) - timedelta(days=1)


def read_budget(settings: Settings) -> Budget:
    settings.allow_only(("epsilon", "delta", "window"))
    return Budget(
        epsilon=settings.number("epsilon", MIN_EPSILON, MAX_BUDGET),
        window=settings.choice("window", WINDOWS),
        delta=settings.number("delta", 0, 1, default=0),
    )
