"""The noisy responses that are stored for an open period, of which one becomes its report."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from hushtally.client import ledger, running
from hushtally.client.encoder import Encoder
from hushtally.client.periods import CANCELLED, CLOSED, OPEN, PeriodKey, status_of
from hushtally.client.record_buffer import COMBINING, PendingValue
from hushtally.client.schema import Database
from hushtally.shared.costs import value_limit
from hushtally.shared.metric import Metric
from hushtally.shared.periods import period_end
from hushtally.shared.report import Report
from hushtally.shared.upload import expiry

_COHORT_BYTES = 4


class NoisyValue(NamedTuple):
    """A value as it may be stored: under all its noise, and with a keyed hash for `max_values`."""

    bits: bytes
    """With a crowd, each response has a cohort of its own, which follows the bits."""
    response_id: bytes | None


class Fallbacks(NamedTuple):
    """All that closing a period needs from its metric. It is stored, to outlast an update."""

    metric: str
    cohort: int | None
    """None with a crowd."""
    value_limit: int
    default_bits: bytes
    default_id: bytes | None
    none_bits: bytes
    none_id: bytes | None


def keep(database: Database, pending: PendingValue, secret: bytes) -> None:
    """Store a value as a noisy response. That opens no period, and reveals and costs nothing."""
    metric, key = pending.metric, (pending.metric.fingerprint, pending.period)
    if status_of(database, key) in (CLOSED, CANCELLED):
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
        response = NoisyValue(*saved[:2])
    else:
        return
    weight = saved_weight + pending.weight if metric.keep == "sample" else 1
    database.execute(
        "REPLACE INTO kept VALUES (?, ?, ?, ?, ?, ?)", (*key, str(expiry(ends)), *response, weight)
    )


def fallbacks_for(metric: Metric, secret: bytes) -> Fallbacks:
    """The default and None are always both encoded, so that the work hardly depends on records."""
    encoder = Encoder(metric, secret)
    cohort = None if metric.crowd else encoder._randomizer.cohort
    default, none = _respond(metric, encoder, metric.default), _respond(metric, encoder, None)
    return Fallbacks(metric.name, cohort, value_limit(metric), *default, *none)


def store_fallbacks(database: Database, metrics: Sequence[Metric], secret: bytes) -> None:
    """For each open period that lacks them, also one that the first release opened."""
    live = {metric.fingerprint: metric for metric in metrics}
    lacking = database.execute(
        """SELECT fingerprint, period FROM periods LEFT JOIN fallbacks USING (fingerprint, period)
        WHERE status = ? AND metric IS NULL""",
        (OPEN,),
    ).fetchall()
    rows = [(*key, *fallbacks_for(live[key[0]], secret)) for key in lacking if key[0] in live]
    if rows:
        database.executemany("INSERT INTO fallbacks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)


def stored_fallbacks(database: Database, key: PeriodKey) -> Fallbacks | None:
    query = "SELECT * FROM fallbacks WHERE fingerprint = ? AND period = ?"
    row = database.execute(query, key).fetchone()
    return Fallbacks(*row[2:]) if row else None


def reveal(
    database: Database, fingerprint: str, kept: NoisyValue | None, fallbacks: Fallbacks
) -> tuple[int, bytes]:
    """The cohort and bits to send: the kept value's or the default's, or None's past the cap."""
    bits, response_id = kept or (fallbacks.default_bits, fallbacks.default_id)
    if response_id != fallbacks.none_id and not _count_as_revealed(
        database, fingerprint, response_id, fallbacks.value_limit
    ):
        bits = fallbacks.none_bits
    return _cohort_and_bits(fallbacks.cohort, bits)


def provisional_reports(database: Database) -> list[Report]:
    rows = database.execute(
        """SELECT metric, fingerprint, period, cohort, bits
        FROM kept JOIN fallbacks USING (fingerprint, period)"""
    )
    return [
        Report(metric, fingerprint, period, *_cohort_and_bits(cohort, bits))
        for metric, fingerprint, period, cohort, bits in rows
    ]


def erase_expired(database: Database, today: date) -> None:
    database.execute("DELETE FROM kept WHERE expires <= ?", (str(today),))
    database.execute("DELETE FROM running WHERE ends <= ?", (str(today),))
    for table in ("fallbacks", "refundable"):
        database.execute(
            f"""DELETE FROM {table} WHERE NOT EXISTS (SELECT 1 FROM periods WHERE status = ?
            AND fingerprint = {table}.fingerprint AND period = {table}.period)""",
            (OPEN,),
        )


def erase_all(database: Database) -> None:
    database.execute("DELETE FROM kept WHERE true")  # Without WHERE, SQLite writes even if empty.


def _respond(metric: Metric, encoder: Encoder, value: object) -> NoisyValue:
    try:
        response_id = encoder._response_id(value) if metric.memoize else None
        report = encoder.encode(value)
        cohort = report.cohort.to_bytes(_COHORT_BYTES, "little") if metric.crowd else b""
        return NoisyValue(report.bits + cohort, response_id)
    except Exception:
        if value is None:
            raise
    # If some values raised an error, the missing report would reveal them.
    return _respond(metric, encoder, None)


def _cohort_and_bits(cohort: int | None, stored: bytes) -> tuple[int, bytes]:
    if cohort is None:
        return int.from_bytes(stored[-_COHORT_BYTES:], "little"), stored[:-_COHORT_BYTES]
    return cohort, stored


def _count_as_revealed(
    database: Database, fingerprint: str, response_id: bytes | None, limit: int
) -> bool:
    """False if this permanent response is new, and `max_values` has no room for it."""
    query = "SELECT count(*), total(response_id = ?) FROM revealed WHERE fingerprint = ?"
    count, is_known = database.execute(query, (response_id, fingerprint)).fetchone()
    if is_known:
        return True
    # None counts toward the limit, whether or not it has been sent.
    if count + 1 >= min(limit, ledger.paid_values(database, fingerprint)):
        return False
    database.execute("INSERT INTO revealed VALUES (?, ?)", (fingerprint, response_id))
    return True
