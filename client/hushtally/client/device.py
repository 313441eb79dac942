"""The steps that a client takes on its stored state, each in one transaction."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date

from hushtally.client import days, ledger, outbox, reporting
from hushtally.client.delivery import Uploader, UploadOutcome, settle
from hushtally.client.ledger import PrivacySpent
from hushtally.client.problems import StateError
from hushtally.client.record_buffer import PendingValue, RecordBuffer
from hushtally.client.state import LOCK_WAIT_SECONDS, Database, State
from hushtally.shared.budget import Budget
from hushtally.shared.metric import Metric
from hushtally.shared.periods import period_at
from hushtally.shared.report import Report

Clock = Callable[[], float]

_SETTLE_WAIT_SECONDS = 0.1


class Device:
    """Its methods raise. `Client` keeps that from the host."""

    def __init__(
        self,
        state: State,
        metrics: Sequence[Metric],
        budget: Budget | None,
        segments: Mapping[str, str],
        clock: Clock,
        consent: bool,
    ) -> None:
        self.keeper = RecordBuffer()
        self.consent = consent and not _do_not_track()
        self._state = state
        live = (metric for metric in metrics if not metric.retired)
        self._by_priority = sorted(live, key=lambda metric: (-metric.priority, metric.name))
        self._budget = budget
        self._segments = segments
        self._clock = clock
        self._latest_day: date | None = None

    def has_consent(self) -> bool:
        return self.consent and not _do_not_track() and not self._state.opted_out

    def save(self) -> None:
        """Store what was recorded, and nothing else: this runs only if something was."""
        if not self.has_consent():
            self.keeper.reset()
        elif self.keeper.unsaved:
            with self._saving():
                pass

    def catch_up(self) -> None:
        if self._has_work():
            with self._caught_up():
                pass

    def leave(self) -> None:
        """Note the days that have passed with this client open, and store what was recorded."""
        if self._latest_day not in (None, self._today()):
            self.catch_up()
        self.save()

    def flush(self, courier: Uploader, seconds: float) -> list[UploadOutcome]:
        give_up = time.monotonic() + seconds
        if not self._has_work():
            return []
        with self._caught_up(min(seconds, LOCK_WAIT_SECONDS)) as database:
            uploads = outbox.claim(database, self._clock(), seconds) if seconds else []
        if not uploads:
            return []
        outcomes = courier.deliver(uploads, give_up, self.has_consent)
        wait = min(LOCK_WAIT_SECONDS, max(_SETTLE_WAIT_SECONDS, give_up - time.monotonic()))
        with self._state.transaction(wait) as database:
            settle(database, outcomes, self._clock())
        return outcomes

    def pending(self) -> list[Report]:
        if not self._has_work():
            return []
        with self._caught_up() as database:
            reports = outbox.reports(database)
        parameters = {metric.fingerprint: metric.parameters for metric in self._by_priority}
        return [each._replace(parameters=parameters.get(each.fingerprint, "")) for each in reports]

    def privacy_spent(self) -> PrivacySpent:
        if not self._has_work():
            return PrivacySpent(0.0, 0.0, {}, self._budget.epsilon if self._budget else None)
        with self._caught_up() as database:
            return ledger.privacy_spent(database, self._budget, self._today())

    def opt_out(self) -> None:
        self.consent = False
        self.keeper.reset()
        self._state.store_opt_out()

    def opt_in(self) -> None:
        if self._state.exists and not self.has_consent():
            with self._state.transaction() as database:
                # An opt-out may have been cut short before it emptied the outbox.
                self._withdraw(database)
                days.note_consent(database, self._today())
        self._state.remove_opt_out()
        self.consent = not _do_not_track()
        self.catch_up()

    def _has_work(self) -> bool:
        """Without consent, no folder or secret is made."""
        return self.has_consent() or self._state.exists

    @contextmanager
    def _saving(self, wait: float = LOCK_WAIT_SECONDS) -> Iterator[Database]:
        """A transaction that begins by storing what was recorded."""
        choices: list[PendingValue] = []
        try:
            with self._state.transaction(wait) as database:
                # Asked again here, since another process may have opted out by now.
                if self.has_consent():
                    secret, choices = self._state.secret(database), self.keeper.take()
                    for choice in choices:
                        reporting.keep(database, choice, secret)
                else:
                    self._withdraw(database)
                yield database
        except StateError:
            self.keeper.put_back(choices)
            raise

    @contextmanager
    def _caught_up(self, wait: float = LOCK_WAIT_SECONDS) -> Iterator[Database]:
        """A transaction that also opens today's periods, and queues the reports that are due."""
        latest_day = self._latest_day
        try:
            with self._saving(wait) as database:
                if self.has_consent():
                    self._catch_up(database)
                yield database
        except StateError:
            self._latest_day = latest_day
            raise

    def _withdraw(self, database: Database) -> None:
        self.keeper.reset()
        self._latest_day = None
        reporting.withdraw(database)
        outbox.empty(database)

    def _catch_up(self, database: Database) -> None:
        today, retired = self._today(), outbox.retired(database)
        metrics = [metric for metric in self._by_priority if metric.fingerprint not in retired]
        admitted = days.admit_days(database, self._latest_day, today)
        for day in admitted:
            for metric in metrics:
                reporting.open_period(database, metric, day, self._segments, self._budget)
        secret = self._state.secret(database)
        for metric in metrics:
            reporting.close_due_periods(database, metric, today, secret)
        reporting.drop_expired_values(database, today)
        outbox.trim(database, today)
        days.forget_old_days(database)
        if admitted:
            self._latest_day = today

    def _today(self) -> date:
        return date.fromisoformat(period_at("day", self._clock()))


def _do_not_track() -> bool:
    return os.environ.get("DO_NOT_TRACK", "").strip().lower() not in ("", "0", "false", "no")
