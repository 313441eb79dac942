"""A value and a variance for each share, of an estimate or of a posterior, and bins of them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushtally.aggregator.arrays import Floats

# Keeps the arithmetic finite for a mechanism with next to no noise.
LEAST_VARIANCE = 1e-20

_BINS_PER_ERROR = 6
_LOG_VARIANCE_STEP = 0.05
_VARIANCE_LEVELS = 4096


class Moments(NamedTuple):
    value: Floats
    variance: Floats


@dataclass(frozen=True)
class Bins:
    """Nearly equal estimates taken together, so that a million cost as much as a thousand."""

    value: Floats
    variance: Floats
    count: Floats
    bin_of: NDArray[np.intp]

    @classmethod
    def of(cls, estimates: Moments) -> "Bins":
        level = np.rint(np.log(estimates.variance) / _LOG_VARIANCE_STEP)
        step = np.rint(estimates.value * np.exp(-level * _LOG_VARIANCE_STEP / 2) * _BINS_PER_ERROR)
        _, bin_of = np.unique(step * _VARIANCE_LEVELS + level, return_inverse=True)
        count = np.bincount(bin_of).astype(np.float64)
        return cls(
            value=np.bincount(bin_of, estimates.value) / count,
            variance=np.bincount(bin_of, estimates.variance) / count,
            count=count,
            bin_of=bin_of,
        )

    def log_density(self, centres: Floats, spreads: Floats | float) -> Floats:
        """[bin, component]: the log density if shares are Gaussian with this centre and spread."""
        variance = self.variance[:, None] + spreads
        distance = self.value[:, None] - centres
        log_density: Floats = -0.5 * (distance**2 / variance + np.log(variance))
        return log_density
