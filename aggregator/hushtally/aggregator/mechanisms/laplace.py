"""The mean from Laplace reports. The gap between the two cohorts' means is None's share."""

import math
from collections.abc import Iterator

import numpy as np

from hushtally.aggregator.arrays import ByteRows, Floats, Integers
from hushtally.aggregator.inference.ratios import Ratios
from hushtally.aggregator.mechanisms import DecodeOptions, Estimator
from hushtally.aggregator.mechanisms.common.honest_counts import (
    CheckOutcome,
    averages_in_range,
    cohort_periods,
)
from hushtally.aggregator.mechanisms.common.influence import mean_shift
from hushtally.aggregator.mechanisms.common.numbered import numbers_of
from hushtally.aggregator.model.fit import MeanFit
from hushtally.aggregator.model.tally import Tally, repeats, size_of
from hushtally.shared.arithmetic import probability_of
from hushtally.shared.mechanisms.laplace import Laplace, noise_variance


def laplace_averages(
    mechanism: Laplace,
    value: float,
    presence: float,
    cohort_reports: Floats,
    repeats: float,
    *,
    rounding: float = 1 / 4,
    square: float = 1.0,
) -> Ratios:
    """`rounding` is the variance of a device's level, and `square` the values' mean square.

    A tally shows neither, so both default to their worst.
    """
    permanent = float(noise_variance(mechanism.permanent_scale))
    fresh = float((1 - probability_of(mechanism.fresh_keep)) * noise_variance(mechanism.scale))
    noise = (fresh + repeats * (permanent + rounding)) * (2 / mechanism.steps) ** 2
    # The cohorts also differ at random.
    present = min(max(presence, 0), 1)
    held = min(max(value, -present), present)
    weight = float(np.sum(1 / np.maximum(cohort_reports, 1))) / 4
    unseen = float(np.any(cohort_reports == 0))
    return Ratios(
        np.array([value]),
        presence,
        numerator_variance=weight * (noise + repeats * present * (1 - present)) + unseen,
        denominator_variance=weight * (noise + repeats * (min(square, present) - held**2)) + unseen,
        covariance=weight * repeats * (1 - present) * held,
    )


class LaplaceEstimator(Estimator[Laplace]):
    @property
    def columns(self) -> int:
        return 1

    def add(self, sums: Integers, cohorts: Integers, rows: ByteRows) -> None:
        numbers = numbers_of(rows, self.mechanism.last + 1)
        for cohort in range(len(sums)):
            sums[cohort] += numbers.sum(where=cohorts == cohort)

    def _cohort_means(self, tally: Tally) -> Floats:
        """Each cohort's mean, from -1 to 1. None counts as -1 in the first and 1 in the second."""
        centred = tally.sums[:, 0] - tally.cohort_reports * (self.mechanism.last / 2)
        means: Floats = centred / np.maximum(tally.cohort_reports, 1) * (2 / self.mechanism.steps)
        return means

    def fit(self, tally: Tally, options: DecodeOptions) -> MeanFit:
        mechanism, sizes = self.mechanism, tally.cohort_reports.astype(float)
        means = self._cohort_means(tally)
        value, presence = _value_and_presence(means)
        averages = laplace_averages(mechanism, value, presence, sizes, repeats(tally))
        # [cohort, end of the report's range]
        pulls = np.array([-1, 1]) * (mechanism.last / mechanism.steps) - means[:, None]
        pulls *= (tally.reports / np.maximum(sizes, 1))[:, None]
        moved = [means + np.eye(2)[cohort] * pull for (cohort, _), pull in np.ndenumerate(pulls)]
        scores = np.array([_value_and_presence(each) for each in moved])
        low, high = mechanism.domain.low, mechanism.domain.high
        shift = mean_shift(averages, scores[:, 0], scores[:, 1], (high - low) / 2)
        return MeanFit.of([tally.metric.name], averages, (low, high), size_of(tally), None, shift)

    def checks(self, tally: Tally) -> Iterator[CheckOutcome]:
        if not tally.cohort_reports.all():
            return
        # The worst case: each device is in every period, at either end of the range.
        devices = tally.cohort_reports / cohort_periods(tally)
        noise = float(noise_variance(self.mechanism.scale)) * (2 / self.mechanism.steps) ** 2
        first, second = (noise + 1) / devices / 4
        value, presence = _value_and_presence(self._cohort_means(tally))
        averages = Ratios(
            np.array([value]), presence, first + second, first + second, first - second
        )
        yield averages_in_range(averages, skew=1 / math.sqrt(devices.min()))


def _value_and_presence(cohort_means: Floats) -> tuple[float, float]:
    none_low, none_high = cohort_means
    return (none_low + none_high) / 2, 1 - (none_high - none_low) / 2


IMPLEMENTATION = LaplaceEstimator
