"""One HTTP/1.1 connection, with no cookies and no redirects, that keeps to a deadline.

urllib and http.client's connections can neither pipeline nor bound an answer that trickles in.
"""

import io
import json
import socket
import ssl
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC
from functools import cache
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast
from urllib.parse import urlsplit

from hushtally.client.delivery import UnreachableError
from hushtally.client.proxies import proxy_for
from hushtally.client.timing import start_thread

if TYPE_CHECKING:
    from email.message import Message
    from http.client import HTTPResponse

_MAX_ANSWER_BYTES = 1 << 20
_HOSTNAME_MISMATCH = (62, 64)
"""OpenSSL's codes. A network's sign-in page causes them, so the failure is temporary."""


class Answer(NamedTuple):
    status: int
    headers: "Message"
    body: bytes

    def json_object(self) -> dict[str, Any]:
        """Empty if the body is anything else."""
        try:
            content = json.loads(self.body)
        except (ValueError, RecursionError):
            return {}
        return content if isinstance(content, dict) else {}

    @property
    def retry_after(self) -> float | None:
        """The header is a number of seconds, or a date."""
        from email.utils import parsedate_to_datetime

        header = self.headers.get("Retry-After", "")
        try:
            if header.strip().isdecimal():
                return float(header)
            moment = parsedate_to_datetime(header)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time()
        except (ValueError, OverflowError):
            return None


class Endpoint:
    """What the connections to one URL share."""

    def __init__(self, url: str) -> None:
        self.url = parts = urlsplit(url)
        self.host = parts.hostname or ""
        self.is_secure = parts.scheme == "https"
        self.port = parts.port or (443 if self.is_secure else 80)
        # Reading the trusted roots takes about as long as connecting, so both happen at once.
        self._loading = start_thread(_load_roots) if self.is_secure else None
        self.proxy = proxy_for(parts)
        host, port = (self.proxy.host, self.proxy.port) if self.proxy else (self.host, self.port)
        self.addresses = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)

    def tls_context(self) -> ssl.SSLContext:
        if self._loading:
            self._loading.join()
        return _tls_context()


class Connection:
    def __init__(self, endpoint: Endpoint, deadline: float) -> None:
        self.deadline = deadline
        """A monotonic time, after which every step raises TimeoutError."""
        self.is_reusable = True
        self._endpoint = endpoint
        self._socket = self._connect()
        self._reader = _SharedReader(_TimedReader(self))
        try:
            self._open_channel()
        except BaseException:
            self._socket.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._socket.close()

    def send(self, requests: Iterable[tuple[Mapping[str, str], bytes]]) -> None:
        """Each is the headers and the body of a POST."""
        url, proxy = self._endpoint.url, self._endpoint.proxy
        target = url._replace(scheme="", netloc="", path=url.path or "/").geturl()
        fixed = {"Host": url.netloc, "Accept-Encoding": "identity", "Connection": "keep-alive"}
        if proxy and not self._endpoint.is_secure:
            target, fixed = url.geturl(), fixed | proxy.headers
        data = b"".join(
            _head(f"POST {target}", {**fixed, **headers, "Content-Length": str(len(body))}) + body
            for headers, body in requests
        )
        # A server may answer and close before it has read everything. Its answer still counts.
        with suppress(ConnectionError, ssl.SSLEOFError):
            self._timed().sendall(data)

    def receive(self) -> Answer:
        response = self._receive_head()
        body = response.read(_MAX_ANSWER_BYTES)
        self.is_reusable = response.isclosed() and not response.will_close
        return Answer(response.status, response.headers, body)

    def makefile(self, mode: str) -> io.BufferedReader:
        """For HTTPResponse, which takes this object for a socket."""
        return self._reader

    def receive_into(self, buffer: Any) -> int:
        return self._timed().recv_into(buffer)

    def _receive_head(self) -> "HTTPResponse":
        from http.client import HTTPResponse  # A slow import, made while the server works.

        while True:
            response = HTTPResponse(cast(socket.socket, self))
            response.begin()
            if response.status >= HTTPStatus.OK:
                return response

    def _connect(self) -> socket.socket:
        *earlier, last = self._endpoint.addresses
        for address in earlier:
            with suppress(OSError):  # One that never answers must leave time for the others.
                return _connected(address, self._seconds_left() / 2)
        return _connected(last, self._seconds_left())

    def _open_channel(self) -> None:
        endpoint, proxy = self._endpoint, self._endpoint.proxy
        if proxy and endpoint.is_secure:
            host = f"[{endpoint.host}]" if ":" in endpoint.host else endpoint.host
            target = f"{host}:{endpoint.port}"
            self._timed().sendall(_head(f"CONNECT {target}", {"Host": target, **proxy.headers}))
            status = self._receive_head().status
            if status >= HTTPStatus.MULTIPLE_CHOICES:
                needs_password = status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED
                raise UnreachableError(f"the proxy answered {status}", needs_password)
            # What came in the clear must not be read as if it had come through TLS.
            self._reader = _SharedReader(_TimedReader(self))
        if endpoint.is_secure:
            self._start_tls(endpoint.host)
        elif proxy and proxy.is_secure:
            self._start_tls(proxy.host)

    def _start_tls(self, host: str) -> None:
        context = self._endpoint.tls_context()
        try:
            self._socket = context.wrap_socket(self._timed(), server_hostname=host)
        except ssl.SSLCertVerificationError as error:
            cause = f"the certificate of {host} is not trusted ({error.verify_message})"
            if not context.cert_store_stats()["x509_ca"]:
                cause += ". If this Python has no trusted roots, install certifi with the app"
            raise UnreachableError(cause, error.verify_code not in _HOSTNAME_MISMATCH) from None

    def _timed(self) -> socket.socket:
        self._socket.settimeout(self._seconds_left())
        return self._socket

    def _seconds_left(self) -> float:
        seconds = self.deadline - time.monotonic()
        if seconds <= 0:
            raise TimeoutError("timed out")
        return seconds


class _TimedReader(io.RawIOBase):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._connection.receive_into(buffer)


class _SharedReader(io.BufferedReader):
    def close(self) -> None:
        """Each HTTPResponse closes its file, whose buffer may hold the next answer."""


def _connected(address: tuple[Any, ...], seconds: float) -> socket.socket:
    family, kind, protocol, _, place = address
    connection = socket.socket(family, kind, protocol)
    try:
        connection.settimeout(seconds)
        connection.connect(place)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    except OSError:
        connection.close()
        raise
    return connection


def _head(request: str, headers: Mapping[str, str]) -> bytes:
    lines = [f"{request} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode("ascii")


def _load_roots() -> None:
    with suppress(Exception):  # The connection that needs them fails in the same way, and says so.
        _tls_context()


@cache
def _tls_context() -> ssl.SSLContext:
    context = ssl.create_default_context()
    if not context.cert_store_stats()["x509_ca"]:
        # Frozen apps, and python.org's builds for macOS, find no roots on the system.
        with suppress(ImportError, OSError):
            import certifi

            context.load_verify_locations(certifi.where())
    return context
