"""A value and a variance for each share, of an estimate or of a posterior, and bins of them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.parallel import by_parts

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
        bin_of = _ranks(by_parts(_bin_key, *estimates))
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


def _bin_key(value: Floats, variance: Floats) -> Floats:
    level = np.rint(np.log(variance) / _LOG_VARIANCE_STEP)
    step = np.rint(value * np.exp(-level * _LOG_VARIANCE_STEP / 2) * _BINS_PER_ERROR)
    keys: Floats = step * _VARIANCE_LEVELS + level
    return keys


def _ranks(keys: Floats) -> NDArray[np.intp]:
    """np.unique's inverse, which is quicker this way when few keys differ."""
    return by_parts(np.unique(by_parts(np.unique, keys)).searchsorted, keys)
