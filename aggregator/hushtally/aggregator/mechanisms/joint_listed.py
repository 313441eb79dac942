"""A cross-table of listed values: a category's shares, and their sums by row and by column."""

from dataclasses import replace

import numpy as np

from hushtally.aggregator.arrays import ByteRows, Floats, Integers
from hushtally.aggregator.inference.shares import Shares
from hushtally.aggregator.mechanisms import DecodeOptions, Estimator, estimator_for
from hushtally.aggregator.mechanisms.common.cross_table import cross_table
from hushtally.aggregator.mechanisms.common.rates import (
    Rates,
    bit_rates,
    listed_shares,
)
from hushtally.aggregator.mechanisms.direct import direct_rates
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.model.tally import Tally, repeats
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

    def estimate(self, tally: Tally, question: DecodeOptions) -> Estimates:
        cells = self._table.estimate(tally, question)
        pairs, labels = all_pairs(self.mechanism.domain), part_labels(self.mechanism.domain)
        table = cells.to_arrow()
        share_of = dict(zip(table["value"].to_pylist(), table["share"].to_pylist(), strict=True))
        counts = tally.sums.reshape(len(labels[0]), -1)
        shares = np.reshape([share_of[str(pair)] for pair in pairs], counts.shape)
        margins = (
            self._row_sums(tally, counts, shares, question.alpha),
            self._row_sums(tally, counts.T, shares.T, question.alpha),
        )
        return cross_table(cells, pairs, list(zip(labels, margins, strict=True)))

    def _row_sums(self, tally: Tally, counts: Integers, shares: Floats, alpha: float) -> Shares:
        rates = self._row_rates(counts.shape[1], repeats(tally))
        margin = listed_shares(counts.sum(axis=1), tally.reports, rates, alpha)
        # People add up the table, and expect to get its margins.
        share = shares.sum(axis=1).clip(0, 1)
        low, high = np.minimum(margin.low, share), np.maximum(margin.high, share)
        return replace(margin, share=share, low=low, high=high)

    def _row_rates(self, cells: int, repeats: float) -> Rates:
        """Of the total count of so many cells, of which a device holds one at the most."""
        table = self.mechanism.table
        if isinstance(table, Direct):
            return direct_rates(table, repeats, cells)
        bit = bit_rates(table.noise, repeats)
        rate, variance = (cells - 1) * bit.if_clear, (cells - 1) * bit.variance_if_clear
        return Rates(*np.add(bit, (rate, rate, variance, variance)).tolist())


IMPLEMENTATION = JointListedEstimator
