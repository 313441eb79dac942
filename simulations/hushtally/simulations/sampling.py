"""`sample_rate` for many devices: which of them answer, and what that adds to the error."""

import math
from typing import Any, NamedTuple

from numpy.random import Generator

from hushtally.aggregator.arrays import Integers
from hushtally.shared.metric import Metric
from hushtally.simulations.mechanisms import Simulator
from hushtally.simulations.mechanisms.common.true_shares import TrueShares


class PredictedError(NamedTuple):
    """Root mean square errors of the unbiased estimates, about all the active devices."""

    noise: float
    sampling: float

    @property
    def total(self) -> float:
        return math.hypot(self.noise, self.sampling)


def draw_sample(metric: Metric, counts: Integers, rng: Generator) -> Integers:
    """How many of each count of devices answer. Devices draw independently of each other."""
    return counts if metric.sample_rate == 1 else rng.binomial(counts, metric.sample_rate)


def expected_reports(metric: Metric, devices: int) -> int:
    """In one period. At least 1, which the formulas for error need."""
    return max(1, round(devices * metric.sample_rate))


def sampling_factor(metric: Metric, devices: int, periods: int = 1) -> float:
    """The sampling variance of an estimate, over the variance of one device's value."""
    # With permanent noise the same devices answer each time, so more periods do not help.
    draws = expected_reports(metric, devices) * (1 if metric.memoize else periods)
    return (1 - metric.sample_rate) / draws


def predicted_error(
    simulator: Simulator[Any], shares: TrueShares, devices: int, periods: int = 1
) -> PredictedError:
    """For so many active devices, which keep their values through the periods."""
    metric = simulator.metric
    noise = simulator.std_error(shares, expected_reports(metric, devices), periods)
    if metric.sample_rate == 1:
        return PredictedError(noise, 0.0)
    variance = simulator.device_variance(shares) * sampling_factor(metric, devices, periods)
    return PredictedError(noise, math.sqrt(variance))
