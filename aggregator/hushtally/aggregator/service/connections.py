"""Time limits on connections. Uvicorn has none for a request that never arrives whole."""

import asyncio
import time
from collections.abc import Iterable
from http import HTTPStatus
from operator import attrgetter
from typing import cast

from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hushtally.aggregator.service.refusal import Reason, RefusalError

MAX_CONNECTIONS = 1000
HEADER_SECONDS = 10
"""From connecting, or from the previous answer, to the end of a request's headers."""
BODY_SECONDS = 30
"""From there to the end of the answer."""
LAST_PROGRESS = "hushtally.last_progress"
"""A route that streams a long body restarts that time limit, by setting this key in its scope."""
MAX_HEADER_BYTES = 64 << 10
_EVICTABLE_SECONDS = 1


class _JoinedWrites:
    """Sends a response's headers and body in one packet. Uvicorn writes them separately."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._head = b""
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if not self._head and data.startswith(b"HTTP/1.1 200 "):
            self._head = data
        else:
            head, self._head = self._head, b""
            self._transport.write(head + data)

    def flush(self) -> None:
        if self._head:
            self.write(b"")

    def close(self) -> None:
        self.flush()
        self._transport.close()


class TimedConnection(HttpToolsProtocol):
    waiting_since = 0.0
    _allowed_seconds: float
    _header_bytes: int | None = 0
    """None while a body is being read."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._writes = _JoinedWrites(transport)
        self.waiting_since = now = time.monotonic()
        self._allowed_seconds = HEADER_SECONDS
        if len(self.connections) >= MAX_CONNECTIONS:
            # Otherwise stalled connections would shut out the devices that have a report ready.
            oldest = min(timed(self.connections), key=attrgetter("waiting_since"))
            if now - oldest.waiting_since > _EVICTABLE_SECONDS:
                self.connections.discard(oldest)
                oldest.transport.abort()

    def data_received(self, data: bytes) -> None:
        if self._header_bytes is not None:
            self._header_bytes += len(data)
        super().data_received(data)
        if (self._header_bytes or 0) > MAX_HEADER_BYTES:
            self.transport.abort()

    def on_headers_complete(self) -> None:
        self.waiting_since, self._allowed_seconds = time.monotonic(), BODY_SECONDS
        self._header_bytes = None
        super().on_headers_complete()
        if self.cycle:
            self.cycle.transport = cast(asyncio.Transport, self._writes)

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._writes.flush()
        self.waiting_since = time.monotonic()
        self._allowed_seconds = BODY_SECONDS if self.pipeline else HEADER_SECONDS
        super().on_response_complete()

    def close_if_overdue(self, now: float) -> bool:
        """Gives True if a request was answered with 408."""
        if self.scope:
            self.waiting_since = max(
                self.waiting_since, cast(Scope, self.scope).get(LAST_PROGRESS, 0)
            )
        if now - self.waiting_since <= self._allowed_seconds:
            return False
        request = self.cycle
        is_refused = bool(request and request.more_body and not request.response_started)
        if self.transport.is_closing() or not is_refused:
            self.transport.abort()
            return False
        self.transport.write(_too_slow())
        self.transport.close()
        return True


def timed(connections: Iterable[object]) -> list[TimedConnection]:
    return cast(list[TimedConnection], list(connections))


def _too_slow() -> bytes:
    response = RefusalError(Reason.TOO_SLOW, f"The body took over {BODY_SECONDS} s.").response()
    status = HTTPStatus(response.status_code)
    lines = [f"HTTP/1.1 {status.value} {status.phrase}".encode()]
    lines += [name + b": " + value for name, value in response.raw_headers]
    return b"\r\n".join([*lines, b"", response.body])
