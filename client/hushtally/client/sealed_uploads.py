"""Sealing reports as they are sent, to a gateway or to a shuffler.

Specified in docs/specification.md.
"""

import json
from binascii import b2a_base64
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.message import Message
from functools import partial
from http import HTTPStatus
from typing import TYPE_CHECKING, NamedTuple

from hushtally.client.delivery import (
    HEADERS,
    Delivery,
    UnreachableError,
    UploadOutcome,
    Verdict,
)
from hushtally.client.http_connection import Answer
from hushtally.client.http_transport import Post, exchange
from hushtally.client.outbox import Upload
from hushtally.client.timing import start_thread
from hushtally.client.transport import Request, SealedUploader
from hushtally.shared.mechanisms import MAX_COHORTS
from hushtally.shared.oblivious import REQUEST_TYPE, MessageError
from hushtally.shared.oblivious.binary_http import BinaryRequest, BinaryResponse
from hushtally.shared.oblivious.shuffling import SHUFFLE_FORMAT, shuffled_request
from hushtally.shared.segments import Segment
from hushtally.shared.upload import UPLOAD_PATH, reports_in

if TYPE_CHECKING:
    from hushtally.shared.oblivious.encapsulation import ResponseContext

SEALED_AT_ONCE = 500
"""So that sealing a long backlog does not use up a short deadline."""
SHUFFLED_AT_ONCE = 100
"""A hundred of the widest reports still fit a shuffler's limit on a body."""

_SEALED_HEADERS = {**HEADERS, "Content-Type": REQUEST_TYPE}
_INNER_FIELDS = ((b"content-type", b"application/json"),)
_SEGMENT_BLOCK_BYTES = 64
_LENGTH_BYTES = 8
_BY_SHUFFLER = {
    204: (Verdict.DELIVERED, ""),
    400: (Verdict.DROP, ""),
    409: (Verdict.POSTPONE, ", since it has not been given this version of metrics.toml"),
    422: (Verdict.DROP, ", since the period is far from its own date, or the metric retired"),
    429: (Verdict.POSTPONE, ", since many reports have come from this address"),
}
_OVER_LIMIT_SECONDS = 3600


class SealedSender(NamedTuple):
    uploader: SealedUploader
    delivery: Delivery

    def send(self) -> None:
        uploads = self.delivery.uploads
        shuffled = [upload for upload in uploads if upload.has_crowd]
        direct = [upload for upload in uploads if not upload.has_crowd]
        to_shuffler = partial(self._to_shuffler, shuffled)
        at_once = shuffled and direct and not self.uploader.transport
        thread = start_thread(to_shuffler) if at_once else None
        if shuffled and not thread:
            to_shuffler()
        try:
            self._to_gateway(direct)
        finally:
            if thread:
                thread.join(self.delivery.seconds_left())

    def _to_gateway(self, uploads: Sequence[Upload]) -> None:
        """One report a request: a bundle would show the collector which come from one device."""
        for start in range(0, len(uploads), SEALED_AT_ONCE):
            verdicts = {outcome.verdict for outcome in self.delivery.outcomes.copy()}
            if not self.delivery.may_continue() or (start and Verdict.BACK_OFF in verdicts):
                return
            posts = []
            for upload in uploads[start : start + SEALED_AT_ONCE]:
                plaintext = padded_request(upload.body, self.uploader.segments)
                sealed, context = self._seal(plaintext)
                posts.append(
                    Post(_SEALED_HEADERS, sealed, partial(self._on_gateway_answer, upload, context))
                )
            self._exchange(self.uploader.gateway_url, posts)

    def _on_gateway_answer(
        self, upload: Upload, context: "ResponseContext", answer: Answer
    ) -> list[Post] | None:
        """Only an answer that decrypts comes from the collector."""
        try:
            inner = BinaryResponse.from_bytes(context.open(answer.body))
        except MessageError:
            if b"#ohttp-key" in answer.body:
                cause = "the collector has no --key for the [sealing] key of metrics.toml"
                raise UnreachableError(cause, is_lasting=True) from None
            self.delivery.intercepted(upload, answer.status, answer.retry_after)
            return None
        wait = dict(inner.fields).get(b"retry-after", b"")
        verdict = self.delivery.answered(
            upload, inner.status, float(wait) if wait.isdigit() else None
        )
        return None if verdict is Verdict.BACK_OFF else []

    def _to_shuffler(self, uploads: Sequence[Upload]) -> None:
        """The first request is empty, so that reports go only to a real shuffler."""
        start_thread(_load_cryptography)
        try:
            self._exchange(self.uploader.shuffler_url, [self._shuffler_post((), uploads)])
        except Exception as error:
            self.delivery.failed(error)

    def _shuffler_post(self, uploads: Sequence[Upload], waiting: Sequence[Upload] = ()) -> Post:
        request = {"format": SHUFFLE_FORMAT, "reports": list(map(self._shuffler_entry, uploads))}
        body = json.dumps(request, separators=(",", ":")).encode()
        return Post(HEADERS, body, partial(self._on_shuffler_answer, uploads, waiting))

    def _shuffler_entry(self, upload: Upload) -> dict[str, object]:
        (report,) = reports_in(upload.body)
        sealed, _ = self._seal(shuffled_request(report))
        return {
            "id": upload.id,
            "metric": report.metric,
            "fingerprint": report.fingerprint,
            "period": report.period,
            "segments": dict(report.segments),
            "sealed": b2a_base64(sealed, newline=False).decode(),
        }

    def _on_shuffler_answer(
        self, uploads: Sequence[Upload], waiting: Sequence[Upload], answer: Answer
    ) -> list[Post] | None:
        statuses = _shufflers_statuses(answer, len(uploads))
        if statuses is None:
            if not uploads and answer.status in (400, 404, 405, 415):
                cause = "metrics with a crowd go only to a shuffler, and the endpoint is none"
                raise UnreachableError(cause, is_lasting=True)
            self.delivery.intercepted((uploads or waiting)[0], answer.status, answer.retry_after)
            return None
        for upload, status in zip(uploads, statuses, strict=True):
            # A shuffler's answer is not authenticated, so it can never retire a metric.
            verdict, meaning = _BY_SHUFFLER.get(status, (Verdict.BACK_OFF, ""))
            wait = _OVER_LIMIT_SECONDS if status == HTTPStatus.TOO_MANY_REQUESTS else 0
            cause = f"the shuffler answered {status}{meaning}"
            self.delivery.outcomes.append(UploadOutcome(upload, verdict, cause, wait))
        now, later = waiting[:SEALED_AT_ONCE], waiting[SEALED_AT_ONCE:]
        return [
            self._shuffler_post(now[start : start + SHUFFLED_AT_ONCE], () if start else later)
            for start in range(0, len(now), SHUFFLED_AT_ONCE)
        ]

    def _seal(self, plaintext: bytes) -> tuple[bytes, "ResponseContext"]:
        from hushtally.shared.oblivious.encapsulation import seal_request

        return seal_request(self.uploader.key, plaintext)

    def _exchange(self, url: str, posts: list[Post]) -> None:
        transport, delivery = self.uploader.transport, self.delivery
        if transport is None:
            exchange(url, posts, delivery)
            return
        while posts and delivery.may_continue():
            post = posts.pop(0)
            response = transport(Request(url, post.headers, post.body, delivery.request_timeout()))
            body = getattr(response, "body", None)
            if body is None and response[0] == HTTPStatus.OK:
                cause = "with [sealing], a transport must give Response(status, retry_after, body)"
                raise UnreachableError(cause, is_lasting=True)
            headers = Message()
            if response[1]:
                headers["Retry-After"] = f"{response[1]:.0f}"
            following = post.on_answer(Answer(response[0], headers, body or b""))
            if following is None:
                return
            posts += following


def padded_request(body: bytes, segments: Mapping[str, Segment]) -> bytes:
    """Of one length for each metric, whatever the device's cohort and segments."""
    (report,) = reports_in(body)
    size = len(body) + len(str(MAX_COHORTS - 1)) - len(str(report.cohort))
    for name, value in report.segments:
        declared = segments[name].values if name in segments else ()
        longest = max(len(json.dumps(each)) for each in (value, *declared))
        size += longest + -longest % _SEGMENT_BLOCK_BYTES - len(json.dumps(value))
    request = BinaryRequest(b"POST", b"https", b"", UPLOAD_PATH.encode(), _INNER_FIELDS)
    length = len(request.to_bytes()) + size + _LENGTH_BYTES
    return request._replace(content=body).to_bytes().ljust(length, b"\0")


def _load_cryptography() -> None:
    """That takes about as long as a round trip, so it happens during the first."""
    with suppress(Exception):  # Sealing fails in the same way, and says so.
        import hushtally.shared.oblivious.encapsulation  # noqa: F401


def _shufflers_statuses(answer: Answer, count: int) -> list[int] | None:
    content = answer.json_object()
    statuses = content.get("statuses")
    is_shuffler = answer.status == HTTPStatus.OK and content.get("shuffler") == SHUFFLE_FORMAT
    if not is_shuffler or not isinstance(statuses, list) or len(statuses) != count:
        return None
    return statuses if all(type(status) is int for status in statuses) else None
