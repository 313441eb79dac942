"""Letting the web pages of named origins upload, and read the answers (CORS)."""

import re
from collections.abc import Container, Sequence

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from hushtally.shared.errors import InputError
from hushtally.shared.messages import shown
from hushtally.shared.upload import BUNDLE_HEADER, ID_HEADER

_ORIGIN = re.compile(r"([a-z][a-z\d+.-]*)://([a-z\d._-]+|\[[\da-f:.]+\])(?::(\d{1,5}))?/?")
_DEFAULT_PORTS = {"http": "80", "https": "443"}
_PREFLIGHT_SECONDS = 86_400


def checked_origin(text: str) -> str:
    """As a browser writes it in the Origin header."""
    if text in ("*", "null"):
        return text
    match = _ORIGIN.fullmatch(text.lower())
    if not match:
        raise InputError(
            f"{shown(text)} is not an origin. Give a scheme and a host in ASCII, with no path or "
            "wildcard, such as https://app.example.org. Or give * for every origin."
        )
    scheme, host, port = match.groups()
    suffix = "" if port in (None, _DEFAULT_PORTS.get(scheme)) else f":{port}"
    return f"{scheme}://{host}{suffix}"


def open_to(origins: Sequence[str], app: ASGIApp, paths: Container[str]) -> ASGIApp:
    """Credentials are never allowed, so a page that sends cookies cannot read an answer."""
    opened = CORSMiddleware(
        app,
        allow_origins=origins,
        allow_methods=["GET", "POST"],
        allow_headers=["Content-Encoding", ID_HEADER],
        expose_headers=["Retry-After", BUNDLE_HEADER],
        max_age=_PREFLIGHT_SECONDS,
    )

    async def by_path(scope: Scope, receive: Receive, send: Send) -> None:
        await (opened if scope.get("path") in paths else app)(scope, receive, send)

    return by_path
