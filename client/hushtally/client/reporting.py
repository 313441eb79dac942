"""A report's life on the device: its period opens, a value is kept, and it is queued.

Whether there is a report, when, and with which segments is settled when the period opens. What
was recorded decides only the report's bits.
"""

import json
from collections.abc import Container, Mapping, Sequence
from datetime import date
from fractions import Fraction
from typing import NamedTuple

from hushtally.client import ledger, outbox, running
from hushtally.client.encoder import Encoder
from hushtally.client.record_buffer import COMBINING, PendingValue
from hushtally.client.sampling import is_sampled
from hushtally.client.state import Database
from hushtally.shared.budget import Budget, Cost
from hushtally.shared.costs import cost_of_report, value_limit
from hushtally.shared.metric import Metric
from hushtally.shared.periods import PERIODS, period_end, period_holding
from hushtally.shared.report import Report
from hushtally.shared.sampling import ONCE
from hushtally.shared.upload import expiry

OPEN = "open"
WITHDRAWN = "withdrawn"
"""Paid for, but consent ended before it was queued, or a wrong clock opened it."""
CLOSED = "closed"
"""Queued, or not in the sample."""
CANCELLED = "cancelled"
"""Never to be queued, and refunded: another version of the metric took the period over."""
IN_PANEL = "in panel"
"""Drawn for good, in the row of the period ONCE."""
_COHORT_BYTES = 4


class _Response(NamedTuple):
    """A value as it may be stored: under all its noise, and with a keyed name for `max_values`."""

    bits: bytes
    """With a crowd, each response has a cohort of its own, which follows the bits."""
    response_id: bytes | None


class _Fallbacks(NamedTuple):
    """All that closing a period needs from its metric, so that it outlasts an update."""

    metric: str
    cohort: int | None
    """None with a crowd."""
    value_limit: int
    default_bits: bytes
    default_id: bytes | None
    none_bits: bytes
    none_id: bytes | None


class _DuePeriod(NamedTuple):
    fingerprint: str
    period: str
    ends: str
    segments: str
    bits: bytes | None
    response_id: bytes | None


def open_periods(
    database: Database,
    metrics: Sequence[Metric],
    day: date,
    segments: Mapping[str, str],
    budget: Budget | None,
) -> list[str]:
    """Pay for each metric's report on this day's period. Names those that are over budget."""
    periods = {kind: period_holding(kind, day) for kind in PERIODS}
    # By name, not by end: before an update, a shorter period may have begun on the same day.
    query = "SELECT fingerprint, period, status FROM periods WHERE period IN (:day, :week, :month)"
    statuses = {(row[0], row[1]): row[2] for row in database.execute(query, periods)}
    _refund_replaced(database, metrics, day, statuses)
    over_budget = []
    for metric in metrics:
        key = (metric.fingerprint, periods[metric.period])
        status = statuses.get(key)
        if status == WITHDRAWN:
            _set_status(database, *key, OPEN)
        elif status is not None:
            continue
        elif not _is_drawn(database, metric, day):
            # Noted, or an update that moves the draw would give this period a second one.
            _note_draw(database, metric, key[1], period_end(metric.period, day), CLOSED)
            database.execute("DELETE FROM kept WHERE fingerprint = ? AND period = ?", key)
        elif ledger.charge(database, metric, day, budget):
            public = {segment.name: segments[segment.name] for segment in metric.segments}
            row = (*key, str(period_end(metric.period, day)), json.dumps(public), OPEN)
            database.execute("INSERT INTO periods VALUES (?, ?, ?, ?, ?)", row)
            if metric.sample_rate < 1 and not metric.memoize and metric.send == "after_period":
                charge = (*key, metric.name, str(day), *map(str, cost_of_report(metric)))
                database.execute("REPLACE INTO refundable VALUES (?, ?, ?, ?, ?, ?)", charge)
        else:
            over_budget.append(metric.name)
    return over_budget


def store_fallbacks(database: Database, metrics: Sequence[Metric], secret: bytes) -> None:
    """For each open period that lacks them, also one that an earlier version opened."""
    live = {metric.fingerprint: metric for metric in metrics}
    lacking = database.execute(
        """SELECT fingerprint, period FROM periods LEFT JOIN fallbacks USING (fingerprint, period)
        WHERE status = ? AND metric IS NULL""",
        (OPEN,),
    ).fetchall()
    rows = [(*key, *_fallbacks(live[key[0]], secret)) for key in lacking if key[0] in live]
    if rows:
        database.executemany("INSERT INTO fallbacks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)


def keep(database: Database, pending: PendingValue, secret: bytes) -> None:
    """Store a value as a noisy response. That opens no period, and reveals and costs nothing."""
    metric, key = pending.metric, (pending.metric.fingerprint, pending.period)
    if _status(database, metric, pending.period) in (CLOSED, CANCELLED):
        return
    ends = period_end(metric.period, date.fromisoformat(pending.period))
    encoder = Encoder(metric, secret)
    query = "SELECT bits, response_id, weight FROM kept WHERE fingerprint = ? AND period = ?"
    saved = database.execute(query, key).fetchone()
    saved_weight = saved[2] if saved else 0
    if metric.keep in COMBINING:
        response = _respond(metric, encoder, running.add(database, pending, ends, secret))
    elif not saved or pending.replaces(saved_weight):
        response = _respond(metric, encoder, pending.value)
    elif metric.keep == "sample":
        response = _Response(*saved[:2])
    else:
        return
    weight = saved_weight + pending.weight if metric.keep == "sample" else 1
    database.execute(
        "REPLACE INTO kept VALUES (?, ?, ?, ?, ?, ?)", (*key, str(expiry(ends)), *response, weight)
    )


def close_due_periods(
    database: Database,
    metrics: Sequence[Metric],
    today: date,
    secret: bytes,
    hold_after: date | None = None,
    probe: bool = False,
    finished: Container[tuple[str, str]] = (),
) -> int:
    """Queue a report for each period that has ended, or need not wait. Counts the expired ones.

    Ended periods that began after `hold_after` stay open. With `probe`, the latest does not.
    `finished` has the fingerprint and period of those whose first run is over.
    """
    live = {metric.fingerprint: metric for metric in metrics}
    rows = database.execute(
        """SELECT fingerprint, period, ends, segments, bits, response_id
        FROM periods LEFT JOIN kept USING (fingerprint, period)
        WHERE status = ? ORDER BY period""",
        (OPEN,),
    )
    due, held = [], []
    for each in map(_DuePeriod._make, rows):
        metric = live.get(each.fingerprint)
        if each.ends > str(today):
            is_ready = metric and metric.send == "now" and each.bits is not None
            if is_ready or (metric and each[:2] in finished):
                due.append(each)
        elif hold_after and each.period > str(hold_after):
            held.append(each)
        else:
            due.append(each)
    expired = 0
    for each in due + held[-1:] if probe else due:
        if metric := live.get(each.fingerprint):
            fallbacks = _fallbacks(metric, secret)
        elif stored := _fallbacks_of_replaced(database, metrics, each):
            fallbacks = stored
        else:
            continue
        _close(database, each)
        expires = expiry(date.fromisoformat(each.ends))
        if today < expires:
            report, has_crowd = _report(database, each, fallbacks), fallbacks.cohort is None
            outbox.add(database, report, expires, any(m.sealing for m in metrics), has_crowd)
        else:
            expired += 1
    return expired


def provisional_reports(database: Database) -> list[Report]:
    rows = database.execute(
        """SELECT metric, fingerprint, period, cohort, bits
        FROM kept JOIN fallbacks USING (fingerprint, period)"""
    )
    return [
        Report(metric, fingerprint, period, *_cohort_and_bits(cohort, bits))
        for metric, fingerprint, period, cohort, bits in rows
    ]


def suspend_periods_after(database: Database, today: date) -> None:
    """They stay paid for, and open again only if the app runs in them."""
    query = "UPDATE periods SET status = ? WHERE status = ? AND period > ?"
    database.execute(query, (WITHDRAWN, OPEN, str(today)))


def drop_expired_values(database: Database, today: date) -> None:
    database.execute("DELETE FROM kept WHERE expires <= ?", (str(today),))
    database.execute("DELETE FROM running WHERE ends <= ?", (str(today),))
    for table in ("fallbacks", "refundable"):
        database.execute(
            f"""DELETE FROM {table} WHERE NOT EXISTS (SELECT 1 FROM periods WHERE status = ?
            AND fingerprint = {table}.fingerprint AND period = {table}.period)""",
            (OPEN,),
        )


def withdraw(database: Database) -> None:
    database.execute("UPDATE periods SET status = ? WHERE status = ?", (WITHDRAWN, OPEN))
    database.execute("DELETE FROM kept WHERE true")  # Without WHERE, SQLite writes even if empty.


def _fallbacks(metric: Metric, secret: bytes) -> _Fallbacks:
    """Both are always encoded, so that the work hardly depends on what was recorded."""
    encoder = Encoder(metric, secret)
    cohort = None if metric.crowd else encoder._randomizer.cohort
    default, none = _respond(metric, encoder, metric.default), _respond(metric, encoder, None)
    return _Fallbacks(metric.name, cohort, value_limit(metric), *default, *none)


def _fallbacks_of_replaced(
    database: Database, metrics: Sequence[Metric], due: _DuePeriod
) -> _Fallbacks | None:
    """For a version that an update has changed. None if its period is not to be reported."""
    query = "SELECT * FROM fallbacks WHERE fingerprint = ? AND period = ?"
    row = database.execute(query, due[:2]).fetchone()
    stored = _Fallbacks(*row[2:]) if row else None
    successor = stored and next((each for each in metrics if each.name == stored.metric), None)
    if not stored or not successor or due.fingerprint in outbox.retired(database):
        return None
    others = database.execute(
        f"""SELECT 1 FROM periods WHERE period = :period AND ends = :ends
        AND (fingerprint = :new AND status != '{CANCELLED}' OR status = '{CLOSED}'
        AND fingerprint IN (SELECT fingerprint FROM accounts WHERE metric = :name))""",
        due._asdict() | {"new": successor.fingerprint, "name": stored.metric},
    )
    # A device counts once in a period, and a report that was promised a crowd needs a shuffler.
    if others.fetchone() or (stored.cohort is None and not successor.crowd):
        _close(database, due)
        return None
    return stored


def _close(database: Database, due: _DuePeriod, status: str = CLOSED) -> None:
    _set_status(database, due.fingerprint, due.period, status)
    database.execute("DELETE FROM kept WHERE fingerprint = ? AND period = ?", due[:2])


def _report(database: Database, due: _DuePeriod, fallbacks: _Fallbacks) -> Report:
    bits, response_id = fallbacks.default_bits, fallbacks.default_id
    if due.bits is not None:
        bits, response_id = due.bits, due.response_id
    if response_id != fallbacks.none_id and not _reveal(
        database, due.fingerprint, response_id, fallbacks.value_limit
    ):
        bits = fallbacks.none_bits
    segments = tuple(json.loads(due.segments).items())
    cohort, bits = _cohort_and_bits(fallbacks.cohort, bits)
    return Report(fallbacks.metric, due.fingerprint, due.period, cohort, bits, segments)


def _cohort_and_bits(cohort: int | None, stored: bytes) -> tuple[int, bytes]:
    if cohort is None:
        return int.from_bytes(stored[-_COHORT_BYTES:], "little"), stored[:-_COHORT_BYTES]
    return cohort, stored


def _refund_replaced(
    database: Database, metrics: Sequence[Metric], day: date, opened: Container[tuple[str, str]]
) -> None:
    """Cancel the sampled answers whose period a new version of their metric is about to take.

    They would never be sent, and their cost would refuse the window's last answers.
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
            _close(database, _DuePeriod(fingerprint, period, ends, "", None, None), CANCELLED)
            ledger.refund(database, fingerprint, charged, Cost(*map(Fraction, cost)))


def _is_drawn(database: Database, metric: Metric, day: date) -> bool:
    if metric.sample_rate == 1:
        return True
    if panel := _status(database, metric, ONCE):
        return panel == IN_PANEL
    (secret,) = database.execute("SELECT secret FROM device").fetchone()
    drawn = is_sampled(metric, day, secret)
    if metric.memoize:
        _note_draw(database, metric, ONCE, date.max, IN_PANEL if drawn else CLOSED)
    return drawn


def _note_draw(database: Database, metric: Metric, period: str, ends: date, status: str) -> None:
    row = (metric.fingerprint, period, str(ends), "{}", status)
    database.execute("INSERT INTO periods VALUES (?, ?, ?, ?, ?)", row)


def _respond(metric: Metric, encoder: Encoder, value: object) -> _Response:
    try:
        response_id = encoder._response_id(value) if metric.memoize else None
        report = encoder.encode(value)
        cohort = report.cohort.to_bytes(_COHORT_BYTES, "little") if metric.crowd else b""
        return _Response(report.bits + cohort, response_id)
    except Exception:
        if value is None:
            raise
    # A value that could stop a flush would show in the silence.
    return _respond(metric, encoder, None)


def _reveal(database: Database, fingerprint: str, response_id: bytes | None, limit: int) -> bool:
    """Count a permanent response as revealed, unless there is no room left for it."""
    query = "SELECT count(*), total(response_id = ?) FROM revealed WHERE fingerprint = ?"
    count, is_known = database.execute(query, (response_id, fingerprint)).fetchone()
    if is_known:
        return True
    # One place always stays free for None.
    if count + 1 >= min(limit, ledger.paid_values(database, fingerprint)):
        return False
    database.execute("INSERT INTO revealed VALUES (?, ?)", (fingerprint, response_id))
    return True


def _status(database: Database, metric: Metric, period: str) -> str | None:
    query = "SELECT status FROM periods WHERE fingerprint = ? AND period = ?"
    row = database.execute(query, (metric.fingerprint, period)).fetchone()
    return row[0] if row else None


def _set_status(database: Database, fingerprint: str, period: str, status: str) -> None:
    database.execute(
        "UPDATE periods SET status = ? WHERE fingerprint = ? AND period = ?",
        (status, fingerprint, period),
    )
