"""Tallying on all the cores of one machine."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from hushtally.aggregator.inference.parallel import usable_cores
from hushtally.aggregator.tallying.counting import Advance, ScanResult, Task, count_pieces
from hushtally.aggregator.tallying.groups import Grouping, tally_bytes
from hushtally.aggregator.tallying.scan import RowGroupRange

# Each thread keeps tallies of its own, so a huge sketch gets fewer threads.
_MAX_TALLY_BYTES = 768 << 20


@dataclass(frozen=True)
class Threads:
    jobs: int | None = None

    def __call__(self, pieces: Sequence[RowGroupRange], task: Task, advance: Advance) -> ScanResult:
        waiting = deque(pieces)

        def drain() -> ScanResult:
            try:
                return count_pieces(_claim_pieces(waiting, advance), task)
            finally:
                waiting.clear()  # After an error, this stops the other threads.

        affordable = max(1, _MAX_TALLY_BYTES // grouping_bytes(task.grouping))
        threads = min(self.jobs or usable_cores(), affordable, len(pieces))
        if threads == 1:
            return drain()
        total = ScanResult()
        with ThreadPoolExecutor(threads) as pool:
            try:
                for future in [pool.submit(drain) for _ in range(threads)]:
                    total.absorb(future.result())
            finally:
                waiting.clear()
        return total


def _claim_pieces(waiting: deque[RowGroupRange], advance: Advance) -> Iterator[RowGroupRange]:
    while True:
        try:
            piece = waiting.popleft()
        except IndexError:
            return
        yield piece
        advance(piece.size)


def grouping_bytes(grouping: Grouping) -> int:
    """The memory that one tally of each version takes."""
    return sum(map(tally_bytes, grouping.versions.values()))
