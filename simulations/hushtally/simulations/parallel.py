"""Independent tasks across the cores, in order and with progress."""

import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from typing import Self, TypeVar

from hushtally.aggregator.inference.parallel import usable_cores
from hushtally.aggregator.io.progress import progress_bar
from hushtally.shared.errors import HushtallyError

Task = TypeVar("Task")
Result = TypeVar("Result")

# Starting processes takes about this long, so shorter work is done without them.
_SERIAL_SECONDS = 2


class Workers:
    """With `jobs` None, there is one process a core, once the work turns out to be long."""

    def __init__(self, jobs: int | None) -> None:
        self._count = jobs or usable_cores()
        self._serial_until = time.monotonic() + (0 if jobs else _SERIAL_SECONDS)
        self._pool: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def map(
        self, work: Callable[[Task], Result], tasks: Sequence[Task], title: str, unit: str
    ) -> list[Result]:
        results = []
        with progress_bar(title, len(tasks), unit) as bar:
            for result in self._results(work, tasks):
                results.append(result)
                bar.update()
        return results

    def _results(self, work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
        done = 0
        while done < len(tasks) and self._is_serial(len(tasks) - done):
            yield work(tasks[done])
            done += 1
        if done == len(tasks):
            return
        self._pool = self._pool or _start_pool(self._count)
        try:
            yield from self._pool.map(work, tasks[done:])
        except BrokenProcessPool:
            raise HushtallyError(
                "A worker was stopped, perhaps for memory. Try --jobs 1."
            ) from None

    def _is_serial(self, tasks_left: int) -> bool:
        return min(self._count, tasks_left) == 1 or time.monotonic() < self._serial_until


def _start_pool(count: int) -> ProcessPoolExecutor:
    # Workers inherit this. Each has a core of its own, so more threads would only contend.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    return ProcessPoolExecutor(count, get_context("spawn"), _ignore_interrupts)


def _ignore_interrupts() -> None:
    """Only the parent handles Ctrl-C, or each worker would print a traceback."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
