"""Running a service until it is told to stop."""

import asyncio
import gc
import logging
import signal
import socket
import sys
import time
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import NamedTuple

import uvicorn

from hushtally.aggregator.service import connections
from hushtally.aggregator.service.app import Service, build_app
from hushtally.aggregator.service.connections import TimedConnection, timed
from hushtally.aggregator.service.refusal import Reason
from hushtally.aggregator.service.tls import ServerCertificate
from hushtally.shared.errors import HushtallyError, InputError

STOP_SECONDS = 10
"""How long a stop waits for requests under way."""
_TICKS_A_SECOND = 10
_OPEN_FILES = 8192
_OBJECTS_BETWEEN_COLLECTIONS = 20_000

log = logging.getLogger(__name__)


class Listener(NamedTuple):
    """Where and how a service is reached."""

    socket: socket.socket
    host: str
    certificate: ServerCertificate | None = None
    origins: tuple[str, ...] = ()

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.certificate else 'http'}://{host}:{self.socket.getsockname()[1]}"


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, UnicodeError, TypeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_service(service: Service, listener: Listener, announcement: str) -> None:
    """Returns after SIGTERM or SIGINT. SIGHUP reloads the service's files and its certificate."""
    server = _Server(service, listener)
    # Uvicorn does this too, but only after the service has said that it is ready.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, server.handle_hangup)
    _allow_more_open_files()
    # Concurrent requests would otherwise trigger the garbage collector many times a second.
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    log.info("Listening on %s", listener.url)
    log.info("%s", announcement)
    server.run([listener.socket])


def _allow_more_open_files() -> None:
    """Under the usual limit of 1,024, connections alone could leave none for the store."""
    if sys.platform != "win32":
        import resource

        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if most == resource.RLIM_INFINITY else min(most, _OPEN_FILES)
        if 0 < allowed < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


class _Server(uvicorn.Server):
    """Always stops cleanly, which uvicorn skips after a second Ctrl-C, or a very early one."""

    def __init__(self, service: Service, listener: Listener) -> None:
        config = uvicorn.Config(
            build_app(service, listener.origins),
            lifespan="on",
            ws="none",
            log_config=None,
            # Its other messages are about single requests, and would leave their times in a log.
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=connections.MAX_CONNECTIONS,
            timeout_graceful_shutdown=STOP_SECONDS,
        )
        super().__init__(config)
        self._service = service
        self._listener = listener
        self._told_to_stop = False
        self._told_to_reload = False

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._told_to_stop = True

    def handle_hangup(self, sig: int, frame: FrameType | None) -> None:
        self._told_to_reload = True

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """Listens here, since uvicorn has no setting for the time that a handshake may take."""
        await super().startup([])
        certificate = self._listener.certificate
        server = await asyncio.get_running_loop().create_server(
            partial(TimedConnection, self.config, self.server_state, self.lifespan.state),
            sock=self._listener.socket,
            backlog=self.config.backlog,
            ssl=certificate.context if certificate else None,
            ssl_handshake_timeout=connections.HEADER_SECONDS if certificate else None,
        )
        self.servers.append(server)

    async def on_tick(self, counter: int) -> bool:
        if self._told_to_reload:
            self._told_to_reload = False
            self._reload()
        if counter % _TICKS_A_SECOND == 0:
            now = time.monotonic()
            late = sum(each.close_if_overdue(now) for each in timed(self.server_state.connections))
            self._service.monitor.refused[Reason.TOO_SLOW].inc(late)
        return await super().on_tick(counter) or self._told_to_stop

    def _reload(self) -> None:
        parts = {"the metrics": self._service.reload}
        if certificate := self._listener.certificate:
            parts["the certificate"] = certificate.reload
        succeeded = [_reloaded(name, reload) for name, reload in parts.items()]
        self._service.monitor.reload_ok.set(all(succeeded))


def _reloaded(name: str, reload: Callable[[], None]) -> bool:
    try:
        reload()
    except Exception as error:
        is_expected = isinstance(error, HushtallyError | OSError)
        message = "Could not reload %s, so what was loaded before stays in use. %s"
        log.warning(message, name, error, exc_info=not is_expected)
        return False
    log.info("Reloaded %s.", name)
    return True
