"""What the epsilons come to: for an observer, and after shuffling."""

import math

from hushtally.shared.central_guarantee import CentralGuarantee, period_guarantee
from hushtally.shared.metric import Metric
from hushtally.shared.sealing import DEFAULT_CENTRAL_DELTA
from hushtally.shared.shuffling import Shuffle, central_epsilon

_LEAST_GAIN = 0.99


def belief_after(belief: float, epsilon: float) -> float:
    """The most that an observer can come to believe in one value over another."""
    return belief / (belief + (1 - belief) * math.exp(-epsilon))


def shuffled(metric: Metric, reports: int) -> CentralGuarantee | None:
    """For one period, in the metric's own crowd or else one of all the reports.

    None if the bound does not apply, or if a crowd would gain nothing.
    """
    if metric.crowd or metric.delta:
        return period_guarantee(metric)
    # A delta near 1 / reports would allow one person's value to be published.
    delta = min(DEFAULT_CENTRAL_DELTA, 10.0 ** -math.ceil(math.log10(reports) + 1))
    epsilon = central_epsilon({Shuffle(metric.epsilon, reports): 1}, delta)
    return CentralGuarantee(epsilon, delta) if epsilon < _LEAST_GAIN * metric.epsilon else None
