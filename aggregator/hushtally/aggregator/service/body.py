"""Reading a request's body in bounded memory. `connections` bounds its time."""

import zlib

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from hushtally.aggregator.service.refusal import Reason, RefusalError

MAX_BODY_BYTES = 1 << 20
"""Both as sent and after decompression."""
_GZIP_WINDOW = 16 + zlib.MAX_WBITS


async def read_body(scope: Scope, receive: Receive) -> bytes:
    headers = dict(scope["headers"])
    encoding = headers.get(b"content-encoding", b"identity").strip().lower()
    if encoding not in (b"identity", b"gzip", b"x-gzip"):
        raise RefusalError(Reason.UNKNOWN_ENCODING, "Send the body as it is, or with gzip.")
    # The HTTP parser has checked that these are digits, but there may be more than int() takes.
    _check_size(float(headers.get(b"content-length", 0)))
    body = bytearray()
    while await _receive_part(receive, body):
        pass
    return bytes(body) if encoding == b"identity" else _decompress(body)


def require_type(scope: Scope, media_type: str) -> None:
    sent = dict(scope["headers"]).get(b"content-type", b"")
    if sent.partition(b";")[0].strip().lower() != media_type.encode():
        raise RefusalError(Reason.UNKNOWN_TYPE, f"Send Content-Type: {media_type}.")


async def _receive_part(receive: Receive, body: bytearray) -> bool:
    """Whether there is more to come."""
    message = await receive()
    if message["type"] == "http.disconnect":
        raise ClientDisconnect
    body += message.get("body", b"")
    _check_size(len(body))
    return bool(message.get("more_body"))


def _decompress(body: bytearray) -> bytes:
    stream = zlib.decompressobj(_GZIP_WINDOW)
    try:
        expanded = stream.decompress(body, MAX_BODY_BYTES + 1)
    except zlib.error:
        expanded = b""
    _check_size(len(expanded))
    if not stream.eof or stream.unused_data:
        raise RefusalError(Reason.MALFORMED, "The body is not one whole gzip stream.")
    return expanded


def _check_size(size: float) -> None:
    if size > MAX_BODY_BYTES:
        raise RefusalError(Reason.TOO_LARGE, f"The body is over {MAX_BODY_BYTES:,} bytes.")
