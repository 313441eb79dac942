"""Sending claimed uploads before a deadline, and acting on the collector's answers."""

import time
from collections.abc import Callable, Sequence
from datetime import date
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

from hushtally.client import outbox
from hushtally.client.outbox import Upload
from hushtally.client.schema import Database
from hushtally.client.status import count_dropped
from hushtally.client.timing import start_thread
from hushtally.shared.periods import period_at
from hushtally.shared.upload import MALFORMED, REFUSED, RETIRED, TOO_LARGE, UNKNOWN_VERSION

_REQUEST_TIMEOUT_SECONDS = 10.0
_POSTPONE_SECONDS = 60.0
HEADERS = {"Content-Type": "application/json", "User-Agent": "hushtally"}


class Verdict(Enum):
    """What an answer means for its upload. POSTPONE holds back one version, and BACK_OFF all."""

    DELIVERED = auto()
    DROP = auto()
    RETIRE = auto()
    POSTPONE = auto()
    BACK_OFF = auto()


_VERDICTS = {
    **dict.fromkeys(range(200, 300), Verdict.DELIVERED),
    MALFORMED: Verdict.DROP,
    REFUSED: Verdict.DROP,
    RETIRED: Verdict.RETIRE,
    UNKNOWN_VERSION: Verdict.POSTPONE,
    # One report cannot be split, and is far under the collector's limit: a proxy is set wrongly.
    TOO_LARGE: Verdict.POSTPONE,
}
_LASTING = {
    **dict.fromkeys((301, 308), ", a redirect, which is not followed: change the endpoint"),
    **dict.fromkeys((404, 405), ", so the endpoint is probably wrong"),
    407: ", so the proxy needs a password",
}
_MEANINGS = {
    UNKNOWN_VERSION: ", since it has not been given this version of metrics.toml",
    REFUSED: ", since the period is far from its own date, or the bits are implausible",
    **_LASTING,
}
_CONSEQUENCES = {
    Verdict.DROP: "The report is dropped.",
    Verdict.POSTPONE: "That metric's reports will be tried later.",
    Verdict.BACK_OFF: "Reports will be tried later.",
}


class UploadOutcome(NamedTuple):
    upload: Upload
    verdict: Verdict
    cause: str
    retry_after: float = 0.0
    is_lasting: bool = False
    """Whether the cause will not pass by itself."""

    @property
    def problem(self) -> str | None:
        consequence = _CONSEQUENCES.get(self.verdict)
        return consequence and f"An upload failed: {self.cause}. {consequence}"


class UnreachableError(Exception):
    """No answer came, for a reason that this package can put into words."""

    def __init__(self, cause: str, is_lasting: bool) -> None:
        super().__init__(cause)
        self.is_lasting = is_lasting


class Delivery:
    """One flush's uploads, and what has become of them. Several threads may add outcomes.

    `give_up` is the deadline, as a monotonic time.
    """

    def __init__(
        self, claim: outbox.Claim, give_up: float, has_consent: Callable[[], bool]
    ) -> None:
        self.uploads = claim.uploads
        self.memory: dict[str, Any] = claim.memory
        """What uploaders have learnt of the endpoint. It is stored, as JSON, for later runs."""
        self._give_up = give_up
        self.outcomes: list[UploadOutcome] = []
        self._has_consent = has_consent

    def seconds_left(self) -> float:
        return max(0.0, self._give_up - time.monotonic())

    def request_timeout(self) -> float:
        return min(_REQUEST_TIMEOUT_SECONDS, self.seconds_left())

    def may_continue(self) -> bool:
        return self.seconds_left() > 0 and self._has_consent()

    def answered(self, upload: Upload, status: int, retry_after: float | None) -> Verdict:
        """Note an answer of the collector itself."""
        verdict = _VERDICTS.get(status, Verdict.BACK_OFF)
        self._add(upload, verdict, "the collector", status, retry_after)
        return verdict

    def intercepted(self, upload: Upload, status: int, retry_after: float | None) -> Verdict:
        """Note an answer of something else, such as a proxy. That never removes a report."""
        verdict = Verdict.POSTPONE if status == TOO_LARGE else Verdict.BACK_OFF
        self._add(upload, verdict, "a proxy, sign-in page or other server", status, retry_after)
        return verdict

    def failed(self, error: Exception) -> None:
        """An uploader sees only noisy reports, so the text of its errors is safe."""
        if not self.seconds_left():
            return  # Running out of time is a failure only if nothing got through.
        cause, is_lasting = f"{type(error).__name__}: {error}", False
        if isinstance(error, UnreachableError):
            cause, is_lasting = str(error), error.is_lasting
        outcome = UploadOutcome(self.uploads[0], Verdict.BACK_OFF, cause, 0.0, is_lasting)
        self.outcomes.append(outcome)

    def _add(
        self, upload: Upload, verdict: Verdict, who: str, status: int, wait: float | None
    ) -> None:
        meanings = _LASTING if verdict is Verdict.BACK_OFF else _MEANINGS
        cause = f"{who} answered {status}{meanings.get(status, '')}"
        is_lasting = status in _LASTING
        self.outcomes.append(
            UploadOutcome(upload, verdict, cause, max(0.0, wait or 0.0), is_lasting)
        )


class Uploader(Protocol):
    def send(self, delivery: Delivery) -> None:
        """Add an outcome for each upload that is answered. Raises if no answer comes."""


def deliver(uploader: Uploader, delivery: Delivery) -> list[UploadOutcome]:
    """Returns by the deadline, even if the uploader does not, provided that a thread can start."""

    def send() -> None:
        try:
            uploader.send(delivery)
        except Exception as error:
            delivery.failed(error)

    # No time-out covers a name look-up, or an app's own transport.
    if thread := start_thread(send):
        thread.join(delivery.seconds_left())
    else:
        send()
    if not delivery.outcomes and not delivery.seconds_left():
        cause = "no answer came before the deadline"
        return [UploadOutcome(delivery.uploads[0], Verdict.BACK_OFF, cause)]
    return delivery.outcomes.copy()


def settle(
    database: Database, outcomes: Sequence[UploadOutcome], memory: dict[str, Any], now: float
) -> None:
    """Store the outcomes.

    If this is lost, the reports are sent again, and the collector knows them by their ids.
    """

    def having(*verdicts: Verdict) -> list[UploadOutcome]:
        return [outcome for outcome in outcomes if outcome.verdict in verdicts]

    today = date.fromisoformat(period_at("day", now))
    outbox.release(database, memory)
    outbox.remove(database, [o.upload for o in having(Verdict.DELIVERED, Verdict.DROP)])
    count_dropped(database, "refused", len(having(Verdict.DROP)), today)
    for fingerprint in {outcome.upload.fingerprint for outcome in having(Verdict.RETIRE)}:
        count_dropped(database, "retired", outbox.retire(database, fingerprint), today)
    waits = {o.upload.fingerprint: o.retry_after for o in having(Verdict.POSTPONE)}
    for fingerprint, wait in waits.items():
        outbox.postpone(database, fingerprint, now, wait or _POSTPONE_SECONDS)
    failures = having(Verdict.BACK_OFF)
    if len(failures) < len(outcomes):
        outbox.forget_failures(database)
    if failures:
        worst = max(failures, key=lambda failure: (failure.is_lasting, failure.retry_after))
        outbox.back_off(database, now, worst.retry_after, worst.cause, worst.is_lasting)
