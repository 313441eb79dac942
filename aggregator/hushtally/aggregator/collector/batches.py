"""The routes for a shuffler: batches of sealed reports, and counts of those that it dropped."""

import asyncio
import hmac
import time
from collections.abc import AsyncIterator, Callable
from datetime import date, timedelta
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope

from hushtally.aggregator.collector.catalog import Catalog, Version
from hushtally.aggregator.collector.checking import COHORT_BYTES, CheckedUpload, Destination
from hushtally.aggregator.collector.gateway import Gateway
from hushtally.aggregator.collector.intake import Intake, utc_today
from hushtally.aggregator.collector.monitoring import CollectorMonitor
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.reports.losses import Losses, note_losses
from hushtally.aggregator.reports.validation import fault_of
from hushtally.aggregator.service.connections import LAST_PROGRESS
from hushtally.aggregator.service.refusal import Reason, RefusalError, malformed
from hushtally.shared.metric import Metric
from hushtally.shared.oblivious import MessageError
from hushtally.shared.oblivious.encapsulation import GatewayKey
from hushtally.shared.oblivious.shuffling import (
    MAX_DAYS_HELD,
    SHUFFLE_FORMAT,
    request_frame,
    sealed_length,
)
from hushtally.shared.sealing import MAX_CROWD
from hushtally.shared.upload import ACCEPTED, ID_BYTES, MAX_DAYS_EARLY

MAX_HEAD_BYTES = 1 << 14
_REPORTS_AT_ONCE = 64
"""How many are decrypted before other requests may run."""
_MIN_BATCH_LIMIT = 100_000


class _Labelled(Struct):
    format: int
    id: Annotated[str, Meta(pattern=f"^[0-9a-f]{{{2 * ID_BYTES}}}\\Z")]
    metric: str
    fingerprint: str
    period: date


class _BatchHead(_Labelled):
    segments: dict[str, str]
    key: str
    reports: Annotated[int, Meta(ge=0, le=2 * MAX_CROWD)]


class _DroppedCount(_Labelled):
    dropped: Annotated[int, Meta(ge=1, le=1 << 40)]


Message = TypeVar("Message", bound=_Labelled)


class ShufflerRoutes:
    def __init__(
        self,
        catalog: Callable[[], Catalog],
        gateway: Gateway,
        intake: Intake,
        store: Location,
        token: str | None,
        monitor: CollectorMonitor,
    ) -> None:
        self._catalog = catalog
        self._gateway = gateway
        self._intake = intake
        self._store = store
        self._authorization = token and f"Bearer {token}".encode()
        self._monitor = monitor

    async def accept_batch(self, scope: Scope, receive: Receive) -> Response:
        """Read as it arrives, since a batch may be far larger than any other request."""
        self._authorize(scope)
        body = _BodyReader(Request(scope, receive).stream())
        head, version = self._read(await body.line(), _BatchHead)
        key, metric = self._key_of(head), version.metric
        destination = _destination(head, version)
        length, joined = sealed_length(metric), bytearray()
        frame = request_frame(metric, destination.key.period)
        for done in range(0, head.reports, _REPORTS_AT_ONCE):
            data = await body.exactly(length * min(_REPORTS_AT_ONCE, head.reports - done))
            for at in range(0, len(data), length):
                joined += _record(data[at : at + length], key, frame, metric)
            scope[LAST_PROGRESS] = time.monotonic()
            await asyncio.sleep(0)
        await body.end()
        valid = len(joined) // (COHORT_BYTES + destination.width)
        if invalid := head.reports - valid:
            # Noted first, so that a crash cannot store a short batch without its note.
            await self._note(head, Losses(invalid=invalid, smallest_batch=valid))
        if valid:
            records = [(destination, bytes(joined))]
            upload = CheckedUpload(bytes.fromhex(head.id), destination.key.period, records, True)
            await self._intake.commits.submit([upload])
        self._monitor.invalid_in_batches.inc(invalid)
        return Response(status_code=ACCEPTED)

    async def accept_dropped(self, scope: Scope, body: bytes) -> Response:
        self._authorize(scope)
        count, _ = self._read(body, _DroppedCount)
        await self._note(count, Losses(dropped=count.dropped))
        return Response(status_code=ACCEPTED)

    def _authorize(self, scope: Scope) -> None:
        sent = dict(scope["headers"]).get(b"authorization", b"")
        if self._authorization and not hmac.compare_digest(sent, self._authorization):
            raise RefusalError(Reason.FORBIDDEN, "The secret of --token-file is missing or wrong.")

    def _read(self, text: bytes, kind: type[Message]) -> tuple[Message, Version]:
        try:
            message = msgspec.json.decode(text, type=kind)
        except (msgspec.DecodeError, ValueError, RecursionError):
            raise malformed(f"This is not a shuffler's format {SHUFFLE_FORMAT}.") from None
        if message.format != SHUFFLE_FORMAT:
            raise RefusalError(Reason.UNKNOWN_VERSION, f"Only format {SHUFFLE_FORMAT} is known.")
        version = self._catalog().version(message.metric, message.fingerprint)
        if not version.metric.crowd:
            raise RefusalError(Reason.WRONG_ROUTE, "This metric has no crowd.")
        latest = utc_today() + timedelta(days=MAX_DAYS_EARLY)
        if message.period > latest or version.expiry(message.period) == date.min:
            raise RefusalError(Reason.BAD_PERIOD, "No period that has begun starts on that day.")
        return message, version

    def _key_of(self, head: _BatchHead) -> GatewayKey:
        for key in self._gateway.keys.values():
            if key.config.text == head.key:
                return key
        raise RefusalError(Reason.UNKNOWN_KEY, "The collector has no --key for these reports.")

    async def _note(self, message: _Labelled, losses: Losses) -> None:
        labels = (message.fingerprint, str(message.period), message.id)
        try:
            await asyncio.to_thread(note_losses, self._store, *labels, losses)
        except OSError:
            raise RefusalError(Reason.UNAVAILABLE, "The store cannot be written.") from None


def _destination(head: _BatchHead, version: Version) -> Destination:
    mechanism, crowd = version.metric.mechanism, version.metric.crowd or 0
    if utc_today() >= version.expiry(head.period) + timedelta(days=MAX_DAYS_HELD):
        raise RefusalError(Reason.BAD_PERIOD, "The period is final.")
    if head.reports < crowd:
        raise RefusalError(Reason.SMALL_BATCH, f"A batch needs {crowd:,} reports or more.")
    if head.reports > (limit := max(2 * crowd, _MIN_BATCH_LIMIT)):
        raise RefusalError(Reason.TOO_LARGE, f"A batch may have at most {limit:,} reports.")
    segments = version.segment_values(head.segments)
    return Destination(version.file_key(head.period), segments, mechanism, mechanism.width)


def _record(sealed: bytes, key: GatewayKey, frame: tuple[bytes, bytes], metric: Metric) -> bytes:
    """Empty unless it is a report that an honest device could have sent under the batch's label."""
    before, after = frame
    try:
        plaintext, _ = key.open_request(sealed)
    except MessageError:
        return b""
    record = plaintext[len(before) : -len(after)]
    cohort, bits = int.from_bytes(record[:COHORT_BYTES], "little"), record[COHORT_BYTES:]
    is_valid = plaintext == before + record + after and not fault_of(metric.mechanism, cohort, bits)
    return record if is_valid else b""


class _BodyReader:
    def __init__(self, parts: AsyncIterator[bytes]) -> None:
        self._parts = parts
        self._buffer = bytearray()

    async def line(self) -> bytes:
        while (end := self._buffer.find(b"\n", 0, MAX_HEAD_BYTES)) < 0:
            if len(self._buffer) >= MAX_HEAD_BYTES or not await self._read_more():
                raise malformed("A batch must begin with one line of JSON.")
        return await self.exactly(end + 1)

    async def exactly(self, count: int) -> bytes:
        while len(self._buffer) < count:
            if not await self._read_more():
                raise malformed("The batch has fewer reports than it says.")
        data = bytes(self._buffer[:count])
        del self._buffer[:count]
        return data

    async def end(self) -> None:
        if self._buffer or await self._read_more():
            raise malformed("The batch has more reports than it says.")

    async def _read_more(self) -> bool:
        part = await anext(self._parts, b"")
        self._buffer += part
        return bool(part)
