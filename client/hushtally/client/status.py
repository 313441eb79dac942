"""What keeps reports from getting out, by category. Nothing here sees a value."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

from hushtally.client import outbox
from hushtally.client.schema import Database

_DAYS_A_DROP_IS_SHOWN = 7


class Status(NamedTuple):
    """Whether reports are getting out. It is the same whatever was recorded.

    The categories of `problems` are `backlog` (the outbox has not been empty since an earlier day),
    `dropped` (in the last week), `budget`, `upload`, `state` (the folder is unusable) and `usage`
    (as with an unknown metric). The first three also set `Client.problem`, and never raise.
    """

    waiting: int
    """The reports in the outbox."""
    dropped: dict[str, int]
    """All reports that this device has lost: `expired`, `overflow`, `refused` or `retired`."""
    over_budget: tuple[str, ...]
    """The metrics whose current period the [budget] could not pay for."""
    problems: dict[str, str]
    """A sentence for each category in which something is wrong."""


def count_dropped(database: Database, reason: str, reports: int, today: date) -> None:
    if reports:
        database.execute(
            """REPLACE INTO dropped
            SELECT :reason, :reports + coalesce(sum(reports), 0), :day
            FROM dropped WHERE reason = :reason""",
            {"reason": reason, "reports": reports, "day": str(today)},
        )


def review(database: Database, today: date, over_budget: Sequence[str]) -> Status:
    """Also notes the day since which the outbox has not been empty."""
    problems = {}
    waiting = outbox.count(database)
    (since,) = database.execute("SELECT min(since) FROM backlog").fetchone()
    if since and (not waiting or since > str(today)):
        database.execute("DELETE FROM backlog")
    elif waiting and not since:
        database.execute("INSERT INTO backlog VALUES (?)", (str(today),))
    elif waiting and since < str(today):
        problems["backlog"] = f"The outbox has not been empty since {since}, and holds {waiting:,}."

    if waiting and (failure := outbox.lasting_failure(database)):
        problems["upload"] = f"Uploads have failed since {failure.since}: {failure.cause}."

    drops = database.execute("SELECT reason, reports, day FROM dropped").fetchall()
    recently = str(today - timedelta(days=_DAYS_A_DROP_IS_SHOWN))
    if any(day > recently for _, _, day in drops):
        counts = ", ".join(f"{reports:,} {reason}" for reason, reports, _ in drops)
        latest = max(day for _, _, day in drops)
        problems["dropped"] = f"Reports were dropped, last on {latest}. In all: {counts}."

    if over_budget:
        names = ", ".join(over_budget)
        problems["budget"] = f"The privacy budget is spent, so there is no report now for: {names}."
    dropped = {reason: reports for reason, reports, _ in drops}
    return Status(waiting, dropped, tuple(over_budget), problems)
