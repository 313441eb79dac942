"""The mean from noisy vectors. The last coordinate counts the devices that have one."""

from collections.abc import Iterator

import numpy as np

from hushtally.aggregator.arrays import ByteRows, Floats, Integers
from hushtally.aggregator.errors import DamagedFileError
from hushtally.aggregator.inference.ratios import Ratios
from hushtally.aggregator.mechanisms import DecodeOptions, Estimator
from hushtally.aggregator.mechanisms.common.honest_counts import CheckOutcome, averages_in_range
from hushtally.aggregator.mechanisms.common.influence import mean_shift
from hushtally.aggregator.model.fit import MeanFit
from hushtally.aggregator.model.tally import Tally, size_of
from hushtally.shared.mechanisms.gaussian import LAST, SIGMA, ZERO, Gaussian

HALF_WORD = 1 << 16
"""The two halves of each word are summed apart, so that 10^14 reports cannot overflow a sum."""


def gaussian_averages(mechanism: Gaussian, point: Floats, reports: int) -> Ratios:
    """The means, from the reports' average `point`. All noise is fresh, so periods just add."""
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

    def _averages(self, tally: Tally) -> Ratios:
        lower, upper = (tally.sums[0] / tally.reports).reshape(-1, 2).T
        point = upper * HALF_WORD + lower - ZERO
        return gaussian_averages(self.mechanism, point, tally.reports)

    def checks(self, tally: Tally) -> Iterator[CheckOutcome]:
        yield averages_in_range(self._averages(tally))

    def fit(self, tally: Tally, options: DecodeOptions) -> MeanFit:
        mechanism, averages = self.mechanism, self._averages(tally)
        domain = mechanism.domain
        value, presence = ZERO * np.array([[-1, -1, 1, 1], [-1, 1, -1, 1]])
        scores = (value / mechanism.unit, presence / mechanism.presence)
        shift = mean_shift(averages, *scores, domain.max_norm)
        edges = (-domain.max_norm, domain.max_norm)
        return MeanFit.of(domain.dimensions, averages, edges, size_of(tally), None, shift)


IMPLEMENTATION = GaussianEstimator
