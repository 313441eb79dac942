"""Shares from direct randomized response: reports are counted by the value that they name."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from hushtally.aggregator.arrays import ByteRows, Integers
from hushtally.aggregator.inference.covariance import Covariance
from hushtally.aggregator.inference.shares import Shares
from hushtally.aggregator.mechanisms import DecodeOptions, Estimator
from hushtally.aggregator.mechanisms.common.numbered import numbers_of
from hushtally.aggregator.mechanisms.common.rates import Rates, listed_shares, two_stage_rates
from hushtally.aggregator.model.fit import ShareFit
from hushtally.aggregator.model.tally import Tally, repeats, size_of
from hushtally.shared.arithmetic import chance_of
from hushtally.shared.mechanisms.direct import Direct


def direct_rates(mechanism: Direct, repeats: float = 1, values: int = 1) -> Rates:
    """Of the total count of so many values."""

    def stage(keep: int) -> tuple[Fraction, Fraction]:
        drawn = (1 - chance_of(keep)) * values / mechanism.domain.size
        return drawn, drawn + chance_of(keep)

    return two_stage_rates(stage(mechanism.permanent_keep), stage(mechanism.fresh_keep), repeats)


def with_fixed_total(shares: Shares) -> Shares:
    """Every report names one value, so the unbiased shares add up to exactly 1."""
    return replace(shares, noise=Covariance.with_fixed_total(shares.noise.variances))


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
        return ShareFit.of(labels, with_fixed_total(shares), size_of(tally), complete=True)


IMPLEMENTATION = DirectEstimator
