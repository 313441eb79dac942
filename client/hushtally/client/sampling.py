"""Whether this device is in a metric's sample. Derived in docs/explanation/proofs.md.

Nothing here sees a value, or the days on which the app ran before.
"""

from collections.abc import Callable
from datetime import date

from hushtally.client.randomness import keyed_stream, length_prefixed, uniform_below
from hushtally.shared.arithmetic import CERTAIN
from hushtally.shared.costs import frame_entry, frame_for
from hushtally.shared.metric import Metric
from hushtally.shared.sampling import FrameLayout

Uniform = Callable[[int], int]
"""Gives a whole number below its argument."""


def is_sampled(metric: Metric, day: date, secret: bytes) -> bool:
    """Whether the device answers for the period that holds the day."""
    if metric.sample_rate == 1:
        return True
    window, layout, unit = frame_for(metric).locate(frame_entry(metric), day)

    def draws(stratum: int) -> Uniform:
        # No fingerprint is in the key, so that an edit of the file moves the draws little.
        parts = b"hushtally sample", secret, window.encode(), str(stratum).encode()
        stream = keyed_stream(length_prefixed(*parts))
        return lambda bound: uniform_below(bound, stream)

    strata = {unit[0] // CERTAIN, unit[-1] // CERTAIN}
    return any(_drawn_point(layout, stratum, draws) in unit for stratum in strata)


def _drawn_point(layout: FrameLayout, stratum: int, draws: Callable[[int], Uniform]) -> int:
    """A point in each unit as often as its length there, and in no unit that was drawn before."""
    # Earlier strata matter only while each would take the unit that it shares with the one before.
    undecided: list[tuple[range, int, int]] = []
    while True:
        edge, uniform = stratum * CERTAIN, draws(stratum)
        shared = layout.unit_at(edge)
        before = edge - shared.start
        after = shared.stop - edge if before else 0
        point = edge + after + uniform(CERTAIN - after)
        if uniform(CERTAIN - before) >= after:
            break
        undecided.append((shared, edge, point))
        stratum -= 1
    for shared, edge, otherwise in reversed(undecided):
        point = otherwise if point in shared else edge
    return point
