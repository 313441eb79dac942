"""Use the fact that shares add up to 1, or to less if some values are not listed."""

from dataclasses import replace

import numpy as np
from scipy.special import erfcx

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.moments import LEAST_VARIANCE, Moments
from hushtally.aggregator.inference.shares import Shares


def reconcile(estimates: Moments, *, complete: bool) -> Floats:
    """Move estimates toward their likely total, each in proportion to its variance."""
    total = float(estimates.value.sum())
    variance = float(estimates.variance.sum()) + LEAST_VARIANCE
    target = 1.0 if complete else 1 - _expected_remainder(1 - total, np.sqrt(variance))
    return estimates.value + (target - total) * estimates.variance / variance


def with_unexplained(shares: Shares, error: float) -> Shares:
    """Add the share that no value explains. It cannot exceed what the detected values leave."""
    room = max(1 - float(shares.low[shares.detected].sum()), 0)
    unexplained = float(np.clip(1 - shares.unbiased.sum(), 0, room))
    furthest = max(unexplained, room - unexplained)
    return replace(shares, unexplained=unexplained, unexplained_error=min(error, furthest))


def _expected_remainder(measured: float, error: float) -> float:
    """The posterior mean of a remainder that is zero or else uniform, at even odds."""
    # The ratio of the normal density to its distribution function, safe in both tails.
    hazard = np.sqrt(2 / np.pi) / erfcx(-measured / error / np.sqrt(2))
    probability_of_any = error / (error + hazard)
    mean_if_any = min(measured + error * hazard, max(measured, 0.5))
    return float(np.clip(probability_of_any * mean_if_any, 0, 1))
