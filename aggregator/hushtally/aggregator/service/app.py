"""A service's routes. Nothing here keeps or logs an address or a header."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from http import HTTPStatus
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from hushtally.aggregator.service.body import read_body
from hushtally.aggregator.service.monitoring import ServiceMonitor
from hushtally.aggregator.service.origins import open_to
from hushtally.aggregator.service.refusal import Reason, RefusalError

PostHandler = Callable[[Scope, bytes], Awaitable[Response]]
"""Takes a request and its whole body, and may raise RefusalError."""
StreamHandler = Callable[[Scope, Receive], Awaitable[Response]]
"""Reads the body itself, and sets its own limit on it."""
GetHandler = Callable[[Request], Awaitable[Response]]

CANNOT_WRITE = "cannot_write"
"""The one health status that takes a service out of a load balancer."""


class Service(ABC):
    monitor: ServiceMonitor

    @abstractmethod
    def post_routes(self) -> Mapping[str, PostHandler]:
        """By path."""

    def stream_routes(self) -> Mapping[str, StreamHandler]:
        """More POST routes, by path."""
        return {}

    def get_routes(self) -> Mapping[str, GetHandler]:
        """By path, beside /health and /metrics."""
        return {}

    def shows_metrics_to(self, scope: Scope) -> bool:
        return True

    @abstractmethod
    def health(self) -> str:
        """Either "ok", or what is wrong."""

    @abstractmethod
    def running(self) -> AbstractAsyncContextManager[None]:
        """Entered before the first request, and left after the last."""

    @abstractmethod
    def reload(self) -> None:
        """Read the service's files again. If it raises, nothing must have changed."""


def build_app(service: Service, origins: Sequence[str] = ()) -> ASGIApp:
    async def health(request: Request) -> Response:
        status = service.health()
        code = HTTPStatus.SERVICE_UNAVAILABLE if status == CANNOT_WRITE else HTTPStatus.OK
        return JSONResponse({"status": status}, code)

    async def metrics(request: Request) -> Response:
        if not service.shows_metrics_to(request.scope):
            message = "/metrics is only for direct requests from --monitor-from."
            return RefusalError(Reason.FORBIDDEN, message).response()
        return Response(generate_latest(service.monitor.registry), media_type=CONTENT_TYPE_LATEST)

    posts = {
        path: _PostEndpoint(handler, service.monitor)
        for path, handler in service.post_routes().items()
    }
    for path, streaming in service.stream_routes().items():
        posts[path] = _PostEndpoint(streaming, service.monitor, is_streamed=True)
    gets = {**service.get_routes(), "/health": health, "/metrics": metrics}
    routes = [
        *(Route(path, endpoint, methods=["POST"]) for path, endpoint in posts.items()),
        *(Route(path, handler) for path, handler in gets.items()),
    ]
    routed = Starlette(routes=routes, lifespan=lambda app: service.running())

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        # Nearly every request is an upload, and routing one would cost as much as checking it.
        endpoint = posts.get(scope["path"]) if scope.get("method") == "POST" else None
        await (endpoint or routed)(scope, receive, send)

    return open_to(origins, app, {*posts, *service.get_routes()}) if origins else app


class _PostEndpoint:
    """Plain ASGI, which saves building a Request for each upload."""

    def __init__(
        self,
        handler: Callable[[Scope, Any], Awaitable[Response]],
        monitor: ServiceMonitor,
        is_streamed: bool = False,
    ) -> None:
        self._is_streamed = is_streamed
        self._handler = handler
        self._monitor = monitor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            body = receive if self._is_streamed else await read_body(scope, receive)
            response = await self._handler(scope, body)
        except ClientDisconnect:
            return
        except RefusalError as refusal:
            self._monitor.refused[refusal.reason].inc()
            response = refusal.response()
        await response(scope, receive, send)
