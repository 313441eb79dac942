"""How many of a pool's reports to release. Explained in docs/how-to/seal.md.

Late reports can only leave in a full crowd, so one crowd is held in reserve while more may come.
"""

from typing import NamedTuple

USUAL_BATCH_REPORTS = 10_000
_GAP_FACTOR = 4
_SPAN_FRACTION = 0.5


class PoolTraffic(NamedTuple):
    """A pool's traffic so far. Lengths of time are counted in release intervals."""

    span: int = 0
    """From the first interval with a report to the last."""
    longest_gap: int = 0
    idle: int = 0
    """Since the last report."""

    def after_interval(self, arrived: bool) -> "PoolTraffic":
        if not arrived:
            return self._replace(idle=self.idle + 1)
        gap = self.idle if self.span else 0
        return PoolTraffic(self.span + gap + 1, max(self.longest_gap, gap))

    @property
    def have_stopped(self) -> bool:
        return self.idle >= max(1, _GAP_FACTOR * self.longest_gap, _SPAN_FRACTION * self.span)


def batch_sizes(held: int, crowd: int, *, keep_reserve: bool) -> list[int]:
    """Each is at least the crowd."""
    leaving = held - crowd if keep_reserve else held
    if leaving < crowd:
        return []
    count = max(1, leaving // max(crowd, USUAL_BATCH_REPORTS))
    size, larger = divmod(leaving, count)
    return [size + (index < larger) for index in range(count)]
