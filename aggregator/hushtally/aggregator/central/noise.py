"""Integer noise, calibrated by its own distribution to what one person can change."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from hushtally.aggregator.central.accounting.gaussian_curve import (
    continuous_delta,
    discrete_delta,
    discrete_masses,
)
from hushtally.aggregator.central.accounting.privacy_loss import ROUNDING_VARIANCE
from hushtally.aggregator.central.privacy import Privacy, round_up
from hushtally.aggregator.central.search import least_safe
from hushtally.shared.discrete_noise import discrete_gaussian, discrete_laplace

MISS_PROBABILITY = 0.05
"""How often an interval may miss."""

# Up to this variance, a discrete Gaussian's outcomes are few enough to list.
_MAX_LISTED_VARIANCE = 20_000
# Calibration aims this far inside epsilon and delta, to cover floating-point error.
_MARGIN = 1 - 1e-6
_SEARCH_LIMITS = (1e-6, 1e12)


class Sensitivity(NamedTuple):
    """One person changes at most `groups` groups, each by at most `shift` in all."""

    groups: int
    shift: int
    spread: bool = False
    """Whether a group's shift may be shared among several noisy numbers."""

    @property
    def l2_squared(self) -> int:
        return self.groups * self.shift**2


@dataclass(frozen=True)
class LaplaceNoise:
    scale: Fraction
    name = "discrete Laplace"

    def draw(self) -> int:
        return discrete_laplace(self.scale)

    @cached_property
    def std(self) -> float:
        return math.sqrt(2 * math.exp(-1 / self.scale)) / -math.expm1(-1 / self.scale)

    @cached_property
    def half_width(self) -> int:
        """The least size that the noise exceeds with at most MISS_PROBABILITY."""
        decay = math.exp(-1 / self.scale)
        return math.ceil(self.scale * math.log(2 / (MISS_PROBABILITY * (1 + decay)))) - 1


@dataclass(frozen=True)
class GaussianNoise:
    variance: Fraction
    name = "discrete Gaussian"

    def draw(self) -> int:
        return discrete_gaussian(self.variance)

    @cached_property
    def std(self) -> float:
        if self.variance > _MAX_LISTED_VARIANCE:
            return math.sqrt(self.variance)
        values, probabilities = discrete_masses(float(self.variance))
        return math.sqrt(probabilities @ values**2)

    @cached_property
    def half_width(self) -> int:
        """The least size that the noise exceeds with at most MISS_PROBABILITY."""
        if self.variance > _MAX_LISTED_VARIANCE:
            return math.ceil(-float(ndtri(MISS_PROBABILITY / 2)) * self.std)
        values, probabilities = discrete_masses(float(self.variance))
        return int(values[np.searchsorted(probabilities.cumsum(), 1 - MISS_PROBABILITY / 2)])


Noise = LaplaceNoise | GaussianNoise


@lru_cache
def calibrate(allowance: Privacy, sensitivity: Sensitivity) -> tuple[Noise, Privacy]:
    """The least noise within the allowance, and its cost in every unit that applies."""
    if allowance.epsilon is None:
        assert allowance.rho is not None
        return GaussianNoise(sensitivity.l2_squared / (2 * allowance.rho)), allowance
    noise: Noise
    if allowance.delta:
        variance = _gaussian_variance(float(allowance.epsilon), float(allowance.delta), sensitivity)
        noise, rho = GaussianNoise(variance), sensitivity.l2_squared / (2 * variance)
    else:
        each = allowance.epsilon / sensitivity.groups
        noise, rho = LaplaceNoise(sensitivity.shift / each), sensitivity.groups * each**2 / 2
    return noise, replace(allowance, rho=round_up(rho))


def _gaussian_variance(epsilon: float, delta: float, sensitivity: Sensitivity) -> Fraction:
    epsilon, delta = epsilon * _MARGIN, delta * _MARGIN
    groups, shift, spread = sensitivity
    multiplier = least_safe(
        lambda tried: continuous_delta(epsilon, tried) - delta, 1, _SEARCH_LIMITS
    )
    variance = multiplier**2 * sensitivity.l2_squared
    if (spread and shift > 1) or variance * groups > _MAX_LISTED_VARIANCE:
        return round_up(Fraction(variance) + ROUNDING_VARIANCE)
    # Not rounded afterwards: with narrow noise, a little more of it can raise delta.
    return Fraction(
        least_safe(
            lambda tried: discrete_delta(epsilon, tried, shift, groups) - delta,
            variance,
            _SEARCH_LIMITS,
        )
    )
