"""Sending claimed uploads before a deadline, and acting on the collector's answers."""

import time
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from hushtally.client import outbox
from hushtally.client.outbox import Upload
from hushtally.client.state import Database
from hushtally.client.timing import start_thread
from hushtally.client.transport import Request, Transport
from hushtally.shared.upload import (
    ID_HEADER,
    MALFORMED,
    REFUSED,
    RETIRED,
    TOO_LARGE,
    UNKNOWN_VERSION,
)

REQUEST_TIMEOUT_SECONDS = 10.0
POSTPONE_SECONDS = 60.0
_HEADERS = {"Content-Type": "application/json", "User-Agent": "hushtally"}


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
_MEANINGS = {
    UNKNOWN_VERSION: ", since it has not been given this version of metrics.toml",
    REFUSED: ", since the period is far from its own date, or the bits are implausible",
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

    @property
    def problem(self) -> str | None:
        consequence = _CONSEQUENCES.get(self.verdict)
        return consequence and f"An upload failed: {self.cause}. {consequence}"


class Uploader(NamedTuple):
    url: str
    transport: Transport

    def deliver(
        self, uploads: Sequence[Upload], give_up: float, has_consent: Callable[[], bool]
    ) -> list[UploadOutcome]:
        """Returns by the monotonic time `give_up`, even if the transport does not."""
        outcomes: list[UploadOutcome] = []

        def send_all() -> None:
            held_back: set[str] = set()
            for upload in uploads:
                if time.monotonic() >= give_up or not has_consent():
                    return
                if upload.fingerprint not in held_back:
                    outcomes.append(outcome := self._send(upload, give_up))
                    if outcome.verdict is UploadStatus.BACK_OFF:
                        return
                    if outcome.verdict in (UploadStatus.POSTPONE, UploadStatus.RETIRE):
                        held_back.add(upload.fingerprint)

        # A socket's time-out covers neither a name look-up nor an answer that trickles in.
        thread = start_thread(send_all)
        if thread is None:
            send_all()
            return outcomes
        thread.join(max(0.0, give_up - time.monotonic()))
        if thread.is_alive() and not outcomes:
            return [
                UploadOutcome(
                    uploads[0], UploadStatus.BACK_OFF, "no answer came before the deadline"
                )
            ]
        return outcomes.copy()

    def _send(self, upload: Upload, give_up: float) -> UploadOutcome:
        timeout = min(REQUEST_TIMEOUT_SECONDS, give_up - time.monotonic())
        request = Request(self.url, {**_HEADERS, ID_HEADER: upload.id}, upload.body, timeout)
        try:
            status, retry_after = self.transport(request)
            verdict = _VERDICTS.get(status, UploadStatus.BACK_OFF)
            wait = max(0.0, retry_after or 0.0)
        except Exception as error:  # A transport sees only noisy reports, so its text is safe.
            return UploadOutcome(upload, UploadStatus.BACK_OFF, f"{type(error).__name__}: {error}")
        cause = f"the collector answered {status}{_MEANINGS.get(status, '')}"
        return UploadOutcome(upload, verdict, cause, wait)


def settle(database: Database, outcomes: Sequence[UploadOutcome], now: float) -> None:
    """If this is lost, the same bytes are sent again, and the collector knows them by their id."""
    outbox.release(database)
    for upload, verdict, _, retry_after in outcomes:
        if verdict is UploadStatus.BACK_OFF:
            outbox.back_off(database, now, retry_after)
            continue
        outbox.forget_failures(database)
        if verdict is UploadStatus.POSTPONE:
            outbox.postpone(database, upload.fingerprint, now, retry_after or POSTPONE_SECONDS)
        elif verdict is UploadStatus.RETIRE:
            outbox.retire(database, upload.fingerprint)
        else:
            outbox.remove(database, upload)
