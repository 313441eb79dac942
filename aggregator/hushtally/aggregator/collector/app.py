"""The collector as a service: its routes, its health and its reloading."""

import hashlib
import logging
import socket
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from starlette.responses import Response
from starlette.types import Scope

from hushtally.aggregator.collector.catalog import Catalog
from hushtally.aggregator.collector.checking import (
    MAX_BUNDLE_UPLOADS,
    CheckedBody,
    CheckedUpload,
    UploadChecker,
)
from hushtally.aggregator.collector.intake import Intake, utc_today
from hushtally.aggregator.collector.monitoring import CollectorMonitor
from hushtally.aggregator.collector.spool import Spool
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.service.app import (
    CANNOT_WRITE,
    GetHandler,
    PostHandler,
    Service,
    StreamHandler,
)
from hushtally.aggregator.service.refusal import Reason, RefusalError
from hushtally.aggregator.service.server import Listener, run_service
from hushtally.shared.errors import HushtallyError, InputError
from hushtally.shared.upload import ACCEPTED, BUNDLE_HEADER, UPLOAD_PATH

if TYPE_CHECKING:
    from hushtally.aggregator.collector.sealed_routes import SealedRoutes

# A body would say nothing more, and would cost a second write to the socket.
_ACCEPTED = Response(status_code=ACCEPTED, headers={BUNDLE_HEADER: str(MAX_BUNDLE_UPLOADS)})
_ACCEPTED_IN_BUNDLE = {"status": ACCEPTED}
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
    key_files: Sequence[Path] = ()
    token: str | None = None


def collect(settings: CollectorSettings, listener: Listener) -> None:
    catalog = _load_catalog(settings)
    _check_writable(settings)
    with closing(Spool(settings.spool_folder)) as spool:
        service = CollectorService(settings, catalog, spool)
        run_service(service, listener, _announcement(settings, catalog))
    if problem := service.intake.drain_problem:
        raise HushtallyError(f"{problem}. Start the collector again to move them.")
    log.info("Stopped. Every accepted report is in the store.")


class CollectorService(Service):
    monitor: CollectorMonitor
    _latest_checker: UploadChecker

    def __init__(self, settings: CollectorSettings, catalog: Catalog, spool: Spool) -> None:
        self._settings = settings
        self.monitor = CollectorMonitor()
        self.intake = Intake(spool, settings.store, settings.drain_every, self.monitor)
        self._sealed = self._sealed_routes(catalog) if settings.key_files else None
        self._use(catalog)

    def post_routes(self) -> Mapping[str, PostHandler]:
        return {UPLOAD_PATH: self.accept, **(self._sealed.posts if self._sealed else {})}

    def stream_routes(self) -> Mapping[str, StreamHandler]:
        return self._sealed.streams if self._sealed else {}

    def get_routes(self) -> Mapping[str, GetHandler]:
        return self._sealed.gets if self._sealed else {}

    def health(self) -> str:
        if not self.intake.commits.can_write:
            return CANNOT_WRITE
        return "cannot_drain" if self.intake.drain_problem else "ok"

    def running(self) -> AbstractAsyncContextManager[None]:
        return self.intake.running()

    def reload(self) -> None:
        catalog = _load_catalog(self._settings)
        if self._sealed:
            self._sealed.load(catalog)
        self._use(catalog)

    async def accept(self, scope: Scope, body: bytes, was_sealed: bool = False) -> Response:
        """A retry is answered like a first try, so nobody can test whether an id is known."""
        checked = self._checker().check(body)
        results = checked.results
        uploads = [result for result in results if isinstance(result, CheckedUpload)]
        if len(uploads) < len(results):
            refusals = [result for result in results if isinstance(result, RefusalError)]
            self._warn_once(refusals)
            if not checked.is_bundle:
                raise refusals[0]
            for refusal in refusals:
                self.monitor.refused[refusal.reason].inc()
        if was_sealed:
            for upload in uploads:
                upload.was_sealed = True
        if uploads:
            await self.intake.commits.submit(uploads)
        return _bundle_answer(checked) if checked.is_bundle else _ACCEPTED

    def _sealed_routes(self, catalog: Catalog) -> "SealedRoutes":
        # Imported here, since it needs the `sealed` extra.
        from hushtally.aggregator.collector.sealed_routes import SealedRoutes

        settings, accept = self._settings, partial(self.accept, {}, was_sealed=True)
        return SealedRoutes(
            catalog,
            settings.key_files,
            settings.token,
            accept,
            self.intake,
            settings.store,
            self.monitor,
        )

    def _checker(self) -> UploadChecker:
        if self._latest_checker.today != (today := utc_today()):
            self._latest_checker = UploadChecker(self._catalog, today)
        return self._latest_checker

    def _use(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._latest_checker = UploadChecker(catalog, utc_today())
        self._has_warned = False
        self.monitor.declare(catalog.names)

    def _warn_once(self, refusals: Sequence[RefusalError]) -> None:
        if not self._has_warned and any(r.reason is Reason.UNKNOWN_VERSION for r in refusals):
            self._has_warned = True
            log.warning(_UNKNOWN_VERSION_WARNING)


def _announcement(settings: CollectorSettings, catalog: Catalog) -> str:
    text = f"Reports reach {settings.store} every {settings.drain_every:,} s, and on stopping."
    if settings.key_files and not settings.token and any(each.crowd for each in catalog.metrics):
        text += " Without --token-file, anyone can send batches as if from the shuffler."
    return text


def _bundle_answer(checked: CheckedBody) -> Response:
    answers = [
        _ACCEPTED_IN_BUNDLE if isinstance(result, CheckedUpload) else result.in_bundle()
        for result in checked.results
    ]
    body = msgspec.json.encode({"id": checked.first_id, "answers": answers})
    return Response(body, media_type="application/json")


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
    if not settings.key_files and any(metric.sealing for metric in catalog.metrics):
        log.warning("The metrics are sealed, and without --key no sealed report can be taken.")
    return catalog


def _check_writable(settings: CollectorSettings) -> None:
    """A wrong store should show now, and not at the first drain."""
    store = settings.store
    # The name is the same at each start, so a probe that a kill left behind is replaced.
    owner = ascii((socket.gethostname(), settings.spool_folder.resolve()))
    name = hashlib.sha256(owner.encode()).hexdigest()[:16]
    probe = store / f".{name}.probe"
    try:
        probe.write(b"", draft_name=name)
        probe.remove()
    except OSError as error:
        raise InputError(
            f"The store {store} cannot be written: {error.strerror or error}"
        ) from None
