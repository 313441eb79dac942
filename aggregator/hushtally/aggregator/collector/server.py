"""Running the collector until it is told to stop."""

import gc
import signal
import socket
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from types import FrameType

import uvicorn
from starlette.types import ASGIApp

from hushtally.aggregator.collector.app import build_app
from hushtally.aggregator.collector.catalog import Catalog
from hushtally.aggregator.collector.intake import Intake
from hushtally.aggregator.collector.monitoring import Monitor
from hushtally.aggregator.collector.spool import Spool
from hushtally.aggregator.io.locations import Location
from hushtally.shared.errors import HushtallyError, InputError

MAX_CONNECTIONS = 1000
STOP_SECONDS = 10
"""How long a stop waits for requests under way."""
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


class _Server(uvicorn.Server):
    """Always drains, which uvicorn skips after a second Ctrl-C, or a very early one."""

    _told_to_stop = False

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._told_to_stop = True

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._told_to_stop


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, UnicodeError, TypeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Connections inherit this, so that those of vanished peers do not use up the limit.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    return listener


def collect(
    catalog: Catalog,
    store: Location,
    spool_folder: Path,
    listener: socket.socket,
    drain_every: float,
    on_ready: Callable[[], None],
) -> None:
    with closing(Spool(spool_folder)) as spool:
        monitor = Monitor()
        intake = Intake(spool, store, drain_every, monitor)
        # Waiting requests would set off a search for cycles many times a second.
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        run_server(build_app(catalog, intake, monitor), listener, on_ready)
    if intake.drain_problem:
        raise HushtallyError(f"{intake.drain_problem}. Start the collector again to move them.")


def run_server(app: ASGIApp, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Returns after SIGTERM or SIGINT."""
    config = uvicorn.Config(
        app,
        lifespan="on",
        ws="none",
        log_config=None,
        # Its other messages are about single requests, and would leave their times in a log.
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=STOP_SECONDS,
    )
    server = _Server(config)
    # Uvicorn does this too, but only after the collector has said that it is ready.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    on_ready()
    server.run([listener])
