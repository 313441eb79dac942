"""Finished uploads that wait to be sent, and when sending may next be tried."""

import json
import os
from collections.abc import Iterable
from datetime import date
from typing import Any, NamedTuple

from hushtally.client.schema import Database
from hushtally.client.timing import jittered
from hushtally.shared.periods import period_at
from hushtally.shared.report import Report
from hushtally.shared.upload import ID_BYTES, reports_in, upload_body

MAX_REPORTS = 2000
FIRST_BACKOFF_SECONDS = 2
MAX_BACKOFF_SECONDS = 6 * 3600
MAX_WAIT_SECONDS = 24 * 3600
"""No wait is longer. One that seems to be was set under a wrong clock, and is over."""
LASTING_SECONDS = 3 * 24 * 3600
LASTING_FAILURES = 3
"""Any failure is lasting once it has come so often in a row, over so long a time."""

# Ids are random, so this order says nothing of what was recorded, or when.
_OLDEST_FIRST = "ORDER BY expires, id"
_WAIT_IS_OVER = f"(not_before <= :now OR not_before > :now + {MAX_WAIT_SECONDS})"
_BODY = "coalesce(upload, body)"
# The outbox holds this in place of a report to be sealed, which the first release would send in
# the clear after a rollback.
_NO_REPORTS = b'{"format":1,"reports":[]}'


class Upload(NamedTuple):
    id: str
    fingerprint: str
    body: bytes
    route: str
    """Its Idempotency-Key, by which a proxy sends every try to the collector that knows the id."""
    has_crowd: bool = False


class Claim(NamedTuple):
    uploads: list[Upload]
    memory: dict[str, Any]


class UploadFailure(NamedTuple):
    cause: str
    since: str


def add(
    database: Database, report: Report, expires: date, must_seal: bool, has_crowd: bool
) -> None:
    """Each report gets an id of its own, so that it can be retried in any bundle."""
    upload_id = os.urandom(ID_BYTES).hex()
    body = upload_body(upload_id, [report])
    if must_seal:
        database.execute("INSERT INTO sealed VALUES (?, ?, ?)", (upload_id, has_crowd, body))
        body = _NO_REPORTS
    database.execute(
        "INSERT INTO outbox (id, fingerprint, expires, body) VALUES (?, ?, ?, ?)",
        (upload_id, report.fingerprint, str(expires), body),
    )


def count(database: Database) -> int:
    return int(database.execute("SELECT count(*) FROM outbox").fetchone()[0])


def drop_expired(database: Database, today: date) -> int:
    """Drop and count what the collector would no longer take."""
    return database.execute("DELETE FROM outbox WHERE expires <= ?", (str(today),)).rowcount


def drop_overflow(database: Database) -> int:
    """Drop and count the oldest reports past the limit."""
    if overflow := max(0, count(database) - MAX_REPORTS):
        oldest = f"SELECT id FROM outbox {_OLDEST_FIRST} LIMIT ?"
        database.execute(f"DELETE FROM outbox WHERE id IN ({oldest})", (overflow,))
    return overflow


def empty(database: Database) -> None:
    database.execute("DELETE FROM outbox WHERE true")  # Without WHERE, SQLite writes even if empty.


def reports(database: Database) -> list[Report]:
    bodies = database.execute(
        f"SELECT {_BODY} FROM outbox LEFT JOIN sealed USING (id) {_OLDEST_FIRST}"
    )
    return [report for (body,) in bodies for report in reports_in(body)]


def claim(database: Database, now: float, seconds: float, can_seal: bool) -> Claim | None:
    """The uploads that are due. Other flushes leave them alone for so many seconds."""
    if not database.execute(f"SELECT 1 FROM device WHERE {_WAIT_IS_OVER}", {"now": now}).fetchone():
        return None
    due = database.execute(
        f"""SELECT id, fingerprint, {_BODY}, has_crowd, route
        FROM outbox LEFT JOIN routes USING (id) LEFT JOIN sealed USING (id)
        WHERE {_WAIT_IS_OVER} AND (:can_seal OR upload IS NULL) {_OLDEST_FIRST}""",
        {"now": now, "can_seal": can_seal},
    ).fetchall()
    if not due:
        return None
    database.execute("UPDATE device SET not_before = ?", (_after(now, seconds),))
    # New uploads join the route of a retry, so that they can share its bundle.
    shared = next((route for *_, route in due if route), due[0][0])
    new = [(upload_id, shared) for upload_id, *_, route in due if not route]
    database.executemany("INSERT INTO routes VALUES (?, ?)", new)
    uploads = [
        Upload(upload_id, fingerprint, body, route or shared, bool(has_crowd))
        for upload_id, fingerprint, body, has_crowd, route in due
    ]
    return Claim(uploads, _read_json(database, "memory") or {})


def release(database: Database, memory: dict[str, Any]) -> None:
    database.execute("UPDATE device SET not_before = 0")
    _write_json(database, "memory", memory)


def forget_failures(database: Database) -> None:
    database.execute("UPDATE device SET failures = 0")
    database.execute("DELETE FROM uploading WHERE name = 'failure'")


def back_off(database: Database, now: float, at_least: float, cause: str, is_lasting: bool) -> None:
    """Hold back every upload, twice as long after each failure in a row."""
    (failures,) = database.execute("SELECT failures FROM device").fetchone()
    backoff = min(MAX_BACKOFF_SECONDS, FIRST_BACKOFF_SECONDS << failures)
    until = _after(now, at_least + jittered(backoff))
    database.execute("UPDATE device SET failures = failures + 1, not_before = ?", (until,))
    earlier = _read_json(database, "failure") if failures else None
    since = min(now, earlier["since"]) if earlier else now
    is_lasting |= failures + 1 >= LASTING_FAILURES and now - since >= LASTING_SECONDS
    _write_json(database, "failure", {"cause": cause, "since": since, "is_lasting": is_lasting})


def lasting_failure(database: Database) -> UploadFailure | None:
    failure = _read_json(database, "failure")
    if failure and failure["is_lasting"]:
        return UploadFailure(failure["cause"], period_at("day", failure["since"]))
    return None


def postpone(database: Database, fingerprint: str, now: float, at_least: float) -> None:
    """Hold back one metric, and let the others go."""
    until = _after(now, jittered(2 * at_least))
    database.execute("UPDATE outbox SET not_before = ? WHERE fingerprint = ?", (until, fingerprint))


def remove(database: Database, uploads: Iterable[Upload]) -> None:
    database.executemany("DELETE FROM outbox WHERE id = ?", [(upload.id,) for upload in uploads])


def retire(database: Database, fingerprint: str) -> int:
    """Never report this version again. Drops and counts its reports."""
    database.execute("INSERT OR IGNORE INTO retired VALUES (?)", (fingerprint,))
    return database.execute("DELETE FROM outbox WHERE fingerprint = ?", (fingerprint,)).rowcount


def retired(database: Database) -> set[str]:
    return {fingerprint for (fingerprint,) in database.execute("SELECT fingerprint FROM retired")}


def _read_json(database: Database, name: str) -> Any:
    row = database.execute("SELECT value FROM uploading WHERE name = ?", (name,)).fetchone()
    return json.loads(row[0]) if row else None


def _write_json(database: Database, name: str, value: object) -> None:
    database.execute("REPLACE INTO uploading VALUES (?, ?)", (name, json.dumps(value)))


def _after(now: float, seconds: float) -> float:
    return now + min(seconds, MAX_WAIT_SECONDS)
