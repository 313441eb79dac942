"""The mean from Laplace reports. The gap between the two cohorts' means is None's share."""

import numpy as np

from hushtally.aggregator.arrays import ByteRows, Floats, Integers
from hushtally.aggregator.inference.means import Averages, mean_estimates
from hushtally.aggregator.mechanisms import DecodeOptions, Estimator
from hushtally.aggregator.mechanisms.common.numbered import numbers_of
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.model.tally import Tally, repeats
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
) -> Averages:
    """`rounding` is the variance of a device's level, and `square` the values' mean square.

    A tally shows neither, so both default to their worst.
    """
    permanent = float(noise_variance(mechanism.permanent_scale))
    fresh = float((1 - chance_of(mechanism.fresh_keep)) * noise_variance(mechanism.scale))
    noise = (fresh + repeats * (permanent + rounding)) * (2 / mechanism.steps) ** 2
    # The cohorts also differ by chance.
    present = min(max(presence, 0), 1)
    held = min(max(value, -present), present)
    weight = float(np.sum(1 / np.maximum(cohort_reports, 1))) / 4
    unseen = float(np.any(cohort_reports == 0))
    return Averages(
        np.array([value]),
        presence,
        value_variance=weight * (noise + repeats * present * (1 - present)) + unseen,
        presence_variance=weight * (noise + repeats * (min(square, present) - held**2)) + unseen,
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

    def estimate(self, tally: Tally, question: DecodeOptions) -> Estimates:
        mechanism, sizes = self.mechanism, tally.cohort_reports.astype(float)
        centred = tally.sums[:, 0] - sizes * (mechanism.last / 2)
        none_low, none_high = centred / np.maximum(sizes, 1) * (2 / mechanism.steps)
        value, presence = (none_low + none_high) / 2, 1 - (none_high - none_low) / 2
        averages = laplace_averages(mechanism, value, presence, sizes, repeats(tally))
        domain = mechanism.domain
        return mean_estimates([tally.metric.name], averages, domain.low, domain.high, tally.reports)


IMPLEMENTATION = LaplaceEstimator
