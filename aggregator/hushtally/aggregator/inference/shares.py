"""Estimates of shares, with their intervals."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from hushtally.aggregator.arrays import Flags, Floats
from hushtally.aggregator.inference.covariance import Covariance
from hushtally.aggregator.result_warnings import ResultWarning

TAIL = 0.025
"""The probability that the truth lies beyond one end of an interval."""
CRITICAL_Z = NormalDist().inv_cdf(1 - TAIL)
"""1.96: the standard errors on each side of a 95% confidence interval."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Shares:
    """One entry for each candidate, in input order.

    docs/reference/columns.md explains each field.
    """

    share: Floats
    unbiased: Floats
    noise: Covariance
    variance_slope: float
    """How much a noise variance grows with its true share."""
    low: Floats
    high: Floats
    """This interval allows for `noise` alone, as does `std_error`."""
    detected: Flags
    ambiguous: Flags
    detection_floor: float
    unexplained: float
    unexplained_error: float
    warnings: tuple[ResultWarning, ...]

    @property
    def std_error(self) -> Floats:
        return np.sqrt(self.noise.variances)


def widened(share: Floats, low: Floats, high: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """An interval for shares that have a further, independent error with this variance."""
    margin = CRITICAL_Z * np.sqrt(variance)
    return _extended(share, low, high, margin, margin)


def widened_by_sampling(
    share: Floats, low: Floats, high: Floats, sample_size: float
) -> tuple[Floats, Floats]:
    """Adds sampling error by Wilson's interval, since a sample may miss a rare value's holders."""
    prior = CRITICAL_Z**2 / sample_size  # The weight that Wilson's interval gives to one half.
    shift = prior * (0.5 - share) / (1 + prior)
    margin = np.sqrt(prior * np.maximum(share * (1 - share), 0) + prior**2 / 4) / (1 + prior)
    return _extended(share, low, high, margin - shift, margin + shift)


def _extended(
    share: Floats, low: Floats, high: Floats, below: Floats, above: Floats
) -> tuple[Floats, Floats]:
    below, above = np.hypot(share - low, below), np.hypot(high - share, above)
    return np.maximum(share - below, 0), np.minimum(share + above, 1)
