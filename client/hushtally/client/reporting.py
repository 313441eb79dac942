"""A report's life on the device: its period opens, a value is kept, and it is queued.

Whether there is a report, when, and with which segments is settled when the period opens. What
was recorded decides only the report's bits.
"""

import json
from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

from hushtally.client import ledger, outbox
from hushtally.client.encoder import Encoder
from hushtally.client.record_buffer import PendingValue
from hushtally.client.sampling import is_sampled
from hushtally.client.state import Database
from hushtally.shared.budget import Budget
from hushtally.shared.costs import value_limit
from hushtally.shared.metric import Metric
from hushtally.shared.periods import period_end, period_holding
from hushtally.shared.sampling import ONCE
from hushtally.shared.upload import expiry

OPEN = "open"
WITHDRAWN = "withdrawn"
"""Paid for, but consent ended before it was queued."""
CLOSED = "closed"
"""Queued, or not in the sample."""
IN_PANEL = "in panel"
"""Drawn for good, in the row of the period ONCE."""
_COHORT_BYTES = 4


class _Response(NamedTuple):
    """A value as it may be stored: under all its noise, and with a keyed name for `max_values`."""

    bits: bytes
    """With a crowd, each response has a cohort of its own, which follows the bits."""
    response_id: bytes | None


def open_period(
    database: Database,
    metric: Metric,
    day: date,
    segments: Mapping[str, str],
    budget: Budget | None,
) -> None:
    """Pay for a report on the period that holds the day, and hold its place, if not yet done."""
    period = period_holding(metric.period, day)
    status = _status(database, metric, period)
    if status == WITHDRAWN:
        _set_status(database, metric, period, OPEN)
    elif status is None and not _is_drawn(database, metric, day):
        # Noted, or an update that moves the draw would give this period a second one.
        _note_draw(database, metric, period, period_end(metric.period, day), CLOSED)
        key = (metric.fingerprint, period)
        database.execute("DELETE FROM kept WHERE fingerprint = ? AND period = ?", key)
    elif status is None and ledger.charge(database, metric, day, budget):
        public = {segment.name: segments[segment.name] for segment in metric.segments}
        ends = period_end(metric.period, day)
        database.execute(
            "INSERT INTO periods VALUES (?, ?, ?, ?, ?)",
            (metric.fingerprint, period, str(ends), json.dumps(public), OPEN),
        )


def keep(database: Database, choice: PendingValue, secret: bytes) -> None:
    """Store a choice as a noisy response. That opens no period, and reveals and costs nothing."""
    metric, key = choice.metric, (choice.metric.fingerprint, choice.period)
    if _status(database, metric, choice.period) == CLOSED:
        return
    query = "SELECT bits, response_id, weight FROM kept WHERE fingerprint = ? AND period = ?"
    saved = database.execute(query, key).fetchone()
    saved_weight = saved[2] if saved else 0
    if not saved or choice.replaces(saved_weight):
        response = _respond(metric, Encoder(metric, secret), choice.value)
    elif metric.keep == "sample":
        response = _Response(*saved[:2])
    else:
        return
    weight = saved_weight + choice.weight if metric.keep == "sample" else 1
    expires = expiry(period_end(metric.period, date.fromisoformat(choice.period)))
    database.execute(
        "REPLACE INTO kept VALUES (?, ?, ?, ?, ?, ?)", (*key, str(expires), *response, weight)
    )


def close_due_periods(database: Database, metric: Metric, today: date, secret: bytes) -> None:
    """Queue a report for each period that has ended, or that need not wait."""
    due = database.execute(
        """SELECT period, ends, segments, bits, response_id
        FROM periods LEFT JOIN kept USING (fingerprint, period)
        WHERE fingerprint = ? AND status = ? AND (ends <= ? OR ? AND bits IS NOT NULL)
        ORDER BY period""",
        (metric.fingerprint, OPEN, str(today), metric.send == "now"),
    ).fetchall()
    for period, ends, segments, bits, response_id in due:
        _set_status(database, metric, period, CLOSED)
        key = (metric.fingerprint, period)
        database.execute("DELETE FROM kept WHERE fingerprint = ? AND period = ?", key)
        expires = expiry(date.fromisoformat(ends))
        if today >= expires:
            continue
        encoder = Encoder(metric, secret)
        # Both fallbacks are always encoded, so that the work hardly depends on what was recorded.
        default = _respond(metric, encoder, metric.default)
        none = encoder.encode(None)
        response = default if bits is None else _Response(bits, response_id)
        allowed = _reveal(database, metric, response.response_id, encoder)
        report = none._replace(
            period=period,
            bits=response.bits if allowed else none.bits,
            segments=tuple(json.loads(segments).items()),
        )
        if metric.crowd:
            noisy, cohort = response.bits[:-_COHORT_BYTES], response.bits[-_COHORT_BYTES:]
            report = report._replace(bits=noisy, cohort=int.from_bytes(cohort, "little"))
        outbox.add(database, report, expires)


def drop_expired_values(database: Database, today: date) -> None:
    database.execute("DELETE FROM kept WHERE expires <= ?", (str(today),))


def withdraw(database: Database) -> None:
    database.execute("UPDATE periods SET status = ? WHERE status = ?", (WITHDRAWN, OPEN))
    database.execute("DELETE FROM kept WHERE true")  # Without WHERE, SQLite writes even if empty.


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


def _reveal(
    database: Database, metric: Metric, response_id: bytes | None, encoder: Encoder
) -> bool:
    """Count a permanent response as revealed, unless there is no room left for it."""
    if not metric.memoize or response_id == encoder._response_id(None):
        return True
    query = "SELECT count(*), total(response_id = ?) FROM revealed WHERE fingerprint = ?"
    count, is_known = database.execute(query, (response_id, metric.fingerprint)).fetchone()
    if is_known:
        return True
    # One place always stays free for None.
    if count + 1 >= min(value_limit(metric), ledger.paid_values(database, metric)):
        return False
    database.execute("INSERT INTO revealed VALUES (?, ?)", (metric.fingerprint, response_id))
    return True


def _status(database: Database, metric: Metric, period: str) -> str | None:
    query = "SELECT status FROM periods WHERE fingerprint = ? AND period = ?"
    row = database.execute(query, (metric.fingerprint, period)).fetchone()
    return row[0] if row else None


def _set_status(database: Database, metric: Metric, period: str, status: str) -> None:
    database.execute(
        "UPDATE periods SET status = ? WHERE fingerprint = ? AND period = ?",
        (status, metric.fingerprint, period),
    )
