"""Shares from direct randomized response: reports are counted by the value that they name."""

from collections.abc import Iterator

import numpy as np

from hushtally.aggregator.arrays import ByteRows, Integers
from hushtally.aggregator.mechanisms import DecodeOptions, Estimator
from hushtally.aggregator.mechanisms.common.honest_counts import (
    CheckOutcome,
    TwoStages,
    counts_in_range,
    noise_periods,
)
from hushtally.aggregator.mechanisms.common.influence import listed_shift
from hushtally.aggregator.mechanisms.common.numbered import numbers_of
from hushtally.aggregator.mechanisms.common.rates import (
    direct_rates,
    listed_shares,
    with_fixed_total,
)
from hushtally.aggregator.model.fit import ShareFit
from hushtally.aggregator.model.tally import Tally, repeats, size_of
from hushtally.shared.mechanisms.direct import Direct


class DirectEstimator(Estimator[Direct]):
    @property
    def columns(self) -> int:
        return self.mechanism.domain.size

    def add(self, sums: Integers, cohorts: Integers, rows: ByteRows) -> None:
        sums[0] += np.bincount(numbers_of(rows, self.columns), minlength=self.columns)

    def fit(self, tally: Tally, options: DecodeOptions) -> ShareFit:
        rates = direct_rates(self.mechanism, repeats(tally))
        labels = self.mechanism.domain.labels
        shares = listed_shares(tally.sums[0], tally.reports, rates, options.alpha, labels)
        shares, shift = with_fixed_total(shares), listed_shift(shares.unbiased, rates)
        return ShareFit.of(labels, shares, size_of(tally), complete=True, dishonest_shift=shift)

    def checks(self, tally: Tally) -> Iterator[CheckOutcome]:
        stages = TwoStages.of_direct(self.mechanism)
        return counts_in_range(tally.cohort_reports, tally.sums, stages, noise_periods(tally))


IMPLEMENTATION = DirectEstimator
