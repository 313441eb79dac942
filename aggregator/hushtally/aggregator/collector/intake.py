"""Committing uploads to the spool, and draining it into the store on a schedule."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from datetime import UTC, date, datetime, timedelta
from functools import partial

import pyarrow as pa

from hushtally.aggregator.collector.checking import CheckedUpload
from hushtally.aggregator.collector.claims import forget_claims
from hushtally.aggregator.collector.draining import write_shuffled
from hushtally.aggregator.collector.monitoring import CollectorMonitor
from hushtally.aggregator.collector.spool import Spool
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.service.commits import GroupCommit, SpoolThread
from hushtally.aggregator.service.seen_ids import ID_DAYS
from hushtally.shared.errors import HushtallyError

RETRY_DRAIN_SECONDS = 30

log = logging.getLogger(__name__)


def utc_today() -> date:
    return datetime.now(UTC).date()


class Intake:
    def __init__(
        self, spool: Spool, store: Location, drain_every: float, monitor: CollectorMonitor
    ) -> None:
        self._spool = spool
        self._store = store
        self._drain_every = drain_every
        self._monitor = monitor
        # Allocators keep freed memory for each thread, so only one may ever hold a whole file.
        self._file_thread = ThreadPoolExecutor(1)
        self._spool_thread = SpoolThread()
        self.commits = GroupCommit(self._commit)
        self._wake_drainer = asyncio.Event()
        self._stopping = False
        self.drain_problem: str | None = None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Drains regularly inside the block, and once more on leaving it."""
        drainer = asyncio.create_task(self._drain_regularly())
        try:
            yield
        finally:
            self._stopping = True
            self._wake_drainer.set()
            await drainer
            await self.commits.finish()
            await self._drain(everything=True)

    async def _commit(self, uploads: list[CheckedUpload]) -> None:
        spool = self._spool
        added = await self._spool_thread.write(partial(spool.stage, uploads), spool.commit)
        if spool.has_full_file:
            self._wake_drainer.set()
        for metric, count in added.reports.items():
            self._monitor.accepted_by_metric.labels(metric).inc(count)
        self._monitor.accepted.inc(sum(added.reports.values()))
        self._monitor.duplicates.inc(len(uploads) - added.uploads)

    async def _drain_regularly(self) -> None:
        # The times are fixed in advance, so that a file's age does not date its first report.
        next_time = time.monotonic()
        while not self._stopping:
            self._wake_drainer.clear()
            everything = time.monotonic() >= next_time
            if everything:
                next_time = time.monotonic() + self._drain_every
            await self._drain(everything)
            wait = next_time - time.monotonic()
            if self.drain_problem:
                log.warning("%s", self.drain_problem)
                wait = min(wait, RETRY_DRAIN_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake_drainer.wait(), max(0.0, wait))

    async def _drain(self, everything: bool) -> None:
        try:
            await self._move_files(everything)
        except Exception as error:
            self._monitor.drain_failures.inc()
            self.drain_problem = f"Reports stay in the spool, and are not in {self._store}: {error}"
        else:
            self.drain_problem = None
            if everything:
                self._monitor.last_drain.set_to_current_time()

    async def _move_files(self, everything: bool) -> None:
        spool, store = self._spool, self._store
        on_file_thread = partial(asyncio.get_running_loop().run_in_executor, self._file_thread)
        files = await self._spool_thread.run(partial(spool.finished_files, finish_all=everything))
        failure = None
        for file in files:
            try:
                count = await on_file_thread(partial(write_shuffled, spool, file, store))
            except (OSError, HushtallyError, pa.ArrowException) as error:
                failure = error  # One folder that cannot be written must not hold up the others.
                continue
            await self._spool_thread.run(spool.remove, file)
            self._monitor.stored.inc(count)
        await self._spool_thread.run(spool.tidy, utc_today())
        if failure:
            raise failure
        if files:
            oldest = utc_today() - timedelta(days=ID_DAYS)
            await on_file_thread(partial(forget_claims, store, oldest))
