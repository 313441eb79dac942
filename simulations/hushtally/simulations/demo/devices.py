"""Some periods of reports from the made-up devices."""

from collections import Counter
from datetime import date, timedelta

import numpy as np

from hushtally.aggregator.io.locations import Location
from hushtally.shared.domain import Value
from hushtally.shared.metric import Metric
from hushtally.shared.periods import period_start
from hushtally.simulations.bulk import encode_to_store
from hushtally.simulations.demo.habits import HABITS, Circumstances
from hushtally.simulations.mechanisms import simulator_for
from hushtally.simulations.sampling import draw_sample

# The part of all devices that is active in each earlier period, newest first, as the app grows.
_GROWTH = (0.9, 0.8, 0.7, 0.6, 0.55, 0.5)
_MOBILE_SHARE = 0.6


def newest_period(metric: Metric, today: date) -> date:
    """The latest that is over."""
    return period_start(metric.period, period_start(metric.period, today) - timedelta(days=1))


def send_reports(
    metric: Metric, devices: int, today: date, store: Location, rng: np.random.Generator
) -> dict[str, float]:
    """Returns the truth about all devices in the newest period, which follows the release."""
    period = newest = newest_period(metric, today)
    for part in _GROWTH if metric.period != "month" else ():
        period = newest_period(metric, period)
        _send_period(metric, round(devices * part), period, store, rng, released=False)
    held = _send_period(metric, devices, newest, store, rng, released=True)
    return simulator_for(metric, list(held)).truth(np.array(list(held.values())))


def _send_period(
    metric: Metric,
    devices: int,
    period: date,
    store: Location,
    rng: np.random.Generator,
    *,
    released: bool,
) -> Counter[Value]:
    held: Counter[Value] = Counter()
    on_mobile = round(devices * _MOBILE_SHARE)
    for platform, size in (("mobile", on_mobile), ("desktop", devices - on_mobile)):
        recorded, weights = HABITS[metric.name](Circumstances(platform == "mobile", released))
        values = [metric.mechanism.domain.normalize(each) for each in recorded]
        counts = rng.multinomial(size, weights / weights.sum())
        segments = {segment.name: platform for segment in metric.segments}
        if (sample := draw_sample(metric, counts, rng)).any():
            encode_to_store(metric, values, sample, store, str(period), rng, segments=segments)
        for value, count in zip(values, counts.tolist(), strict=True):
            held[value] += count
    return held
