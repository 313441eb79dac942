"""`send = "after_run"`: which run a period's report covers, and whether that run has ended.

A period belongs to the run that opens it, so neither depends on what was recorded.
"""

from collections.abc import Sequence
from datetime import date

from hushtally.client.app_run import AppRun
from hushtally.client.periods import CLOSED, OPEN, PeriodKey
from hushtally.client.schema import Database
from hushtally.shared.metric import Metric
from hushtally.shared.periods import period_end, period_start

AFTER_RUN = "after_run"


def claim(database: Database, metrics: Sequence[Metric], day: date, run: AppRun) -> list[Metric]:
    """Take the day's periods that no run has yet. Gives the metrics whose period may open."""
    allowed = []
    # An update that takes `after_run` away must not report the period again.
    claimed = {name for (name,) in database.execute("SELECT DISTINCT metric FROM first_runs")}
    for metric in metrics:
        if metric.send == AFTER_RUN or metric.name in claimed:
            first = _first_run(database, metric, day)
            if first is None and metric.send == AFTER_RUN:
                row = (*_key(metric, day), metric.fingerprint, run.id)
                database.execute("REPLACE INTO first_runs VALUES (?, ?, ?, ?, ?)", row)
            elif first and first[0] != metric.fingerprint:
                continue  # The first run had an earlier version, and a device counts once.
        allowed.append(metric)
    return allowed


def is_covered(database: Database, metric: Metric, period: str, run: AppRun) -> bool:
    """Whether this run's records count for the period."""
    if metric.send != AFTER_RUN:
        return True
    first = _first_run(database, metric, date.fromisoformat(period))
    return first is None or first[1] == run.id


def finished_periods(database: Database, run: AppRun, ending: bool) -> set[PeriodKey]:
    """The open periods whose first run has ended."""
    database.execute("DELETE FROM first_runs WHERE ends <= (SELECT min(day) FROM days)")
    waiting = database.execute(
        """SELECT run, fingerprint, period FROM first_runs JOIN periods USING (fingerprint, period)
        WHERE status = ?""",
        (OPEN,),
    ).fetchall()
    runs = {row[0] for row in waiting}
    if run.id not in runs:
        run.release()
    ended = {run_id for run_id in runs if run.has_ended(run_id, ending)}
    return {(fingerprint, period) for run_id, fingerprint, period in waiting if run_id in ended}


def _first_run(database: Database, metric: Metric, day: date) -> tuple[str, str] | None:
    """Its metric's fingerprint and its id. A run that lacked budget or consent does not count."""
    row: tuple[str, str] | None = database.execute(
        """SELECT fingerprint, run FROM first_runs JOIN periods USING (fingerprint, period)
        WHERE metric = ? AND period = ? AND first_runs.ends = ? AND status IN (?, ?)""",
        (*_key(metric, day), OPEN, CLOSED),
    ).fetchone()
    return row


def _key(metric: Metric, day: date) -> tuple[str, str, str]:
    return metric.name, str(period_start(metric.period, day)), str(period_end(metric.period, day))
