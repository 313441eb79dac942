"""Whether this device is in a metric's sample. Derived in docs/explanation/proofs.md.

Nothing here sees a value, or the days on which the app ran before.
"""

from datetime import date

from hushtally.client.randomness import keyed_stream, length_prefixed, uniform_below
from hushtally.shared.arithmetic import CERTAIN
from hushtally.shared.costs import frame_entry, frame_for
from hushtally.shared.metric import Metric
from hushtally.shared.sampling import Uniform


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
    return any(layout.drawn_point(stratum, draws) in unit for stratum in strata)
