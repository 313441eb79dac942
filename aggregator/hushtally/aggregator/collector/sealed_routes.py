"""The routes that `serve --key` adds."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from starlette.responses import Response

from hushtally.aggregator.collector.batches import ShufflerRoutes
from hushtally.aggregator.collector.catalog import Catalog
from hushtally.aggregator.collector.gateway import Gateway
from hushtally.aggregator.collector.intake import Intake
from hushtally.aggregator.collector.monitoring import CollectorMonitor
from hushtally.aggregator.io.key_file import read_keys
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.service.app import GetHandler, PostHandler, StreamHandler
from hushtally.shared.oblivious import GATEWAY_PATH
from hushtally.shared.oblivious.shuffling import BATCH_PATH, DROPPED_PATH

log = logging.getLogger(__name__)


class SealedRoutes:
    def __init__(
        self,
        catalog: Catalog,
        key_files: Sequence[Path],
        token: str | None,
        accept: Callable[[bytes], Awaitable[Response]],
        intake: Intake,
        store: Location,
        monitor: CollectorMonitor,
    ) -> None:
        self._key_files = key_files
        self._gateway = gateway = Gateway(accept, monitor)
        self.load(catalog)
        shuffler = ShufflerRoutes(lambda: self._catalog, gateway, intake, store, token, monitor)
        self.gets: dict[str, GetHandler] = {GATEWAY_PATH: gateway.list_keys}
        self.streams: dict[str, StreamHandler] = {BATCH_PATH: shuffler.accept_batch}
        self.posts: dict[str, PostHandler] = {
            GATEWAY_PATH: gateway.accept_sealed,
            "/": gateway.accept_sealed,  # For a relay that is given only the collector's address.
            DROPPED_PATH: shuffler.accept_dropped,
        }

    def load(self, catalog: Catalog) -> None:
        """Reads the key files. If that raises, nothing has changed."""
        keys = read_keys(self._key_files)
        self._catalog = catalog
        self._gateway.use(keys)
        for missing in sorted(catalog.keys - {key.config for key in keys}):
            log.warning(
                "No --key belongs to the [sealing] key %s, so its reports cannot be taken.",
                missing.text,
            )
