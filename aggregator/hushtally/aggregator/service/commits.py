"""Group commit: requests that arrive while one write waits for the disk all share the next."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from hushtally.aggregator.service.refusal import Reason, RefusalError

RECOVERY_SECONDS = 30
"""How long a failed write makes /health fail. A load balancer then sends no write to clear it."""

Item = TypeVar("Item")
Result = TypeVar("Result")

log = logging.getLogger(__name__)


class SpoolThread:
    """Runs a spool's work one call at a time, without blocking the event loop."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._lock = asyncio.Lock()

    async def run(self, work: Callable[..., Result], *arguments: object) -> Result:
        async with self._lock:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)

    async def write(self, stage: Callable[[], Result], commit: Callable[[], None]) -> Result:
        async with self._lock:
            staged = stage()  # On the thread, each of its statements would wait for the GIL.
            await asyncio.get_running_loop().run_in_executor(self._thread, commit)
        return staged


class GroupCommit(Generic[Item]):
    """`write` makes all its items durable, or raises and keeps none."""

    def __init__(self, write: Callable[[list[Item]], Awaitable[None]]) -> None:
        self._write = write
        self._items: list[Item] = []
        self._waiting: list[asyncio.Future[None]] = []
        self._writer: asyncio.Task[None] | None = None
        self._failing_until = 0.0

    @property
    def can_write(self) -> bool:
        return time.monotonic() >= self._failing_until

    def submit(self, items: Sequence[Item]) -> asyncio.Future[None]:
        """Done once the items are durable. Raises RefusalError if they could not be made so."""
        loop = asyncio.get_running_loop()
        outcome: asyncio.Future[None] = loop.create_future()
        self._items += items
        self._waiting.append(outcome)
        if self._writer is None:
            self._writer = loop.create_task(self._write_waiting())
        return outcome

    async def finish(self) -> None:
        if self._writer:
            await self._writer

    async def _write_waiting(self) -> None:
        while self._waiting:
            items, waiting = self._items, self._waiting
            self._items, self._waiting = [], []
            is_durable = await self._attempt(items)
            for outcome in waiting:
                if outcome.cancelled():
                    continue
                if is_durable:
                    outcome.set_result(None)
                else:
                    message = "The reports could not be stored. Try later."
                    outcome.set_exception(RefusalError(Reason.UNAVAILABLE, message))
        self._writer = None

    async def _attempt(self, items: list[Item]) -> bool:
        try:
            await self._write(items)
        except Exception as error:
            if self.can_write:
                log.warning("%s Senders are told to retry.", error)
            self._failing_until = time.monotonic() + RECOVERY_SECONDS
            return False
        self._failing_until = 0.0
        return True
