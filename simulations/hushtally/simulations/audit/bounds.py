"""From how often an event happens under two values, to a lower bound on epsilon."""

from typing import Any

import numpy as np
from scipy.special import betaincinv

from hushtally.aggregator.arrays import Floats


def epsilon_at_least(
    hits: Any, devices: int, false_hits: Any, other_devices: int, delta: float, risk: float
) -> Floats:
    """A bound that is above the true epsilon with probability at most `risk`.

    Privacy demands P(event | one value) <= exp(epsilon) P(event | the other) + delta. The two
    probabilities get exact one-sided limits (Clopper and Pearson), each with half of the risk.
    """
    least = _rate_at_least(hits, devices, risk / 2) - delta
    most = 1 - _rate_at_least(other_devices - false_hits, other_devices, risk / 2)
    bound: Floats = np.log(np.maximum(least / most, np.finfo(float).tiny))
    return bound


def _rate_at_least(hits: Any, trials: int, risk: float) -> Any:
    # Counts repeat a lot, and each limit is slow to work out.
    distinct, places = np.unique(hits, return_inverse=True)
    limits = betaincinv(np.maximum(distinct, 1), trials - distinct + 1, risk)
    return np.where(distinct > 0, limits, 0.0)[places].reshape(np.shape(hits))
