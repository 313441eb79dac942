"""What a [budget] refuses, by replaying the client's ledger for a device that runs every day."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta

from hushtally.shared.arithmetic import exact
from hushtally.shared.budget import Budget, Cost
from hushtally.shared.costs import cost_of_report, is_refundable, value_limit
from hushtally.shared.metric import Metric
from hushtally.shared.periods import period_start

# The worst case: no year overlaps more weeks than this one, and no month more than its first.
YEAR = [date(2040, 1, 1) + timedelta(days=offset) for offset in range(366)]


@dataclass
class RefusedMetric:
    first_day: date
    unreported: set[date] = field(default_factory=set)
    """The periods that were not paid for on a later day either."""


class LedgerReplay:
    """A sampled metric is charged its average over devices, in every period."""

    def __init__(self, budget: Budget) -> None:
        self.refused: dict[str, RefusedMetric] = {}
        self._budget = budget
        self._spent: dict[tuple[str, date], Cost] = defaultdict(Cost)
        self._paid_values: dict[str, int] = defaultdict(int)
        self._opened: set[tuple[str, date]] = set()
        self._refundable: dict[tuple[str, str, date], tuple[Metric, date, Cost]] = {}
        self._unaffordable: set[tuple[str, Budget, tuple[str, date]]] = set()

    def run(self, metrics: Sequence[Metric], days: Sequence[date]) -> "LedgerReplay":
        live = (metric for metric in metrics if not metric.retired)
        by_priority = sorted(live, key=lambda metric: (-metric.priority, metric.name))
        charges = [(metric, self._average_charge(metric)) for metric in by_priority]
        for metric in by_priority if days else ():
            self._refund_replaced(metric, days[0])
        for day in days:
            for metric, cost in charges:
                self._open_period(metric, day, cost)
        return self

    def forget_refunds(self) -> None:
        """As if the first release had opened the periods so far: it stored no period's charge."""
        self._refundable.clear()

    def spent(self, day: date) -> Cost:
        """What the device has spent in the budget's window that holds the day."""
        return self._spent[_window(self._budget, day)]

    def _refund_replaced(self, metric: Metric, day: date) -> None:
        period = period_start(metric.period, day)
        key = metric.name, metric.period, period
        if key in self._refundable and (metric.fingerprint, period) not in self._opened:
            replaced, charged, cost = self._refundable.pop(key)
            self._add(replaced, charged, cost.times(-1))
            self._unaffordable.clear()

    def _open_period(self, metric: Metric, day: date, cost: Cost) -> None:
        period = period_start(metric.period, day)
        if (metric.fingerprint, period) in self._opened:
            return
        if self._charge(metric, day, cost):
            self._opened.add((metric.fingerprint, period))
            if is_refundable(metric):
                self._refundable[metric.name, metric.period, period] = metric, day, cost
            if metric.name in self.refused:
                self.refused[metric.name].unreported.discard(period)
        else:
            self.refused.setdefault(metric.name, RefusedMetric(day)).unreported.add(period)

    def _charge(self, metric: Metric, day: date, cost: Cost) -> bool:
        if metric.memoize and self._paid_values[metric.fingerprint] >= value_limit(metric):
            return True
        # An earlier file has a budget of its own, or none.
        if own := metric.budget:
            attempt = metric.fingerprint, own, _window(own, day)
            if attempt in self._unaffordable or not self._spent[attempt[2]].plus(cost).fits(own):
                self._unaffordable.add(attempt)
                return False
        self._add(metric, day, cost)
        self._paid_values[metric.fingerprint] = value_limit(metric)
        return True

    def _add(self, metric: Metric, day: date, cost: Cost) -> None:
        for window in {_window(budget, day) for budget in (metric.budget, self._budget) if budget}:
            self._spent[window] = self._spent[window].plus(cost)

    def _average_charge(self, metric: Metric) -> Cost:
        whole = cost_of_report(metric, self._paid_values[metric.fingerprint])
        rate = exact(metric.sample_rate)
        return Cost(whole.epsilon * rate, whole.delta * rate)


def _window(budget: Budget, day: date) -> tuple[str, date]:
    return budget.window, budget.window_start(day)
