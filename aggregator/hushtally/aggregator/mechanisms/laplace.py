"""The mean from Laplace reports. The gap between the two cohorts' means is None's share."""

import numpy as np

from hushtally.aggregator.arrays import ByteRows, Floats, Integers
from hushtally.aggregator.inference.ratios import Ratios
from hushtally.aggregator.mechanisms import DecodeOptions, Estimator
from hushtally.aggregator.mechanisms.common.numbered import numbers_of
from hushtally.aggregator.model.fit import MeanFit
from hushtally.aggregator.model.tally import Tally, repeats, size_of
from hushtally.shared.arithmetic import chance_of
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
    fresh = float((1 - chance_of(mechanism.fresh_keep)) * noise_variance(mechanism.scale))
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

    def fit(self, tally: Tally, options: DecodeOptions) -> MeanFit:
        mechanism, sizes = self.mechanism, tally.cohort_reports.astype(float)
        centred = tally.sums[:, 0] - sizes * (mechanism.last / 2)
        none_low, none_high = centred / np.maximum(sizes, 1) * (2 / mechanism.steps)
        value, presence = (none_low + none_high) / 2, 1 - (none_high - none_low) / 2
        averages = laplace_averages(mechanism, value, presence, sizes, repeats(tally))
        edges = (mechanism.domain.low, mechanism.domain.high)
        return MeanFit.of([tally.metric.name], averages, edges, size_of(tally))


IMPLEMENTATION = LaplaceEstimator
