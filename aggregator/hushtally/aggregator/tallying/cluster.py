"""Tallying on a Dask cluster: runs of row groups are counted apart and merged as a tree."""

import logging
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from dask import config, delayed
from dask.utils import parse_timedelta
from distributed import Client, KilledWorker

from hushtally.aggregator.tallying.counting import Advance, ScanResult, Task, count_pieces
from hushtally.aggregator.tallying.scan import RowGroupRange
from hushtally.aggregator.tallying.threads import grouping_bytes
from hushtally.shared.errors import HushtallyError

_CONNECT_SECONDS = 10
_NO_WORKER_SECONDS = 300
_POLL_SECONDS = 1
# A cluster that scales from zero has no threads to count until it is given tasks.
_GUESSED_THREADS = 8
_MERGE_WIDTH = 4
# Enough tasks to even out the workers, and none so long that losing it with a worker hurts.
_TASKS_PER_THREAD = 4
_MAX_TASK_BYTES = 256 << 20
# Opening a file takes about as long as tallying this much.
_OPENING_BYTES = 256 << 10

log = logging.getLogger(__name__)


class ClusterError(HushtallyError):
    """The cluster cannot be reached, or could not finish."""


@dataclass(frozen=True)
class Cluster:
    client: Any

    def __call__(self, pieces: Sequence[RowGroupRange], task: Task, advance: Advance) -> ScanResult:
        if any(getattr(p.file.location.filesystem, "withholds_keys", False) for p in pieces):
            _explain_keys()
        try:
            return self._count(pieces, task, advance)
        except (KilledWorker, CancelledError, OSError) as error:
            raise ClusterError(f"The cluster could not finish: {error}") from None

    def _count(self, pieces: Sequence[RowGroupRange], task: Task, advance: Advance) -> ScanResult:
        batches = list(_batches(pieces, task, self._threads() or _GUESSED_THREADS))
        # Impure tasks get keys of their own, so Dask never takes two of them for one.
        leaves = [delayed(partial(count_pieces, batch, task), pure=False)() for batch in batches]
        # Waiting on the leaves themselves would keep every tally in the workers' memory.
        markers = [delayed(_done_marker, pure=False)(leaf) for leaf in leaves]
        root, *futures = self.client.compute([_merge_tree(leaves), *markers])
        sizes = {
            future: sum(piece.size for piece in batch)
            for future, batch in zip(futures, batches, strict=True)
        }
        del futures  # A marker that is still held would be run again if its worker died.
        limit = config.get("distributed.scheduler.no-workers-timeout", None)
        timeout = _NO_WORKER_SECONDS if limit is None else parse_timedelta(limit)
        worker_seen = time.monotonic()
        while True:
            advance(sum(sizes.pop(future) for future in list(sizes) if future.done()))
            try:
                count: ScanResult = root.result(timeout=_POLL_SECONDS)
                return count
            except TimeoutError:
                if root.status == "error":  # The task's own, which is no reason to wait on.
                    raise
            # Dask itself waits for workers without end.
            if self._threads():
                worker_seen = time.monotonic()
            elif time.monotonic() - worker_seen > timeout:
                raise ClusterError(f"The cluster has had no worker for {timeout} s.")

    def _threads(self) -> int:
        return sum(self.client.nthreads().values())


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    timeout = min(
        _CONNECT_SECONDS, parse_timedelta(config.get("distributed.comm.timeouts.connect"))
    )
    try:
        client = Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise ClusterError(f"No Dask scheduler answers at --cluster: {error}") from None
    with client:
        yield Cluster(client)


@cache
def _explain_keys() -> None:
    log.warning(
        "Workers use their own S3 keys. To send them those in the address, over Dask's own "
        "connection, add send_keys=true after its ?."
    )


def _batches(
    pieces: Sequence[RowGroupRange], task: Task, threads: int
) -> Iterator[list[RowGroupRange]]:
    costs = [piece.size + _OPENING_BYTES for piece in pieces]
    even = sum(costs) // (_TASKS_PER_THREAD * threads)
    # A task should read more than the tally that it sends on.
    target = max(min(even, _MAX_TASK_BYTES), grouping_bytes(task.grouping))
    batch: list[RowGroupRange] = []
    load = 0
    for piece, cost in zip(pieces, costs, strict=True):
        batch.append(piece)
        load += cost
        if load >= target:
            yield batch
            batch, load = [], 0
    if batch:
        yield batch


def _merge_tree(level: list[Any]) -> Any:
    while len(level) > 1:
        starts = range(0, len(level), _MERGE_WIDTH)
        level = [delayed(_merge, pure=False)(*level[at : at + _MERGE_WIDTH]) for at in starts]
    return level[0]


def _merge(*counts: ScanResult) -> ScanResult:
    """Leaves its inputs as they are, because Dask may run a task again with the same objects."""
    total = ScanResult()
    for count in counts:
        total.tallies.add_all(count.tallies)
        total.absorb(ScanResult(files=count.files, faults=count.faults))
    return total


def _done_marker(_: ScanResult) -> None:
    """Ends when its leaf has, and holds none of its memory."""
