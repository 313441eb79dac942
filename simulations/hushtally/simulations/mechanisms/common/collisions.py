"""The error of a regression on Bloom filters, by formula. Described in docs/explanation/methods.md.

The posterior variance of each candidate's share is noise to those that it collides with, and less
noise lowers that variance. The error is their fixed point: the state evolution of message passing.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hushtally.simulations.mechanisms.common.true_shares import ShareGroups, TrueShares

# The prior's relative standard deviation around a share that is alone in its group.
_LONE_SPREAD = 0.15
# Groups are widened by this much, so that neighbours merge as in a smooth prior.
_WIDENING = 1.5
_MOST_STEPS = 60
_TOLERANCE = 0.002
_NORMAL_POINTS, _NORMAL_WEIGHTS = np.polynomial.hermite_e.hermegauss(12)
_LOG_STEP = 0.5
_TIMES = np.exp(np.arange(-30, 4, _LOG_STEP))


class Filters(NamedTuple):
    bits: int
    hashes: int
    cohorts: int

    @property
    def fill(self) -> float:
        """The probability that a value sets a given bit."""
        return 1 - (1 - 1 / self.bits) ** self.hashes

    @property
    def contrast(self) -> float:
        """The probability that a value which sets one bit leaves a given other bit clear."""
        return (1 - self.fill - (1 - 2 / self.bits) ** self.hashes) / self.fill


# `plan` comes back to the same settings as it closes in on a goal.
@lru_cache(maxsize=256)
def regression_variance(
    filters: Filters, shares: TrueShares, devices: int, variance_if_absent: float, slope: float
) -> float:
    """The variance of the unbiased estimates, averaged over the candidates.

    A bit that a share s of all devices set measures s with the variance
    `variance_if_absent + slope * s`.
    """
    groups = _as_prior(shares.groups)
    fill, contrast = filters.fill, filters.contrast
    set_bits = filters.bits * fill
    # The random split of a value's devices among cohorts adds to the variance of its bits.
    growth = slope + contrast / devices if filters.cohorts > 1 else slope
    unlisted = max(1 - shares.total, 0.0)
    # Each unlisted value is taken to be rarer than every listed one.
    unlisted_error = unlisted * shares.least / 2
    floor = variance_if_absent + growth * fill * unlisted

    posterior_error, variance = shares.squares, np.inf
    for _ in range(_MOST_STEPS):
        collisions = contrast * fill * (posterior_error + unlisted_error) / filters.cohorts
        noise = _typical_variance(floor + collisions, growth, fill, groups)
        before, variance = variance, noise / (set_bits * contrast * (1 - 1 / filters.bits))
        if variance > before * (1 - _TOLERANCE):
            break
        posterior_error = min(posterior_error, _posterior_error(groups, variance))
    mean_share = shares.total / shares.count
    return variance + slope * mean_share / set_bits + _ambiguity_variance(filters, shares)


def _as_prior(groups: ShareGroups) -> ShareGroups:
    lone = (_LONE_SPREAD * groups.means / groups.sizes) ** 2
    return groups._replace(variances=np.maximum(_WIDENING**2 * groups.variances, lone))


def _ambiguity_variance(filters: Filters, shares: TrueShares) -> float:
    """Candidates with the same bits in every cohort can only be given an even part of their sum."""
    identical = (shares.count - 1) * math.comb(filters.bits, filters.hashes) ** -filters.cohorts
    return shares.variance * (1 + math.expm1(-identical) / identical) if identical else 0.0


def _typical_variance(floor: float, growth: float, fill: float, groups: ShareGroups) -> float:
    """The harmonic mean of the bits' variances: the decoder weights each by its precision."""
    if growth <= 0:
        return floor + growth * fill * float(groups.means @ groups.sizes)
    # The mean of 1/x is the integral of the mean of exp(-tx), which factors over the values.
    exponents = np.outer(_TIMES, growth * groups.means / floor)
    integrand = np.exp(np.log1p(fill * np.expm1(-exponents)) @ groups.sizes - _TIMES)
    return floor / (float(integrand @ _TIMES) * _LOG_STEP)


def _posterior_error(groups: ShareGroups, variance: float) -> float:
    """The summed squared error of the posterior means, from estimates with this variance."""
    spreads = variance + groups.variances
    seen = groups.means[:, None] + np.sqrt(spreads)[:, None] * _NORMAL_POINTS
    offsets = seen[:, :, None] - groups.means
    posterior = groups.sizes / np.sqrt(spreads) * np.exp(-(offsets**2) / (2 * spreads))
    posterior /= posterior.sum(axis=2, keepdims=True)
    means = seen[:, :, None] - offsets * variance / spreads
    best = (posterior * means).sum(axis=2, keepdims=True)
    left = (posterior * ((means - best) ** 2 + variance * (1 - variance / spreads))).sum(axis=2)
    return float(groups.sizes @ left @ _NORMAL_WEIGHTS / _NORMAL_WEIGHTS.sum())
