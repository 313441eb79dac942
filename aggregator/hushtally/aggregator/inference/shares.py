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
    reach = CRITICAL_Z * np.sqrt(variance)
    return _extended(share, low, high, reach, reach)


def widened_by_sampling(
    share: Floats, low: Floats, high: Floats, sample_size: float
) -> tuple[Floats, Floats]:
    """By Wilson's interval, since a sample may well miss every holder of a rare value."""
    lean = CRITICAL_Z**2 / sample_size
    shift = lean * (0.5 - share) / (1 + lean)
    reach = np.sqrt(lean * np.maximum(share * (1 - share), 0) + lean**2 / 4) / (1 + lean)
    return _extended(share, low, high, reach - shift, reach + shift)


def _extended(
    share: Floats, low: Floats, high: Floats, below: Floats, above: Floats
) -> tuple[Floats, Floats]:
    below, above = np.hypot(share - low, below), np.hypot(high - share, above)
    return np.maximum(share - below, 0), np.minimum(share + above, 1)
