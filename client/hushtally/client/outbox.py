"""Finished requests that wait to be sent, and when sending may next be tried."""

import os
from datetime import date
from typing import NamedTuple

from hushtally.client.state import Database
from hushtally.client.timing import jittered
from hushtally.shared.report import Report
from hushtally.shared.upload import ID_BYTES, reports_in, upload_body

MAX_REPORTS = 2000
FIRST_BACKOFF_SECONDS = 2
MAX_BACKOFF_SECONDS = 6 * 3600
MAX_WAIT_SECONDS = 24 * 3600
"""No wait is longer. One that seems to be was set under a wrong clock, and is over."""

# Ids are random, so this order says nothing of what was recorded, or when.
_OLDEST_FIRST = "ORDER BY expires, id"
_WAIT_IS_OVER = f"(not_before <= :now OR not_before > :now + {MAX_WAIT_SECONDS})"


class Upload(NamedTuple):
    id: str
    fingerprint: str
    body: bytes


class Dropped(NamedTuple):
    expired: int
    overflow: int


def add(database: Database, report: Report, expires: date) -> None:
    """Each report gets a request of its own, so that no body links two of them."""
    upload_id = os.urandom(ID_BYTES).hex()
    database.execute(
        "INSERT INTO outbox (id, fingerprint, expires, body) VALUES (?, ?, ?, ?)",
        (upload_id, report.fingerprint, str(expires), upload_body(upload_id, [report])),
    )


def trim(database: Database, today: date) -> Dropped:
    """Drop what the collector would no longer take, and the oldest reports past the limit."""
    expired = database.execute("DELETE FROM outbox WHERE expires <= ?", (str(today),)).rowcount
    (count,) = database.execute("SELECT count(*) FROM outbox").fetchone()
    if overflow := max(0, count - MAX_REPORTS):
        oldest = f"SELECT id FROM outbox {_OLDEST_FIRST} LIMIT ?"
        database.execute(f"DELETE FROM outbox WHERE id IN ({oldest})", (overflow,))
    return Dropped(expired, overflow)


def empty(database: Database) -> None:
    database.execute("DELETE FROM outbox WHERE true")  # Without WHERE, SQLite writes even if empty.


def reports(database: Database) -> list[Report]:
    bodies = database.execute(f"SELECT body FROM outbox {_OLDEST_FIRST}")
    return [report for (body,) in bodies for report in reports_in(body)]


def claim(database: Database, now: float, seconds: float) -> list[Upload]:
    """The uploads that are due. Other flushes leave them alone for so many seconds."""
    if not database.execute(f"SELECT 1 FROM device WHERE {_WAIT_IS_OVER}", {"now": now}).fetchone():
        return []
    query = f"SELECT id, fingerprint, body FROM outbox WHERE {_WAIT_IS_OVER} {_OLDEST_FIRST}"
    due = [Upload(*row) for row in database.execute(query, {"now": now})]
    if due:
        database.execute("UPDATE device SET not_before = ?", (_after(now, seconds),))
    return due


def release(database: Database) -> None:
    database.execute("UPDATE device SET not_before = 0")


def forget_failures(database: Database) -> None:
    database.execute("UPDATE device SET failures = 0")


def back_off(database: Database, now: float, at_least: float) -> None:
    """Hold back every upload, twice as long after each failure in a row."""
    (failures,) = database.execute("SELECT failures FROM device").fetchone()
    backoff = min(MAX_BACKOFF_SECONDS, FIRST_BACKOFF_SECONDS << failures)
    until = _after(now, at_least + jittered(backoff))
    database.execute("UPDATE device SET failures = failures + 1, not_before = ?", (until,))


def postpone(database: Database, fingerprint: str, now: float, at_least: float) -> None:
    """Hold back one metric, and let the others go."""
    until = _after(now, jittered(2 * at_least))
    database.execute("UPDATE outbox SET not_before = ? WHERE fingerprint = ?", (until, fingerprint))


def remove(database: Database, upload: Upload) -> None:
    database.execute("DELETE FROM outbox WHERE id = ?", (upload.id,))


def retire(database: Database, fingerprint: str) -> None:
    database.execute("INSERT OR IGNORE INTO retired VALUES (?)", (fingerprint,))
    database.execute("DELETE FROM outbox WHERE fingerprint = ?", (fingerprint,))


def retired(database: Database) -> set[str]:
    return {fingerprint for (fingerprint,) in database.execute("SELECT fingerprint FROM retired")}


def _after(now: float, seconds: float) -> float:
    return now + min(seconds, MAX_WAIT_SECONDS)
