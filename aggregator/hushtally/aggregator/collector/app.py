"""The collector as a service: its routes, its health and its reloading."""

import hashlib
import logging
import socket
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, closing
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

from starlette.responses import Response
from starlette.types import Scope

from hushtally.aggregator.collector.catalog import Catalog
from hushtally.aggregator.collector.checking import check_upload
from hushtally.aggregator.collector.intake import Intake, utc_today
from hushtally.aggregator.collector.monitoring import CollectorMonitor
from hushtally.aggregator.collector.spool import Spool
from hushtally.aggregator.io.locations import Location, whole_file
from hushtally.aggregator.service.app import CANNOT_WRITE, PostHandler, Service
from hushtally.aggregator.service.refusal import Reason, RefusalError
from hushtally.aggregator.service.server import Listener, run_service
from hushtally.shared.errors import HushtallyError, InputError
from hushtally.shared.upload import UPLOAD_PATH

# A body would say nothing more, and would cost a second write to the socket.
_ACCEPTED = Response(status_code=HTTPStatus.NO_CONTENT)
_UNKNOWN_VERSION_WARNING = (
    "A device sent a version of a metric that is in no --metrics file, and was told to retry. "
    "Add the app's metrics.toml, and restart or send SIGHUP. This is said only once."
)

log = logging.getLogger(__name__)


class CollectorSettings(NamedTuple):
    metrics_files: Sequence[str]
    retire: Sequence[str]
    store: Location
    spool_folder: Path
    drain_every: int


def collect(settings: CollectorSettings, listener: Listener) -> None:
    catalog = _load_catalog(settings)
    _check_writable(settings)
    with closing(Spool(settings.spool_folder)) as spool:
        service = CollectorService(settings, catalog, spool)
        drains = f"Reports reach {settings.store} every {settings.drain_every:,} s"
        run_service(service, listener, f"{drains}, and on stopping.")
    if problem := service.intake.drain_problem:
        raise HushtallyError(f"{problem}. Start the collector again to move them.")
    log.info("Stopped. Every accepted report is in the store.")


class CollectorService(Service):
    monitor: CollectorMonitor

    def __init__(self, settings: CollectorSettings, catalog: Catalog, spool: Spool) -> None:
        self._settings = settings
        self.monitor = CollectorMonitor()
        self.intake = Intake(spool, settings.store, settings.drain_every, self.monitor)
        self._use(catalog)

    def post_routes(self) -> Mapping[str, PostHandler]:
        return {UPLOAD_PATH: self.accept}

    def health(self) -> str:
        if not self.intake.commits.can_write:
            return CANNOT_WRITE
        return "cannot_drain" if self.intake.drain_problem else "ok"

    def running(self) -> AbstractAsyncContextManager[None]:
        return self.intake.running()

    def reload(self) -> None:
        self._use(_load_catalog(self._settings))

    async def accept(self, scope: Scope, body: bytes) -> Response:
        try:
            upload = check_upload(body, self._catalog, utc_today())
        except RefusalError as refusal:
            self._warn_once(refusal)
            raise
        await self.intake.commits.submit([upload])
        # A retry gets the same answer, so that nobody can ask whether an id has been seen.
        return _ACCEPTED

    def _use(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._has_warned = False
        self.monitor.declare(catalog.names)

    def _warn_once(self, refusal: RefusalError) -> None:
        if refusal.reason is Reason.UNKNOWN_VERSION and not self._has_warned:
            self._has_warned = True
            log.warning(_UNKNOWN_VERSION_WARNING)


def _load_catalog(settings: CollectorSettings) -> Catalog:
    catalog = Catalog(settings.metrics_files, settings.retire)
    for name, versions in catalog.partly_retired().items():
        live = [version.metric.fingerprint for version in versions if not version.retired]
        # To retire an earlier version and keep the current one is usual. The reverse is not.
        log.log(
            logging.WARNING if versions[0].retired else logging.INFO,
            "%s is retired in one --metrics file, but these versions are still collected: %s. "
            "To stop them all, add --retire %s.",
            *(name, ", ".join(live), name),
        )
    return catalog


def _check_writable(settings: CollectorSettings) -> None:
    """A wrong store should show now, and not at the first drain."""
    store = settings.store
    # The name is the same at each start, so a probe that a kill left behind is replaced.
    owner = ascii((socket.gethostname(), settings.spool_folder.resolve()))
    name = hashlib.sha256(owner.encode()).hexdigest()[:16]
    probe = store / f".{name}.probe"
    try:
        with whole_file(probe, draft_name=name):
            pass
        probe.remove()
    except OSError as error:
        raise InputError(
            f"The store {store} cannot be written: {error.strerror or error}"
        ) from None
