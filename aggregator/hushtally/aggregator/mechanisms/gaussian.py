"""The mean from noisy vectors. The last coordinate counts the devices that have one."""

import numpy as np

from hushtally.aggregator.arrays import ByteRows, Floats, Integers
from hushtally.aggregator.errors import DamagedFileError
from hushtally.aggregator.inference.ratios import Ratios
from hushtally.aggregator.mechanisms import DecodeOptions, Estimator
from hushtally.aggregator.model.fit import MeanFit
from hushtally.aggregator.model.tally import Tally, size_of
from hushtally.shared.mechanisms.gaussian import LAST, SIGMA, ZERO, Gaussian

HALF_WORD = 1 << 16
"""The two halves of each word are summed apart, so that 10^14 reports cannot overflow a sum."""


def gaussian_averages(mechanism: Gaussian, point: Floats, reports: int) -> Ratios:
    """From the average of the reports' coordinates. All noise is fresh, so periods just add."""
    return Ratios(
        point[:-1] / mechanism.unit,
        point[-1] / mechanism.presence,
        numerator_variance=(SIGMA / mechanism.unit) ** 2 / reports,
        denominator_variance=(SIGMA / mechanism.presence) ** 2 / reports,
    )


class GaussianEstimator(Estimator[Gaussian]):
    @property
    def columns(self) -> int:
        return 2 * self.mechanism.words

    def add(self, sums: Integers, cohorts: Integers, rows: ByteRows) -> None:
        words = np.ascontiguousarray(rows).view("<u4")
        if words.max(initial=0) > LAST:
            raise DamagedFileError(f"has a coordinate of {words.max()}, past the last, {LAST}.")
        sums[0] += words.view("<u2").sum(axis=0, dtype=np.int64)

    def fit(self, tally: Tally, options: DecodeOptions) -> MeanFit:
        lower, upper = (tally.sums[0] / tally.reports).reshape(-1, 2).T
        point = upper * HALF_WORD + lower - ZERO
        averages = gaussian_averages(self.mechanism, point, tally.reports)
        domain = self.mechanism.domain
        edges = (-domain.max_norm, domain.max_norm)
        return MeanFit.of(domain.dimensions, averages, edges, size_of(tally))


IMPLEMENTATION = GaussianEstimator
