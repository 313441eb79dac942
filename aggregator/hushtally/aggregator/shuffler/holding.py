"""Committing reports to the pools, and releasing them to the collector on a fixed schedule."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from datetime import date, timedelta
from functools import partial
from typing import TypeVar

from hushtally.aggregator.collector.intake import utc_today
from hushtally.aggregator.service.commits import GroupCommit, SpoolThread
from hushtally.aggregator.shuffler.forwarding import Forwarder, NotTakenError
from hushtally.aggregator.shuffler.labels import SealedReport
from hushtally.aggregator.shuffler.monitoring import ShufflerMonitor
from hushtally.aggregator.shuffler.pools import Pools, ShuffledBatch
from hushtally.shared.oblivious.shuffling import MAX_DAYS_HELD

RETRY_SECONDS = 30
MIN_SHUFFLE_SECONDS = 2
_PAUSE_FACTOR = 200
"""Between releases, a shuffle of the pools is followed by a pause this many times as long."""

Result = TypeVar("Result")

log = logging.getLogger(__name__)


class Holding:
    def __init__(
        self, pools: Pools, forwarder: Forwarder, release_every: float, monitor: ShufflerMonitor
    ) -> None:
        self._pools = pools
        self._forwarder = forwarder
        self._release_every = release_every
        self._monitor = monitor
        self._thread = SpoolThread()
        self._releasing = asyncio.Lock()
        self._stopping = asyncio.Event()
        self._has_batches = asyncio.Event()
        self._has_unshuffled = True
        self._started = time.time()
        self._last_release = pools.last_release()
        self.commits = GroupCommit(self._commit)
        self.release_problem: str | None = None
        self.forward_problem: str | None = None
        monitor.held.set(pools.held())

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """A stop releases nothing, and leaves the pools shuffled."""
        releaser = asyncio.create_task(self._release_regularly())
        forwarder = asyncio.create_task(self._forward_when_due())
        try:
            yield
        finally:
            self._stopping.set()
            # First, since a cancelled task can leave a transaction running on the thread.
            await self.commits.finish()
            forwarder.cancel()
            await asyncio.wait([releaser, forwarder])
            await self._shuffle_all()

    async def _commit(self, reports: list[SealedReport]) -> None:
        added = await self._thread.write(partial(self._pools.stage, reports), self._pools.commit)
        self._has_unshuffled = True
        self._monitor.accepted.inc(added)
        self._monitor.held.inc(added)
        self._monitor.duplicates.inc(len(reports) - added)

    async def _release_regularly(self) -> None:
        next_shuffle, every = 0.0, self._release_every
        while not self._stopping.is_set():
            now, began = time.time(), time.monotonic()
            wait = min(1, every - now % every)
            try:
                # Releases follow the clock, so that neither a report nor a restart sets one off.
                if now // every != self._last_release // every:
                    await self._release_all(now)
                    wait = min(1, every - time.time() % every)
                elif self._has_unshuffled and began >= next_shuffle:
                    await self._shuffle_all()
                    pause = _PAUSE_FACTOR * (time.monotonic() - began)
                    next_shuffle = began + max(MIN_SHUFFLE_SECONDS, pause)
                self.release_problem = None
            except Exception as error:
                self.release_problem, wait = str(error), min(RETRY_SECONDS, every)
                log.warning("Reports stay in the spool. %s", error)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), wait)

    async def _shuffle_all(self) -> None:
        self._has_unshuffled = False
        for pool in await self._thread.run(self._pools.names):
            await self._thread.run(self._pools.shuffle, pool)
        await self._thread.run(self._pools.tidy, utc_today())

    async def _release_all(self, now: float) -> None:
        pools, today = self._pools, utc_today()
        # An interval without reports counts only if reports could have been taken.
        is_healthy = self.commits.can_write and not self.release_problem
        was_listening = is_healthy and self._started <= self._last_release
        release = partial(pools.release, today=today, was_listening=was_listening)
        async with self._releasing:
            for pool in await self._thread.run(pools.names):
                self._monitor.dropped.inc(await self._thread.run(release, pool))
        await self._thread.run(pools.note_release, now)
        self._last_release = now
        self._has_batches.set()
        await self._thread.run(pools.tidy, today)
        self._monitor.held.set(await self._thread.run(pools.held))
        self._monitor.last_release.set(now)

    async def _forward_when_due(self) -> None:
        while True:
            self._has_batches.clear()
            try:
                problem = await self._forward_all()
            except Exception as error:
                problem = str(error)
            if problem:
                self._monitor.forward_failures.inc()
                if problem != self.forward_problem:
                    log.warning("Batches stay in the spool, and will be sent again. %s", problem)
            self.forward_problem = problem
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_batches.wait(), RETRY_SECONDS if problem else None)

    async def _forward_all(self) -> str | None:
        """One batch that is not taken must not hold up the others."""
        pools, problem = self._pools, None
        for batch in await self._thread.run(pools.batches):
            try:
                await self._forward(batch)
            except NotTakenError as error:
                problem = str(error)
        async with self._releasing:  # In mid-release, a count could show one segment's size.
            notices = await self._thread.run(pools.notices)
        for notice in notices:
            try:
                await _in_background(self._forwarder.send_notice, notice)
                await self._thread.run(pools.remove_notice, notice)
            except NotTakenError as error:
                problem = str(error)
        return problem

    async def _forward(self, batch: ShuffledBatch) -> None:
        too_late = date.fromisoformat(batch.label.expires) + timedelta(days=MAX_DAYS_HELD)
        pieces = self._pools.pieces_of(batch)
        is_stored = utc_today() < too_late and await _in_background(
            self._forwarder.send_batch, batch, pieces
        )
        await self._thread.run(partial(self._pools.remove_batch, is_dropped=not is_stored), batch)
        (self._monitor.forwarded if is_stored else self._monitor.dropped).inc(batch.reports)
        self._monitor.held.dec(batch.reports)


async def _in_background(work: Callable[..., Result], *arguments: object) -> Result:
    """On a daemon thread, so that a collector that hangs cannot hold up a stop."""
    outcome: Future[Result] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work(*arguments))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)
