"""Opening each metric's period: drawing the sample, and paying for the report.

Whether there is a report, when, and with which segments is decided here, where no value is seen.
`responses` stores the report's bits, and `closing` queues it.
"""

import json
from collections.abc import Container, Mapping, Sequence
from datetime import date
from fractions import Fraction

from hushtally.client import ledger
from hushtally.client.sampling import is_sampled
from hushtally.client.schema import Database
from hushtally.shared.budget import Cost
from hushtally.shared.costs import cost_of_report, is_refundable
from hushtally.shared.metric import Metric
from hushtally.shared.periods import PERIODS, period_end, period_holding
from hushtally.shared.sampling import ONCE

PeriodKey = tuple[str, str]
"""A metric's fingerprint, and the period's first day."""

OPEN = "open"
WITHDRAWN = "withdrawn"
"""Paid for, but consent ended before it was queued, or a wrong clock opened it."""
CLOSED = "closed"
"""Queued, or not in the sample."""
CANCELLED = "cancelled"
"""Never to be queued, and refunded: another version of the metric took the period over."""
IN_PANEL = "in panel"
"""In the sample of a metric with permanent noise, which is drawn once. Its period is ONCE."""


def open_periods(
    database: Database,
    metrics: Sequence[Metric],
    day: date,
    segments: Mapping[str, str],
    secret: bytes,
) -> list[str]:
    """Pay for each metric's report on this day's period. Names those that are over budget."""
    starts = {length: period_holding(length, day) for length in PERIODS}
    # By first day, not by end: before an update, a shorter period may have begun on the same day.
    query = "SELECT fingerprint, period, status FROM periods WHERE period IN (:day, :week, :month)"
    statuses = {(row[0], row[1]): row[2] for row in database.execute(query, starts)}
    _refund_replaced(database, metrics, day, statuses)
    over_budget = []
    for metric in metrics:
        key = (metric.fingerprint, starts[metric.period])
        status = statuses.get(key)
        if status == WITHDRAWN:
            _set_status(database, key, OPEN)
        elif status is not None:
            continue
        elif not _is_drawn(database, metric, day, secret):
            # Stored, or an update that moves the draw would give this period a second one.
            _insert(database, key, period_end(metric.period, day), {}, CLOSED)
            _erase_response(database, key)
        elif ledger.charge(database, metric, day):
            public = {segment.name: segments[segment.name] for segment in metric.segments}
            _insert(database, key, period_end(metric.period, day), public, OPEN)
            if is_refundable(metric):
                charge = (*key, metric.name, str(day), *map(str, cost_of_report(metric)))
                database.execute("REPLACE INTO refundable VALUES (?, ?, ?, ?, ?, ?)", charge)
        else:
            over_budget.append(metric.name)
    return over_budget


def status_of(database: Database, key: PeriodKey) -> str | None:
    query = "SELECT status FROM periods WHERE fingerprint = ? AND period = ?"
    row = database.execute(query, key).fetchone()
    return row[0] if row else None


def close(database: Database, key: PeriodKey, status: str = CLOSED) -> None:
    _set_status(database, key, status)
    _erase_response(database, key)


def withdraw(database: Database, after: date = date.min) -> None:
    """The open periods that begin after a day stay paid for, and reopen if the app runs in them."""
    query = "UPDATE periods SET status = ? WHERE status = ? AND period > ?"
    database.execute(query, (WITHDRAWN, OPEN, str(after)))


def _refund_replaced(
    database: Database, metrics: Sequence[Metric], day: date, opened: Container[PeriodKey]
) -> None:
    """Cancel and refund the reports whose period a new version of their metric is about to take.

    They would never be sent, and their cost would leave no budget for the window's last reports.
    """
    by_name = {metric.name: metric for metric in metrics}
    paid = database.execute(
        """SELECT fingerprint, period, ends, metric, day, epsilon, delta
        FROM refundable JOIN periods USING (fingerprint, period) WHERE status = ? AND ends > ?""",
        (OPEN, str(day)),
    ).fetchall()
    for fingerprint, period, ends, name, charged, *cost in paid:
        successor = by_name.get(name)
        if not successor or (successor.fingerprint, period) in opened:
            continue
        length = successor.period
        if (period, ends) == (period_holding(length, day), str(period_end(length, day))):
            close(database, (fingerprint, period), CANCELLED)
            ledger.refund(database, fingerprint, charged, Cost(*map(Fraction, cost)))


def _is_drawn(database: Database, metric: Metric, day: date, secret: bytes) -> bool:
    if metric.sample_rate == 1 or not metric.memoize:
        return is_sampled(metric, day, secret)
    key = (metric.fingerprint, ONCE)
    if not (status := status_of(database, key)):
        status = IN_PANEL if is_sampled(metric, day, secret) else CLOSED
        _insert(database, key, date.max, {}, status)
    return status == IN_PANEL


def _insert(
    database: Database, key: PeriodKey, ends: date, segments: Mapping[str, str], status: str
) -> None:
    row = (*key, str(ends), json.dumps(segments), status)
    database.execute("INSERT INTO periods VALUES (?, ?, ?, ?, ?)", row)


def _set_status(database: Database, key: PeriodKey, status: str) -> None:
    query = "UPDATE periods SET status = ? WHERE fingerprint = ? AND period = ?"
    database.execute(query, (status, *key))


def _erase_response(database: Database, key: PeriodKey) -> None:
    database.execute("DELETE FROM kept WHERE fingerprint = ? AND period = ?", key)
