"""Estimates of shares, with their intervals."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from hushtally.aggregator.arrays import Flags, Floats
from hushtally.aggregator.inference.covariance import Covariance
from hushtally.aggregator.result_warnings import ResultWarning

TAIL = 0.025
"""The chance that the truth lies beyond one end of an interval."""
ERRORS_TO_TAIL = NormalDist().inv_cdf(1 - TAIL)


@dataclass(frozen=True)
class Shares:
    """One entry for each candidate, in input order. docs/decoding.md explains each field."""

    share: Floats
    unbiased_share: Floats
    noise: Covariance
    variance_slope: float
    low: Floats
    high: Floats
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
    reach = ERRORS_TO_TAIL * np.sqrt(variance)
    below, above = np.hypot(share - low, reach), np.hypot(high - share, reach)
    return np.maximum(share - below, 0), np.minimum(share + above, 1)
