"""What each cell (a bit of a cohort) measures, and how noisy that measure is."""

import numpy as np

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.bit_counts import BitCounts
from hushtally.aggregator.inference.detection import GAUSSIAN_COUNT_VARIANCE, poisson_step_of
from hushtally.aggregator.inference.moments import LEAST_VARIANCE

# A cell this many standard errors too full is taken to hold a common value that is not listed.
_OUTLIER_ERRORS = 3.5
_UNLISTED_TOLERANCE = 0.003


class Cells:
    """`observed` is the share of a cohort's devices whose filter sets a bit, before noise.

    Its error has three sources: randomized response, which devices fell in the cohort, and
    unlisted values, which no candidate names. The last is learned from the residuals.
    """

    def __init__(self, counts: BitCounts) -> None:
        self._counts = counts
        self.reports = counts.reports[:, None].astype(np.float64)
        self._gap = counts.rate_if_set - counts.rate_if_clear
        self.observed: Floats = (counts.ones / self.reports - counts.rate_if_clear) / self._gap
        self.bits = counts.ones.shape[1]
        one_clear, two_clear = ((1 - taken / self.bits) ** counts.hashes for taken in (1, 2))
        self._fill: float = 1 - one_clear
        # The probability that a value which sets one bit leaves a given other bit clear. What it
        # adds to both only raises the cohort's level, which is fitted freely.
        self.contrast: float = (one_clear - two_clear) / self._fill
        self._set_bits = float(self.reports.sum()) * self.bits * self._fill
        self.poisson_step = poisson_step_of(
            counts.rate_if_clear, counts.variance_if_clear, self._gap * self._set_bits
        )
        # Centring inflates a residual's variance by this much, unlisted values included.
        self._centring_gain = self.bits / (self.bits - 1)
        self.unlisted_variance = 0.0
        self._outlier_variance = np.zeros_like(self.observed)
        # Of a candidate's estimate, if nothing else were in its way.
        self.least_variance = float(1 / (self._fill * self.weights().sum()))

    def variance(self, explained: Floats, total_share: float) -> Floats:
        """Each cell's variance, without unlisted values, given the candidates' part in it."""
        counts = self._counts
        filled = (explained + self._fill * max(1 - total_share, 0)).clip(0, 1)
        response = counts.variance_if_clear * (1 - filled) + counts.variance_if_set * filled
        sampling = counts.repeats * self.contrast * filled
        # No cell is trusted as if less than one report in all could have set it.
        noise = (response / self._gap**2 + sampling + 1 / self.reports.sum()) / self.reports
        variance: Floats = noise + self._outlier_variance
        return variance

    def weights(self) -> Floats:
        """One over the variance of a cell that is filled as much as the average."""
        weights: Floats = 1 / (
            self.variance(np.zeros_like(self.observed), 0) + self.unlisted_variance
        )
        return weights

    def learn_unlisted(self, score: Floats, precision: Floats) -> bool:
        """One step of Fisher scoring, and whether it was too small to matter.

        A score is a residual times its precision.
        """
        before = self.unlisted_variance
        step = float(np.sum(score**2 - precision) / np.sum(precision**2))
        self.unlisted_variance = max(before + step / self._centring_gain, 0.0)
        return bool(abs(self.unlisted_variance - before) * precision.max() < _UNLISTED_TOLERANCE)

    def discount_outliers(self, score: Floats, precision: Floats) -> None:
        """A common unlisted value fills a few cells. Without those, the rest are less noisy."""
        usual_variance = np.maximum(1 / precision - self._outlier_variance, 0)
        excess = np.maximum(score / precision, 0) ** 2 - _OUTLIER_ERRORS**2 * usual_variance
        # A small count is skewed enough to look like an outlier by itself.
        gaussian = self.reports * self._counts.variance_if_clear >= GAUSSIAN_COUNT_VARIANCE
        self._outlier_variance = np.where(gaussian, np.maximum(excess, 0), 0)

    def variance_line(self, variance: Floats, shares: Floats) -> tuple[Floats, float]:
        """From estimates' variances at these shares: each one's at zero, and the slope of all.

        These are about the share among the devices that reported. How a value's own devices fall
        into cohorts blurs its cells, but not their sum, so that part comes off.
        """
        counts = self._counts
        scale = self._gap**2 * self._set_bits
        slope = max(counts.variance_if_set - counts.variance_if_clear, 0) / scale
        own_sampling = counts.repeats * self.contrast / self._set_bits
        least = min(counts.variance_if_clear, counts.variance_if_set) / scale
        floor: Floats = np.minimum(least + LEAST_VARIANCE, variance)
        return (variance - (slope + own_sampling) * shares).clip(min=floor), slope


def centre(values: Floats, weights: Floats) -> Floats:
    """Take away each cohort's weighted mean. All values raise it alike, listed or not."""
    mean: Floats = (weights * values).sum(axis=1, keepdims=True) / weights.sum(
        axis=1, keepdims=True
    )
    return values - mean


def centred_precision(weights: Floats) -> Floats:
    """What is left of each cell's weight once its cohort's mean has been fitted."""
    precision: Floats = weights * (1 - weights / weights.sum(axis=1, keepdims=True))
    return precision
