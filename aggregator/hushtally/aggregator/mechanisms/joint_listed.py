"""A cross-table of listed values: a category's shares, and their sums by row and by column."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from hushtally.aggregator.arrays import ByteRows, Floats, Integers
from hushtally.aggregator.mechanisms import DecodeOptions, Estimator, estimator_for
from hushtally.aggregator.mechanisms.common.honest_counts import CheckOutcome
from hushtally.aggregator.mechanisms.common.rates import (
    Rates,
    bit_rates,
    direct_rates,
    listed_shares,
    with_fixed_total,
)
from hushtally.aggregator.model.fit import ShareFit
from hushtally.aggregator.model.tally import Tally, repeats, size_of
from hushtally.shared.mechanisms.direct import Direct
from hushtally.shared.mechanisms.joint_listed import JointListed, all_pairs, part_labels


class JointListedEstimator(Estimator[JointListed]):
    def __init__(self, mechanism: JointListed) -> None:
        super().__init__(mechanism)
        self._table = estimator_for(mechanism.table)

    @property
    def columns(self) -> int:
        return self._table.columns

    def add(self, sums: Integers, cohorts: Integers, rows: ByteRows) -> None:
        self._table.add(sums, cohorts, rows)

    @property
    def weight_stride(self) -> int:
        return self._table.weight_stride

    def checks(self, tally: Tally) -> Iterator[CheckOutcome]:
        return self._table.checks(tally)

    def fit(self, tally: Tally, options: DecodeOptions) -> ShareFit:
        cells = cast(ShareFit, self._table.fit(tally, options))
        first, second = part_labels(self.mechanism.domain)
        counts, shares = tally.sums.reshape(len(first), -1), cells.share.reshape(len(first), -1)
        margins = (
            self._row_sums(tally, first, counts, shares, options.alpha),
            self._row_sums(tally, second, counts.T, shares.T, options.alpha),
        )
        return cells.as_cross_table(all_pairs(self.mechanism.domain), margins)

    def _row_sums(
        self, tally: Tally, labels: Sequence[str], counts: Integers, shares: Floats, alpha: float
    ) -> ShareFit:
        rates = self._row_rates(counts.shape[1], repeats(tally))
        margin = listed_shares(counts.sum(axis=1), tally.reports, rates, alpha)
        if isinstance(self.mechanism.table, Direct):
            margin = with_fixed_total(margin)
        # People add up the table, and expect to get its margins.
        share = shares.sum(axis=1).clip(0, 1)
        low, high = np.minimum(margin.low, share), np.maximum(margin.high, share)
        margin = replace(margin, share=share, low=low, high=high)
        return ShareFit.of(labels, margin, size_of(tally), complete=True)

    def _row_rates(self, cells: int, repeats: float) -> Rates:
        """The rates of the total count of so many cells, of which a device holds at most one."""
        table = self.mechanism.table
        if isinstance(table, Direct):
            return direct_rates(table, repeats, cells)
        bit = bit_rates(table.noise, repeats)
        rate, variance = (cells - 1) * bit.if_clear, (cells - 1) * bit.variance_if_clear
        return Rates(*np.add(bit, (rate, rate, variance, variance)).tolist())


IMPLEMENTATION = JointListedEstimator
