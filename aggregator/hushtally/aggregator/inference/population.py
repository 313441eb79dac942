"""How many devices are behind a sample of known probability."""

import math
from typing import NamedTuple

from hushtally.aggregator.inference.shares import CRITICAL_Z


class PopulationSize(NamedTuple):
    """An unbiased estimate, with its standard error and its 95% confidence interval."""

    estimate: int
    std_error: float
    low: int
    high: int


def population_size(drawn: int, rate: float, design_effect: float = 1) -> PopulationSize:
    """The interval is the binomial's score interval, with a continuity correction."""
    if rate == 1:
        return PopulationSize(drawn, 0.0, drawn, drawn)
    dispersion = (1 - rate) * design_effect
    correction = CRITICAL_Z**2 * dispersion / 2

    def limit(side: int) -> float:
        count = max(drawn + side / 2, 0)
        return (count + correction + side * math.sqrt(correction * (correction + 2 * count))) / rate

    low, high = max(drawn, math.floor(limit(-1))), math.ceil(limit(1))
    return PopulationSize(round(drawn / rate), math.sqrt(drawn * dispersion) / rate, low, high)
