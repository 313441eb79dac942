"""Closing the periods that are due, and queueing one report for each."""

import json
from collections.abc import Container, Sequence
from datetime import date
from typing import NamedTuple

from hushtally.client import outbox, periods, responses, status
from hushtally.client.periods import CANCELLED, CLOSED, OPEN, PeriodKey
from hushtally.client.responses import Fallbacks, NoisyValue
from hushtally.client.schema import Database
from hushtally.shared.metric import Metric
from hushtally.shared.report import Report
from hushtally.shared.upload import expiry


class DuePeriod(NamedTuple):
    key: PeriodKey
    ends: str
    segments: str
    kept: NoisyValue | None


def due_periods(
    database: Database,
    metrics: Sequence[Metric],
    today: date,
    finished: Container[PeriodKey],
    hold_after: date | None,
    releases_latest: bool,
) -> list[DuePeriod]:
    """The open periods that have ended, or need not wait. Those in `finished` have had their run.

    After a jump of the clock, those that began after `hold_after` wait until the date is confirmed.
    With `releases_latest` the last of them does not, so that the collector can confirm it.
    """
    sends = {metric.fingerprint: metric.send for metric in metrics}
    rows = database.execute(
        """SELECT fingerprint, period, ends, segments, bits, response_id
        FROM periods LEFT JOIN kept USING (fingerprint, period)
        WHERE status = ? ORDER BY period""",
        (OPEN,),
    )
    due, held = [], []
    for fingerprint, period, ends, segments, bits, response_id in rows:
        kept = None if bits is None else NoisyValue(bits, response_id)
        each = DuePeriod((fingerprint, period), ends, segments, kept)
        if ends > str(today):
            send = sends.get(fingerprint)
            if (send == "now" and kept) or (send and each.key in finished):
                due.append(each)
        elif hold_after and period > str(hold_after):
            held.append(each)
        else:
            due.append(each)
    return due + held[-1:] if releases_latest else due


def queue_reports(
    database: Database,
    metrics: Sequence[Metric],
    due: Sequence[DuePeriod],
    today: date,
    secret: bytes,
) -> None:
    live = {metric.fingerprint: metric for metric in metrics}
    must_seal = any(metric.sealing for metric in metrics)
    for each in due:
        fingerprint, period = each.key
        if metric := live.get(fingerprint):
            fallbacks = responses.fallbacks_for(metric, secret)
        elif stored := _fallbacks_of_replaced(database, metrics, each):
            fallbacks = stored
        else:
            continue
        periods.close(database, each.key)
        expires = expiry(date.fromisoformat(each.ends))
        if today >= expires:
            status.count_dropped(database, "expired", 1, today)
            continue
        cohort, bits = responses.reveal(database, fingerprint, each.kept, fallbacks)
        segments = tuple(json.loads(each.segments).items())
        report = Report(fallbacks.metric, fingerprint, period, cohort, bits, segments)
        outbox.add(database, report, expires, must_seal, has_crowd=fallbacks.cohort is None)


def _fallbacks_of_replaced(
    database: Database, metrics: Sequence[Metric], due: DuePeriod
) -> Fallbacks | None:
    """For a version that an update has changed. None if its period is not to be reported.

    The first release stored no fallbacks, and only the old definition can make them. To send such
    a period only where a value was kept would reveal that something was recorded.
    """
    fingerprint, period = due.key
    stored = responses.stored_fallbacks(database, due.key)
    successor = stored and next((each for each in metrics if each.name == stored.metric), None)
    if not stored or not successor or fingerprint in outbox.retired(database):
        return None
    is_taken_over = database.execute(
        """SELECT 1 FROM periods WHERE period = ? AND ends = ?
        AND (fingerprint = ? AND status != ?
        OR status = ? AND fingerprint IN (SELECT fingerprint FROM accounts WHERE metric = ?))""",
        (period, due.ends, successor.fingerprint, CANCELLED, CLOSED, stored.metric),
    ).fetchone()
    # A device counts once in a period, and a report that was promised a crowd needs a shuffler.
    if is_taken_over or (stored.cohort is None and not successor.crowd):
        periods.close(database, due.key)
        return None
    return stored
