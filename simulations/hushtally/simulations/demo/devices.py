"""Some periods of reports from the made-up devices."""

from collections import Counter
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.arrays import Integers
from hushtally.aggregator.io.locations import Location
from hushtally.shared.domain import Value
from hushtally.shared.metric import Metric
from hushtally.shared.periods import period_end, period_start
from hushtally.simulations.bulk import encode_to_store
from hushtally.simulations.demo.true_values import TRUE_VALUES, Conditions
from hushtally.simulations.mechanisms import simulator_for
from hushtally.simulations.sampling import draw_sample

_PERIODS = {"day": 12, "week": 8, "month": 1}
_GROWTH_A_DAY = 0.005
_MOBILE_SHARE = 0.6
# The share of devices that still has a metric's earlier version, by periods before the newest.
_NOT_UPDATED = (0, 0, 0.15, 0.55)
# The share of reports that arrives so many days after its period has ended.
_DELAYS = {0: 0.7, 3: 0.22, 8: 0.08}


def newest_period(metric: Metric, today: date) -> date:
    """The latest that is over."""
    return period_start(metric.period, period_start(metric.period, today) - timedelta(days=1))


class DemoDevices(NamedTuple):
    """The devices, and where their reports go."""

    devices: int
    """How many are active in the newest period."""
    today: date
    store: Location
    rng: np.random.Generator

    def send_reports(self, metric: Metric, earlier: Metric) -> dict[str, float]:
        """Gives the truth about the newest period. Devices update from `earlier` to `metric`."""
        periods = [newest_period(metric, self.today)]
        while len(periods) < _PERIODS[metric.period]:
            periods.append(newest_period(metric, periods[-1]))
        held: Counter[Value] = Counter()
        for ago, period in reversed(list(enumerate(periods))):
            active = self.devices / (1 + _GROWTH_A_DAY) ** (periods[0] - period).days
            behind = _NOT_UPDATED[ago] if ago < len(_NOT_UPDATED) else 1
            behind *= earlier.fingerprint != metric.fingerprint
            if behind:
                self._send_period(earlier, round(active * behind), period, ago)
            held = self._send_period(metric, round(active * (1 - behind)), period, ago)
        return simulator_for(metric, list(held)).truth(np.array(list(held.values())))

    def _send_period(self, metric: Metric, devices: int, period: date, ago: int) -> Counter[Value]:
        held: Counter[Value] = Counter()
        on_mobile = round(devices * _MOBILE_SHARE)
        for platform, size in (("mobile", on_mobile), ("desktop", devices - on_mobile)):
            recorded, weights = TRUE_VALUES[metric.name](Conditions(platform == "mobile", ago))
            values = [metric.mechanism.domain.normalize(each) for each in recorded]
            counts = self.rng.multinomial(size, weights / weights.sum())
            segments = {segment.name: platform for segment in metric.segments}
            sample = draw_sample(metric, counts, self.rng)
            for day, arrived in self._arrivals(metric, period, sample).items():
                if day <= self.today and arrived.any():
                    encode_to_store(
                        metric,
                        values,
                        arrived,
                        self.store,
                        str(period),
                        self.rng,
                        segments=segments,
                        received=str(day),
                    )
            for value, count in zip(values, counts.tolist(), strict=True):
                held[value] += count
        return held

    def _arrivals(self, metric: Metric, period: date, sample: Integers) -> dict[date, Integers]:
        end = period_end(metric.period, period)
        if metric.send == "after_run" or metric.period == "month":
            return {end: sample}
        parts = self.rng.multinomial(sample, list(_DELAYS.values())).T
        return {end + timedelta(days): part for days, part in zip(_DELAYS, parts, strict=True)}
