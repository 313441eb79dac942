"""How uploads reach the collector: by the built-in HTTP, or by an app's own transport."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Self

from hushtally.client.delivery import HEADERS, Delivery, Verdict
from hushtally.shared.sealing import KeyConfig
from hushtally.shared.segments import Segment
from hushtally.shared.upload import ID_HEADER


class Request(NamedTuple):
    """One POST of `body` to `url`, with these `headers`."""

    url: str
    headers: Mapping[str, str]
    body: bytes
    timeout: float
    """Seconds."""


class _StatusAndWait(NamedTuple):
    status: int
    retry_after: float | None = None
    """Seconds, from the Retry-After header."""


class Response(_StatusAndWait):
    """An HTTP `status`. It unpacks as (status, retry_after). Only sealed reports need `body`."""

    body: bytes | None = None

    def __new__(
        cls, status: int, retry_after: float | None = None, body: bytes | None = None
    ) -> Self:
        response = super().__new__(cls, status, retry_after)
        response.body = body
        return response


Transport = Callable[[Request], Response]
"""Raises if no answer came."""


class PlainUploader(NamedTuple):
    url: str
    transport: Transport | None

    def send(self, delivery: Delivery) -> None:
        if self.transport:
            self._send_singly(self.transport, delivery)
            return
        # HTTP and TLS take longer to import than all the rest, and most runs have nothing to send.
        from hushtally.client.bundles import BundleSender

        BundleSender(self.url, delivery).send()

    def _send_singly(self, transport: Transport, delivery: Delivery) -> None:
        """A transport gives a bare status, which is taken as the collector's own."""
        held_back: set[str] = set()
        for upload in delivery.uploads:
            if not delivery.may_continue():
                return
            if upload.fingerprint in held_back:
                continue
            timeout = delivery.request_timeout()
            request = Request(self.url, {**HEADERS, ID_HEADER: upload.id}, upload.body, timeout)
            verdict = delivery.answered(upload, *transport(request))
            if verdict is Verdict.BACK_OFF:
                return
            if verdict in (Verdict.POSTPONE, Verdict.RETIRE):
                held_back.add(upload.fingerprint)


class SealedUploader(NamedTuple):
    """It seals all that it sends, also what was queued before metrics.toml had a key."""

    key: KeyConfig
    segments: Mapping[str, Segment]
    gateway_url: str
    shuffler_url: str
    transport: Transport | None

    def send(self, delivery: Delivery) -> None:
        from hushtally.client.sealed_uploads import SealedSender  # As slow to import as HTTP.

        SealedSender(self, delivery).send()
