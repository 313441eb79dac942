"""The mean from dithered cells: the fitted shares of the levels, each times its place."""

import numpy as np

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.partitions import LevelFit, possible_shares
from hushtally.aggregator.inference.ratios import Ratios
from hushtally.aggregator.mechanisms import DecodeOptions
from hushtally.aggregator.mechanisms.common.influence import mean_shift
from hushtally.aggregator.mechanisms.common.partitioned import PartitionedEstimator, partitions_of
from hushtally.aggregator.model.fit import MeanFit
from hushtally.aggregator.model.tally import Tally, repeats, size_of
from hushtally.shared.mechanisms.dither import Dither

# Added to each parity, so that a few devices that agree at random do not look certain.
_PRIOR_DEVICES = 2


def level_averages(shares: Floats, covariance: Floats, rounding: float) -> Ratios:
    """The mean, from the shares of evenly spaced levels, and then None's.

    `rounding` is the variance that rounding gives the average level.
    """
    levels = len(shares) - 1
    weights = _value_and_presence(levels)
    value, presence = weights @ shares
    (value_variance, crossed), (_, presence_variance) = weights @ covariance @ weights.T
    value_variance += rounding * (2 / (levels - 1)) ** 2
    return Ratios(np.array([value]), presence, value_variance, max(presence_variance, 0), crossed)


def _value_and_presence(levels: int) -> Floats:
    return np.pad([np.linspace(-1, 1, levels), np.ones(levels)], ((0, 0), (0, 1)))


def _most_rounding(shares: Floats, devices: float) -> float:
    """A bound on the variance of one device's rounding, in levels, which only the device sees.

    It always chooses between an even and an odd level, so it varies no more than their parity.
    """
    even, odd = (max(shares[start::2].sum(), 0) + _PRIOR_DEVICES / devices for start in (0, 1))
    return float(min(even * odd / (even + odd), 1 / 4))


def _spread(shares: Floats, rounding: float) -> float:
    """The variance of a device's scaled level, less the rounding that counts as noise."""
    places = np.linspace(-1, 1, len(shares))
    variance = float(np.cov(places, aweights=shares, ddof=0))
    return max(variance - rounding * (2 / (len(shares) - 1)) ** 2 / float(shares.sum()), 0)


class DitherEstimator(PartitionedEstimator[Dither]):
    def fit(self, tally: Tally, options: DecodeOptions) -> MeanFit:
        counts, repeated = self.cell_counts(tally), repeats(tally)
        fit = LevelFit(partitions_of(self.mechanism), counts.sum(axis=1))
        unbiased = fit.shares(counts)
        shares = possible_shares(unbiased, tally.reports)
        size, domain = size_of(tally), self.mechanism.domain
        rounding = _most_rounding(unbiased[:-1], size.effective_size)
        means = level_averages(
            unbiased, fit.covariance(shares, repeated), rounding / size.effective_size
        )
        edges, spread = (domain.low, domain.high), _spread(shares[:-1], rounding)
        weights = _value_and_presence(len(shares) - 1)
        scores = np.hstack([*fit.report_effects(weights, shares)]) + (weights @ unbiased)[:, None]
        shift = mean_shift(means, scores[0], scores[1], (domain.high - domain.low) / 2)
        return MeanFit.of([tally.metric.name], means, edges, size, spread, shift)


IMPLEMENTATION = DitherEstimator
