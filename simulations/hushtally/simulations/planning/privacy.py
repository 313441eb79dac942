"""What the epsilons come to: for an observer, over a year, and after shuffling."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from hushtally.shared.arithmetic import exact
from hushtally.shared.costs import value_limit
from hushtally.shared.metric import Metric

_MOST_PERIODS_A_YEAR = {"day": 366, "week": 53, "month": 12}
_LARGEST_SHUFFLE_DELTA = 1e-6


class YearlyCost(NamedTuple):
    metric: str
    epsilon: float
    delta: float
    times: int
    """How many permanent responses, or else reports, it pays for."""
    epsilon_each: float
    memoize: bool


class Shuffled(NamedTuple):
    epsilon: float
    delta: float


def belief_after(belief: float, epsilon: float) -> float:
    """The most that an observer can come to believe in one value over another."""
    return belief / (belief + (1 - belief) * math.exp(-epsilon))


def yearly_costs(metrics: Iterable[Metric]) -> list[YearlyCost]:
    """The most that a device is charged in its first year, for each metric that it reports."""
    return [_yearly_cost(metric) for metric in metrics if not metric.retired]


def _yearly_cost(metric: Metric) -> YearlyCost:
    times, each = _MOST_PERIODS_A_YEAR[metric.period], metric.epsilon
    if metric.memoize:
        times, each = value_limit(metric), metric.lifetime_epsilon
    epsilon, delta = (float(times * exact(cost)) for cost in (each, metric.delta))
    return YearlyCost(metric.name, epsilon, delta, times, each, metric.memoize)


def shuffled(metric: Metric, devices: int) -> Shuffled | None:
    """The central guarantee of one period's reports in random order, where one is known.

    This is Theorem 3.1 of Feldman, McMillan and Talwar, "Hiding Among the Clones" (2021). Its
    condition has ln(2 / delta). The authors' code has ln(4 / delta), which is stricter and is used.
    """
    # A delta near 1 / devices would allow one person's value to be published.
    delta = min(_LARGEST_SHUFFLE_DELTA, 10.0 ** -math.ceil(math.log10(devices) + 1))
    odds, tail = math.exp(metric.epsilon), math.log(4 / delta)
    if metric.delta or odds > devices / (16 * tail):
        return None
    spread = 8 * math.sqrt(odds * tail / devices) + 8 * odds / devices
    epsilon = math.log1p((odds - 1) / (odds + 1) * spread)
    return Shuffled(epsilon, delta) if epsilon < metric.epsilon else None
