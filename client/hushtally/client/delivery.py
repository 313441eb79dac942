"""Sending claimed uploads before a deadline, and acting on the collector's answers."""

import time
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

from hushtally.client import outbox
from hushtally.client.outbox import Upload
from hushtally.client.schema import Database
from hushtally.client.timing import start_thread
from hushtally.shared.upload import MALFORMED, REFUSED, RETIRED, TOO_LARGE, UNKNOWN_VERSION

REQUEST_TIMEOUT_SECONDS = 10.0
POSTPONE_SECONDS = 60.0
HEADERS = {"Content-Type": "application/json", "User-Agent": "hushtally"}


class UploadStatus(Enum):
    DELIVERED = auto()
    DROP = auto()
    RETIRE = auto()
    POSTPONE = auto()
    BACK_OFF = auto()


_VERDICTS = {
    **dict.fromkeys(range(200, 300), UploadStatus.DELIVERED),
    MALFORMED: UploadStatus.DROP,
    REFUSED: UploadStatus.DROP,
    RETIRED: UploadStatus.RETIRE,
    UNKNOWN_VERSION: UploadStatus.POSTPONE,
    # One report cannot be split, and is far under the collector's limit: a proxy is set wrongly.
    TOO_LARGE: UploadStatus.POSTPONE,
}
_WRONG_ADDRESS = {
    **dict.fromkeys((301, 308), ", a redirect, which is not followed: change the endpoint"),
    **dict.fromkeys((404, 405), ", so the endpoint is probably wrong"),
}
_MEANINGS = {
    UNKNOWN_VERSION: ", since it has not been given this version of metrics.toml",
    REFUSED: ", since the period is far from its own date, or the bits are implausible",
    **_WRONG_ADDRESS,
}
_CONSEQUENCES = {
    UploadStatus.DROP: "The report is dropped.",
    UploadStatus.POSTPONE: "That metric's reports will be tried later.",
    UploadStatus.BACK_OFF: "Reports will be tried later.",
}


class UploadOutcome(NamedTuple):
    upload: Upload
    verdict: UploadStatus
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
    """One flush's uploads, and what has become of them. Several threads may add outcomes."""

    def __init__(
        self, claim: outbox.Claim, give_up: float, has_consent: Callable[[], bool]
    ) -> None:
        self.uploads = claim.uploads
        self.memory: dict[str, Any] = claim.memory
        """What uploaders have learnt of the endpoint. It is stored, as JSON, for later runs."""
        self.give_up = give_up
        """A monotonic time."""
        self.outcomes: list[UploadOutcome] = []
        self._has_consent = has_consent

    def may_continue(self) -> bool:
        return time.monotonic() < self.give_up and self._has_consent()

    def answered(self, upload: Upload, status: int, retry_after: float | None) -> UploadStatus:
        """By the collector itself."""
        verdict = _VERDICTS.get(status, UploadStatus.BACK_OFF)
        self._add(upload, verdict, "the collector", status, retry_after)
        return verdict

    def intercepted(self, upload: Upload, status: int, retry_after: float | None) -> UploadStatus:
        """By something else, whose word never removes a report."""
        verdict = UploadStatus.POSTPONE if status == TOO_LARGE else UploadStatus.BACK_OFF
        self._add(upload, verdict, "a proxy, sign-in page or other server", status, retry_after)
        return verdict

    def failed(self, error: Exception) -> None:
        """An uploader sees only noisy reports, so the text of its errors is safe."""
        if time.monotonic() >= self.give_up:
            return  # Running out of time is a failure only if nothing got through.
        cause, is_lasting = f"{type(error).__name__}: {error}", False
        if isinstance(error, UnreachableError):
            cause, is_lasting = str(error), error.is_lasting
        outcome = UploadOutcome(self.uploads[0], UploadStatus.BACK_OFF, cause, 0.0, is_lasting)
        self.outcomes.append(outcome)

    def _add(
        self, upload: Upload, verdict: UploadStatus, who: str, status: int, wait: float | None
    ) -> None:
        meanings = _WRONG_ADDRESS if verdict is UploadStatus.BACK_OFF else _MEANINGS
        cause = f"{who} answered {status}{meanings.get(status, '')}"
        is_lasting = status in _WRONG_ADDRESS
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
        thread.join(max(0.0, delivery.give_up - time.monotonic()))
    else:
        send()
    if not delivery.outcomes and time.monotonic() >= delivery.give_up:
        cause = "no answer came before the deadline"
        return [UploadOutcome(delivery.uploads[0], UploadStatus.BACK_OFF, cause)]
    return delivery.outcomes.copy()


def settle(
    database: Database, outcomes: Sequence[UploadOutcome], memory: dict[str, Any], now: float
) -> None:
    """If this is lost, the reports are sent again, and the collector knows them by their ids."""

    def having(*verdicts: UploadStatus) -> list[UploadOutcome]:
        return [outcome for outcome in outcomes if outcome.verdict in verdicts]

    outbox.release(database, memory)
    outbox.remove(database, [o.upload for o in having(UploadStatus.DELIVERED, UploadStatus.DROP)])
    for fingerprint in {outcome.upload.fingerprint for outcome in having(UploadStatus.RETIRE)}:
        outbox.retire(database, fingerprint)
    waits = {o.upload.fingerprint: o.retry_after for o in having(UploadStatus.POSTPONE)}
    for fingerprint, wait in waits.items():
        outbox.postpone(database, fingerprint, now, wait or POSTPONE_SECONDS)
    failures = having(UploadStatus.BACK_OFF)
    if len(failures) < len(outcomes):
        outbox.forget_failures(database)
    if failures:
        worst = max(failures, key=lambda failure: (failure.is_lasting, failure.retry_after))
        outbox.back_off(database, now, worst.retry_after, worst.cause, worst.is_lasting)
