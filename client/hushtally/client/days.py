"""Which days count as days on which the app ran, whatever the clock does."""

from datetime import date, timedelta
from typing import NamedTuple

from hushtally.client.schema import Database
from hushtally.shared.upload import MAX_DAYS_LATE

MAX_DAYS_WAITED = 7
"""A clock set back by this much is waited for. A day further ahead is taken for a mistake."""
REMEMBERED_DAYS = 90


class ClockProgress(NamedTuple):
    """The days that one open client has seen on its clock."""

    latest_day: date | None = None
    jumped_from: date | None = None
    """The day before a long jump to `latest_day`, while it may be a mistake."""

    def moved_to(self, today: date) -> "ClockProgress":
        if today == self.latest_day:
            return self
        gap = (today - (self.latest_day or today)).days
        return ClockProgress(today, self.latest_day if gap > MAX_DAYS_WAITED else None)


def forget_mistaken_days(database: Database, today: date) -> bool:
    """Whether the clock has just been put right after a long jump ahead."""
    earliest, latest = database.execute("SELECT min(day), max(day) FROM days").fetchone()
    if not latest or not earliest <= str(today) or latest <= _last_day_waited_for(today):
        return False
    database.execute("DELETE FROM days WHERE day > ?", (str(today),))
    return True


def admit_days(database: Database, previous: date | None, today: date) -> list[date]:
    """Note and return the days up to today through which a client has been open.

    `previous` is the last day that was admitted for this client. The days since then count
    whether or not anything was recorded in them, or a report would show that something was.
    """
    if _clock_went_back(database, today):
        return []
    first = today
    if previous and 0 < (today - previous).days <= MAX_DAYS_LATE:
        first = previous + timedelta(days=1)
    (consent_day,) = database.execute("SELECT consent_day FROM device").fetchone()
    earliest = max(consent_day, earliest_day(database))
    passed = (first + timedelta(days=offset) for offset in range((today - first).days))
    days = [*(day for day in passed if str(day) >= earliest), today]
    database.executemany("INSERT OR IGNORE INTO days VALUES (?)", [(str(day),) for day in days])
    return days


def forget_old_days(database: Database) -> None:
    """No period before the earliest remembered day can open, so none needs remembering."""
    database.execute(
        "DELETE FROM days WHERE day NOT IN (SELECT day FROM days ORDER BY day DESC LIMIT ?)",
        (REMEMBERED_DAYS,),
    )
    database.execute("DELETE FROM periods WHERE ends <= ?", (earliest_day(database),))


def earliest_day(database: Database) -> str:
    return database.execute("SELECT min(day) FROM days").fetchone()[0] or ""


def note_consent(database: Database, today: date) -> None:
    """Keeps a client that was open through an opt-out from reporting on those days."""
    database.execute("UPDATE device SET consent_day = ?", (str(today),))


def _clock_went_back(database: Database, today: date) -> bool:
    soon = (str(today), _last_day_waited_for(today))
    seen_later = database.execute("SELECT 1 FROM days WHERE day > ? AND day <= ?", soon).fetchone()
    return bool(seen_later) or str(today) < earliest_day(database)


def _last_day_waited_for(today: date) -> str:
    return str(today + timedelta(days=MAX_DAYS_WAITED))
