"""Ratios of unbiased estimates, such as a mean over the devices that have a value."""

import math
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.shares import CRITICAL_Z


class Ratios(NamedTuple):
    """Some numerators over one positive denominator."""

    numerators: Floats
    denominator: float
    numerator_variance: Floats | float
    denominator_variance: float
    covariance: Floats | float = 0.0
    bound: float = 1.0
    """No true ratio is further from zero."""

    @property
    def is_measurable(self) -> bool:
        """Whether the denominator can be told from zero."""
        return self.denominator > CRITICAL_Z * math.sqrt(self.denominator_variance)

    @property
    def values(self) -> Floats:
        if self.denominator <= 0:
            return np.zeros_like(self.numerators)
        return np.clip(self.numerators / self.denominator, -self.bound, self.bound)

    @property
    def std_errors(self) -> Floats:
        scale = self.denominator if self.denominator > 0 else math.sqrt(self.denominator_variance)
        return np.sqrt(self.variance_at(self.values)) / scale

    def variance_at(self, ratios: Floats | float) -> Floats:
        """The variance of each numerator less this multiple of the denominator."""
        variance = self.numerator_variance - 2 * ratios * self.covariance
        floored: Floats = np.maximum(variance + ratios**2 * self.denominator_variance, 0)
        return floored

    def intervals(self) -> tuple[Floats, Floats]:
        """Every ratio that the reports do not rule out (Fieller's interval)."""
        bound, values = self.bound, self.values
        if not self.is_measurable:
            return np.full_like(values, -bound), np.full_like(values, bound)
        z_squared = CRITICAL_Z**2
        leading = self.denominator**2 - z_squared * self.denominator_variance
        middle = (self.numerators * self.denominator - z_squared * self.covariance) / leading
        # Written around the middle, so that narrow intervals lose no digits.
        misfit = (self.numerators - middle * self.denominator) ** 2
        margin = np.sqrt(np.maximum(z_squared * self.variance_at(middle) - misfit, 0) / leading)
        # Noise can take an estimate past a bound. That does not show that the ratio is at it.
        low = np.minimum(middle - margin, bound - self.std_errors)
        high = np.maximum(middle + margin, self.std_errors - bound)
        return np.clip(low, -bound, values), np.clip(high, values, bound)
