"""A prior on shares as a mixture of Gaussians, and the posterior of each share under it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.moments import LEAST_VARIANCE, Bins, Moments

_BISECTIONS = 12
_BRACKET_ERRORS = 8


@dataclass(frozen=True)
class Mixture:
    """The mean, variance and weight of each component."""

    centres: Floats
    spreads: Floats
    weights: Floats


def normalise(log_weights: Floats) -> tuple[Floats, Floats]:
    """Weights that add up to 1 along the last axis, and the logarithm of what they added up to."""
    peak = log_weights.max(axis=-1, keepdims=True)
    # Far smaller weights would be subnormal numbers, which are slow.
    weights = np.exp(np.maximum(log_weights - peak, -100))
    total = weights.sum(axis=-1, keepdims=True)
    return weights / total, (peak + np.log(total))[..., 0]


class Posterior:
    """The distribution of each true share, given its estimate and the prior."""

    def __init__(self, prior: Mixture, estimates: Moments, bins: Bins) -> None:
        self._bins = bins
        self._offset = estimates.value - bins.value[bins.bin_of]
        log_density = bins.log_density(prior.centres, prior.spreads)
        self._weights, self._log_evidence = normalise(log_density + np.log(prior.weights))
        gain = prior.spreads / (prior.spreads + bins.variance[:, None])
        self._centres = prior.centres + gain * (bins.value[:, None] - prior.centres)
        self._spreads = gain * bins.variance[:, None]

    def moments(self) -> Moments:
        """The mean and variance of each share."""
        bin_of = self._bins.bin_of
        mean = (self._weights * self._centres).sum(axis=1)
        scatter = self._spreads + (self._centres - mean[:, None]) ** 2
        variance = (self._weights * scatter).sum(axis=1)
        # Tweedie's formula gives the mean's slope, which carries it from a bin to its members.
        slope = variance / self._bins.variance
        return Moments(np.maximum(mean[bin_of] + slope[bin_of] * self._offset, 0), variance[bin_of])

    def probability_nonzero(self) -> Floats:
        """The probability that each share is not zero, at even prior odds that it is."""
        if_zero = self._bins.log_density(np.zeros(1), 0.0)[:, 0]
        probability: Floats = expit(self._log_evidence - if_zero)[self._bins.bin_of]
        return probability

    def quantile(self, probability: float) -> Floats:
        """For each share, a point that it lies below with at most this probability."""
        bracket = _BRACKET_ERRORS * np.sqrt(self._bins.variance)
        low, high = self._bins.value - bracket, self._bins.value + bracket
        widths = np.sqrt(self._spreads + LEAST_VARIANCE)
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            below = (self._weights * ndtr((middle[:, None] - self._centres) / widths)).sum(axis=1)
            low, high = np.where(below < probability, (middle, high), (low, middle))
        quantile: Floats = low[self._bins.bin_of]
        return quantile
