"""The collector as a gateway of Oblivious HTTP (RFC 9458)."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import lru_cache
from http import HTTPStatus

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Scope

from hushtally.aggregator.service.body import require_type
from hushtally.aggregator.service.monitoring import ServiceMonitor
from hushtally.aggregator.service.refusal import Reason, RefusalError
from hushtally.shared.oblivious import (
    HEADER_BYTES,
    KEYS_TYPE,
    REQUEST_TYPE,
    RESPONSE_TYPE,
    SEALING_OVERHEAD,
    MessageError,
)
from hushtally.shared.oblivious.binary_http import BinaryRequest, BinaryResponse
from hushtally.shared.oblivious.encapsulation import GatewayKey
from hushtally.shared.upload import UPLOAD_PATH

# Every answer to one report fits, so the relay cannot tell them apart.
RESPONSE_BLOCK_BYTES = 512

_TARGET = UPLOAD_PATH.encode()
_KEY_PROBLEM = JSONResponse(
    {
        "type": "https://iana.org/assignments/http-problem-types#ohttp-key",
        "title": "The request cannot be decrypted with any current key.",
    },
    HTTPStatus.BAD_REQUEST,
    media_type="application/problem+json",
)


class Gateway:
    """`accept` takes the body of an upload, and may raise RefusalError."""

    def __init__(
        self,
        accept: Callable[[bytes], Awaitable[Response]],
        monitor: ServiceMonitor,
    ) -> None:
        self._accept = accept
        self._monitor = monitor
        self.keys: dict[bytes, GatewayKey] = {}

    def use(self, keys: Sequence[GatewayKey]) -> None:
        self.keys = {key.config.header: key for key in keys}

    async def list_keys(self, request: Request) -> Response:
        configs = [key.config.to_bytes() for key in self.keys.values()]
        listed = b"".join(len(config).to_bytes(2, "big") + config for config in configs)
        return Response(listed, media_type=KEYS_TYPE)

    async def accept_sealed(self, scope: Scope, body: bytes) -> Response:
        require_type(scope, REQUEST_TYPE)
        if len(body) < SEALING_OVERHEAD:
            raise RefusalError(Reason.MALFORMED, "The encapsulated request is cut short.")
        # Yielding lets concurrent requests run each step back to back, with warm CPU caches.
        await asyncio.sleep(0)
        try:
            request, context = self.keys[body[:HEADER_BYTES]].open_request(body)
        except (KeyError, MessageError):
            self._monitor.refused[Reason.UNKNOWN_KEY].inc()
            return _KEY_PROBLEM
        await asyncio.sleep(0)
        # From here on, every answer is sealed too.
        try:
            response = await self._dispatch(request)
        except RefusalError as refusal:
            self._monitor.refused[refusal.reason].inc()
            response = refusal.response()
        sealed = context.seal(_padded(response))
        await asyncio.sleep(0)
        return Response(sealed, media_type=RESPONSE_TYPE)

    async def _dispatch(self, plaintext: bytes) -> Response:
        try:
            request = BinaryRequest.from_bytes(plaintext)
        except MessageError as error:
            raise RefusalError(Reason.MALFORMED, f"This is not Binary HTTP. {error}") from None
        # The authority is never looked at, so no request can be sent on to another server.
        if request.path.partition(b"?")[0] != _TARGET:
            return Response(status_code=HTTPStatus.NOT_FOUND)
        if request.method != b"POST":
            return Response(status_code=HTTPStatus.METHOD_NOT_ALLOWED, headers={"Allow": "POST"})
        for name, value in request.fields:
            if name == b"expect":
                return Response(status_code=HTTPStatus.EXPECTATION_FAILED)
            if name == b"content-encoding" and value.lower() != b"identity":
                raise RefusalError(Reason.UNKNOWN_TYPE, "A sealed upload cannot be compressed.")
        return await self._accept(request.content)


@lru_cache(maxsize=4)  # Nearly every answer is the same object.
def _padded(response: Response) -> bytes:
    fields = tuple(response.raw_headers)
    message = BinaryResponse(response.status_code, fields, bytes(response.body)).to_bytes()
    return message + bytes(-len(message) % RESPONSE_BLOCK_BYTES)
