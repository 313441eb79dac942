"""A week of reports from the made-up devices."""

from collections import Counter
from datetime import date, timedelta

import numpy as np

from hushtally.aggregator.io.locations import Location
from hushtally.shared.domain import Value
from hushtally.shared.metric import Metric
from hushtally.shared.periods import period_start
from hushtally.simulations.bulk import encode_to_store
from hushtally.simulations.demo.habits import HABITS, Circumstances

# The part of all devices that reports on each day, as telemetry is rolled out.
_ROLL_OUT = (0.1, 0.15, 0.2, 0.3, 0.45, 0.7, 1.0)
_MOBILE_SHARE = 0.6


def newest_period(metric: Metric, today: date) -> date:
    """Devices report a period once it is over."""
    return period_start(metric.period, period_start(metric.period, today) - timedelta(days=1))


def send_reports(
    metric: Metric, devices: int, today: date, store: Location, rng: np.random.Generator
) -> Counter[Value]:
    """Returns how many devices hold each value in the newest period, which follows the release."""
    newest = newest_period(metric, today)
    earlier = _ROLL_OUT[:-1] if metric.period == "day" else ()
    for days_before, part in enumerate(reversed(earlier), start=1):
        day = newest - timedelta(days=days_before)
        _send_period(metric, round(devices * part), day, store, rng, released=False)
    return _send_period(metric, devices, newest, store, rng, released=True)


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
        encode_to_store(
            metric, values, counts, store, period.isoformat(), rng, segments=segments, progress=True
        )
        for value, count in zip(values, counts.tolist(), strict=True):
            held[value] += count
    return held
