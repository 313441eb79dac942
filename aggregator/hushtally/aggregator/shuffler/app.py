"""The shuffler as a service: its routes, its health and its reloading."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, closing
from functools import lru_cache
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

from starlette.responses import JSONResponse, Response
from starlette.types import Scope

from hushtally.aggregator.collector.intake import utc_today
from hushtally.aggregator.service.app import CANNOT_WRITE, PostHandler, Service
from hushtally.aggregator.service.body import require_type
from hushtally.aggregator.service.refusal import STATUSES, Reason, RefusalError
from hushtally.aggregator.service.server import Listener, run_service
from hushtally.aggregator.shuffler.forwarding import RELAY_CONNECTIONS, Forwarder
from hushtally.aggregator.shuffler.holding import Holding
from hushtally.aggregator.shuffler.labels import LabelChecker, parse_reports
from hushtally.aggregator.shuffler.monitoring import ShufflerMonitor
from hushtally.aggregator.shuffler.pools import Pools
from hushtally.aggregator.shuffler.senders import Network, SenderLimit, comes_directly_from
from hushtally.shared.oblivious import GATEWAY_PATH, REQUEST_TYPE, SHUFFLE_PATH
from hushtally.shared.oblivious.shuffling import SHUFFLE_FORMAT
from hushtally.shared.upload import REFUSED

_HELD = HTTPStatus.NO_CONTENT.value
_WARNINGS = {
    Reason.UNKNOWN_VERSION: "A device sent a version of a metric that is in no --metrics file",
    Reason.UNKNOWN_KEY: "A device used a [sealing] key that is in no --metrics file",
    Reason.TOO_MANY: "A sender is over --sender-limit (behind a proxy, give --trusted-proxy)",
}

log = logging.getLogger(__name__)


class ShufflerSettings(NamedTuple):
    metrics_files: Sequence[str]
    forwarder: Forwarder
    spool_folder: Path
    release_every: float
    senders: SenderLimit
    monitors: Sequence[Network]
    """Who may read /metrics."""


def shuffle(settings: ShufflerSettings, listener: Listener) -> None:
    checker = LabelChecker(settings.metrics_files)
    with closing(Pools(settings.spool_folder)) as pools:
        releases = f"Crowds go to {settings.forwarder.url} every {settings.release_every:,g} s."
        run_service(ShufflerService(settings, checker, pools), listener, releases)
        log.info("Stopped. %s reports stay in the spool for the next start.", f"{pools.held():,}")


class ShufflerService(Service):
    monitor: ShufflerMonitor

    def __init__(self, settings: ShufflerSettings, checker: LabelChecker, pools: Pools) -> None:
        self._settings = settings
        self._checker = checker
        self._warnings = dict(_WARNINGS)
        self._relay_threads = ThreadPoolExecutor(RELAY_CONNECTIONS)
        self.monitor = ShufflerMonitor()
        self._holding = Holding(pools, settings.forwarder, settings.release_every, self.monitor)

    def post_routes(self) -> Mapping[str, PostHandler]:
        return {SHUFFLE_PATH: self._accept, GATEWAY_PATH: self._relay, "/": self._relay}

    def shows_metrics_to(self, scope: Scope) -> bool:
        """They show when reports arrive, which the collector's operator must not learn."""
        return comes_directly_from(scope, self._settings.monitors)

    def health(self) -> str:
        if not self._holding.commits.can_write:
            return CANNOT_WRITE
        if self._holding.release_problem:
            return "cannot_release"
        return "cannot_forward" if self._holding.forward_problem else "ok"

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._holding.running()

    def reload(self) -> None:
        self._checker = LabelChecker(self._settings.metrics_files)
        self._warnings = dict(_WARNINGS)

    async def _accept(self, scope: Scope, body: bytes) -> Response:
        senders, today = self._settings.senders, utc_today()
        sender = senders.sender_of(scope)
        taken, statuses = [], []
        for sent in parse_reports(body):
            try:
                report = self._checker.check(sent, today)
                if sender is not None and not senders.admits(sender, report.label, today):
                    raise RefusalError(Reason.TOO_MANY, "Too many reports from one address.")
                taken.append(report)
                statuses.append(_HELD)
            except RefusalError as refusal:
                statuses.append(self._refuse(refusal.reason))
        if taken:
            await self._holding.commits.submit(taken)
        return _answer(tuple(statuses))

    def _refuse(self, reason: Reason) -> int:
        self.monitor.refused[reason].inc()
        if warning := self._warnings.pop(reason, None):
            log.warning("%s, and was told to retry. This is said only once.", warning)
        # Not 410: only the collector may tell a device to stop a metric for good.
        return REFUSED if reason is Reason.RETIRED else int(STATUSES[reason])

    async def _relay(self, scope: Scope, body: bytes) -> Response:
        """An app has one endpoint, so its metrics without a crowd come too, and pass at once."""
        if not self._checker.has_unshuffled_metrics:
            raise RefusalError(Reason.WRONG_ROUTE, "Every metric here has a crowd.")
        require_type(scope, REQUEST_TYPE)
        self.monitor.relayed.inc()
        relay = self._settings.forwarder.relay
        return await asyncio.get_running_loop().run_in_executor(self._relay_threads, relay, body)


@lru_cache(maxsize=64)
def _answer(statuses: tuple[int, ...]) -> Response:
    return JSONResponse({"shuffler": SHUFFLE_FORMAT, "statuses": statuses})
