"""What each metric costs, and what the device has spent. Derived in docs/explanation/proofs.md.

Nothing here sees a value, or whether one was recorded.
"""

from collections.abc import Iterable
from datetime import date
from fractions import Fraction
from typing import NamedTuple

from hushtally.client.schema import Database
from hushtally.shared.arithmetic import exact
from hushtally.shared.budget import Budget, Cost
from hushtally.shared.costs import cost_of_report, value_limit
from hushtally.shared.metric import Metric


class PrivacySpent(NamedTuple):
    """The `epsilon` and `delta` of all that this device has revealed, open periods included."""

    epsilon: float
    delta: float
    by_metric: dict[str, float]
    """Each metric's part of `epsilon`, with that of its earlier definitions."""
    remaining: float | None
    """The epsilon left in the budget's current window. None without a [budget]."""


def paid_values(database: Database, fingerprint: str) -> int:
    query = "SELECT paid_values FROM accounts WHERE fingerprint = ?"
    row = database.execute(query, (fingerprint,)).fetchone()
    return int(row[0]) if row else 0


def charge(database: Database, metric: Metric, day: date) -> bool:
    """Pay for one report, unless that would overspend the window that holds the day."""
    cost, budget = cost_of_report(metric, paid_values(database, metric.fingerprint)), metric.budget
    if not any(cost):
        return True
    if budget and not _total([cost, _spent_in_window(database, budget, day)]).fits(budget):
        return False
    query = "SELECT epsilon, delta FROM accounts WHERE fingerprint = ?"
    account = _total([cost, *database.execute(query, (metric.fingerprint,))])
    database.execute(
        "REPLACE INTO accounts VALUES (?, ?, ?, ?, ?)",
        (metric.fingerprint, metric.name, *map(str, account), value_limit(metric)),
    )
    _add_to_day(database, str(day), cost)
    return True


def refund(database: Database, fingerprint: str, day: str, cost: Cost) -> None:
    """Undo that day's charge for a report which was never queued, and never can be."""
    query = "SELECT epsilon, delta FROM accounts WHERE fingerprint = ?"
    account = _total([cost.times(-1), *database.execute(query, (fingerprint,))])
    query = "UPDATE accounts SET epsilon = ?, delta = ? WHERE fingerprint = ?"
    database.execute(query, (*map(str, account), fingerprint))
    _add_to_day(database, day, cost.times(-1))


def privacy_spent(database: Database, budget: Budget | None, today: date) -> PrivacySpent:
    by_metric: dict[str, Fraction] = {}
    for name, epsilon in database.execute("SELECT metric, epsilon FROM accounts ORDER BY metric"):
        by_metric[name] = by_metric.get(name, 0) + Fraction(epsilon)
    total = _total(database.execute("SELECT epsilon, delta FROM accounts"))
    remaining = None
    if budget:
        spent = _spent_in_window(database, budget, today)
        remaining = max(0.0, float(exact(budget.epsilon) - spent.epsilon))
    return PrivacySpent(
        float(total.epsilon),
        float(total.delta),
        {name: float(epsilon) for name, epsilon in by_metric.items()},
        remaining,
    )


def _add_to_day(database: Database, day: str, cost: Cost) -> None:
    query = "SELECT epsilon, delta FROM charges WHERE day = ?"
    of_day = _total([cost, *database.execute(query, (day,))])
    database.execute("REPLACE INTO charges VALUES (?, ?, ?)", (day, *map(str, of_day)))


def _spent_in_window(database: Database, budget: Budget, day: date) -> Cost:
    start = budget.window_start(day)
    # Later days count too: the clock may have been there already.
    since = database.execute("SELECT * FROM charges WHERE day >= ?", (str(start),))
    return _total(
        (epsilon, delta)
        for charged, epsilon, delta in since
        if budget.window_start(date.fromisoformat(charged)) == start
    )


def _total(costs: Iterable[tuple[Fraction | str, Fraction | str]]) -> Cost:
    """Sequential composition, on fractions or on the text that they are stored as."""
    epsilon = delta = Fraction(0)
    for more_epsilon, more_delta in costs:
        epsilon += Fraction(more_epsilon)
        delta += Fraction(more_delta)
    return Cost(epsilon, delta)
