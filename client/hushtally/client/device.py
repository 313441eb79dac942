"""The steps that a client takes on its stored state, each in one transaction."""

import time
from collections.abc import Callable, Mapping, Sequence
from datetime import date

from hushtally.client import (
    closing,
    days,
    first_runs,
    interception,
    ledger,
    outbox,
    periods,
    responses,
    status,
)
from hushtally.client.app_run import AppRun
from hushtally.client.consent import Consent
from hushtally.client.delivery import (
    Delivery,
    Uploader,
    UploadOutcome,
    Verdict,
    deliver,
    settle,
)
from hushtally.client.ledger import PrivacySpent
from hushtally.client.problems import Result, StateError
from hushtally.client.record_buffer import PendingValue, RecordBuffer
from hushtally.client.schema import Database
from hushtally.client.state import LOCK_WAIT_SECONDS, State
from hushtally.client.status import Status
from hushtally.shared.metric import Metric
from hushtally.shared.periods import period_at
from hushtally.shared.report import Report

Clock = Callable[[], float]

_SETTLE_WAIT_SECONDS = 0.1


class Device:
    """Its methods may raise. `Client` catches the errors, so that they never reach the app."""

    def __init__(
        self,
        state: State,
        metrics: Sequence[Metric],
        segments: Mapping[str, str],
        clock: Clock,
        consent: Consent,
        paused: bool,
    ) -> None:
        self.buffer = RecordBuffer()
        self.consent = consent
        self.status = Status(0, {}, (), {})
        """As of the latest step."""
        self._state = state
        live = (metric for metric in metrics if not metric.retired)
        self._by_priority = sorted(live, key=lambda metric: (-metric.priority, metric.name))
        self._budget = metrics[0].budget
        self._can_seal = any(metric.sealing for metric in metrics)
        self._segments = segments
        self._clock = clock
        self._paused = paused
        self._made_in_test = bool(interception.active)
        self._progress = days.ClockProgress()
        self._over_budget: Sequence[str] = ()
        self.run = AppRun(state.folder)
        self.sends_after_run = any(each.send == first_runs.AFTER_RUN for each in self._by_priority)

    @property
    def is_paused(self) -> bool:
        return self._paused or self._is_in_test

    def is_enabled(self) -> bool:
        return not self.is_paused and self.consent.is_given()

    def save(self) -> None:
        """Store what was recorded, and nothing else: this runs only if something was."""
        if not self.is_enabled():
            self.buffer.reset()
        elif self.buffer.has_unsaved:
            self._saving(lambda database: None)

    def finish_saving(self) -> None:
        """Also what another thread is storing, for a process that is about to end."""
        self._state.wait_until_idle()
        self.save()

    def catch_up(self) -> None:
        if self._has_work():
            self._caught_up(lambda database: None)

    def leave(self) -> None:
        """Note the days that have passed with this client open, and store what was recorded."""
        self._state.wait_until_idle()
        try:
            if self.run.is_awaited or self._progress.latest_day not in (None, self._today()):
                self.catch_up()
            self.save()
        finally:
            self.run.release()

    def flush(self, uploader: Uploader, seconds: float) -> list[UploadOutcome]:
        give_up = time.monotonic() + seconds
        outcomes = self._flush_once(uploader, seconds)
        accepted = {outcome.verdict for outcome in outcomes} == {Verdict.DELIVERED}
        if self._progress.jumped_from and accepted and not self.status.waiting:
            # The collector took the latest period of a long jump, so the clock is right.
            self._progress = self._progress._replace(jumped_from=None)
            outcomes += self._flush_once(uploader, max(0.0, give_up - time.monotonic()))
        return outcomes

    def pending(self) -> list[Report]:
        return self._with_parameters(self._read(outbox.reports) or [])

    def provisional(self) -> list[Report]:
        """The noisy answers that are kept for periods which have not ended."""
        return self._with_parameters(self._read(responses.provisional_reports) or [])

    def privacy_spent(self) -> PrivacySpent:
        budget, today = self._budget, self._today()
        spent = self._read(lambda database: ledger.privacy_spent(database, budget, today))
        return spent or PrivacySpent(0.0, 0.0, {}, budget.epsilon if budget else None)

    def review(self) -> None:
        """Bring `status` up to date."""
        today = self._today()
        self._read(lambda database: self._review(database, today))

    def opt_out(self) -> None:
        self.buffer.reset()
        if not self._is_in_test:
            self.consent.withdraw()

    def erase(self) -> None:
        """Empty the outbox and the kept values, also during a pause."""
        if self._state.exists and not self._is_in_test:
            self._state.run(self._withdraw)

    def opt_in(self) -> None:
        if self._is_in_test:
            return
        if self._state.exists and not self.consent.is_given():
            today = self._today()
            # An opt-out may have been cut short before it emptied the outbox.
            self.erase()
            self._state.run(lambda database: days.note_consent(database, today))
        self.consent.give()
        self.catch_up()

    @property
    def _is_in_test(self) -> bool:
        return self._made_in_test or bool(interception.active)

    def _has_work(self) -> bool:
        """Without consent, no folder or secret is made."""
        return not self.is_paused and (self.consent.is_given() or self._state.exists)

    def _flush_once(self, uploader: Uploader, seconds: float) -> list[UploadOutcome]:
        give_up, now = time.monotonic() + seconds, self._clock()
        if not self._has_work():
            return []
        claim = self._caught_up(
            lambda database: (
                outbox.claim(database, now, seconds, self._can_seal) if seconds else None
            ),
            min(seconds, LOCK_WAIT_SECONDS),
        )
        if not claim:
            return []
        delivery = Delivery(claim, give_up, self.is_enabled)
        outcomes, memory = deliver(uploader, delivery), delivery.memory.copy()
        now, today = self._clock(), self._today()

        def store_outcomes(database: Database) -> None:
            settle(database, outcomes, memory, now)
            self._review(database, today)

        wait = min(LOCK_WAIT_SECONDS, max(_SETTLE_WAIT_SECONDS, delivery.seconds_left()))
        self._state.run(store_outcomes, wait)
        return outcomes

    def _read(self, query: Callable[[Database], Result]) -> Result | None:
        """None if there is no state."""
        if self._has_work():
            return self._caught_up(query)
        return self._state.run(query) if self._state.exists and not self._is_in_test else None

    def _saving(
        self, work: Callable[[Database], Result], wait: float = LOCK_WAIT_SECONDS
    ) -> Result:
        """A transaction that begins by storing what was recorded."""
        taken: list[PendingValue] = []

        def save_and_work(database: Database) -> Result:
            # Asked again here, since another process may have opted out by now.
            if self.consent.is_given():
                taken.extend(self.buffer.take())
                for pending in taken:
                    if first_runs.is_covered(database, pending.metric, pending.period, self.run):
                        responses.keep(database, pending, self._state.secret(database))
            else:
                self._withdraw(database)
            return work(database)

        self.buffer.submit()
        try:
            return self._state.run(save_and_work, wait)
        except StateError:
            self.buffer.put_back(taken)
            raise

    def _caught_up(
        self, work: Callable[[Database], Result], wait: float = LOCK_WAIT_SECONDS
    ) -> Result:
        """A transaction that also opens today's periods, and queues the reports that are due."""
        progress, today, ending = self._progress, self._today(), self.run.is_ending

        def catch_up_and_work(database: Database) -> Result:
            if self.consent.is_given():
                self._catch_up(database, today, ending)
            self._review(database, today)
            return work(database)

        try:
            return self._saving(catch_up_and_work, wait)
        except StateError:
            self._progress = progress
            raise

    def _withdraw(self, database: Database) -> None:
        self.buffer.reset()
        self._progress = days.ClockProgress()
        self._over_budget = ()
        periods.withdraw(database)
        responses.erase_all(database)
        outbox.empty(database)

    def _catch_up(self, database: Database, today: date, ending: bool) -> None:
        retired, secret = outbox.retired(database), self._state.secret(database)
        metrics = [metric for metric in self._by_priority if metric.fingerprint not in retired]
        if days.forget_mistaken_days(database, today):
            periods.withdraw(database, after=today)
        before = self._progress
        admitted = days.admit_days(database, before.latest_day, today)
        for day in admitted:
            allowed = first_runs.claim(database, metrics, day, self.run)
            self._over_budget = periods.open_periods(database, allowed, day, self._segments, secret)
        if admitted:
            self._progress = before.moved_to(today)
        hold = self._progress.jumped_from
        finished = first_runs.finished_periods(database, self.run, ending)
        just_jumped = hold != before.jumped_from
        due = closing.due_periods(database, metrics, today, finished, hold, just_jumped)
        closing.queue_reports(database, metrics, due, today, secret)
        responses.store_fallbacks(database, metrics, secret)
        responses.erase_expired(database, today)
        status.count_dropped(database, "expired", outbox.drop_expired(database, today), today)
        status.count_dropped(database, "overflow", outbox.drop_overflow(database), today)
        days.forget_old_days(database)

    def _review(self, database: Database, today: date) -> None:
        self.status = status.review(database, today, self._over_budget)

    def _with_parameters(self, reports: list[Report]) -> list[Report]:
        parameters = {metric.fingerprint: metric.parameters for metric in self._by_priority}
        return [each._replace(parameters=parameters.get(each.fingerprint, "")) for each in reports]

    def _today(self) -> date:
        return date.fromisoformat(period_at("day", self._clock()))
