"""Shares from the Hadamard sketch. A tally adds up the signs sent for each row and coefficient."""

import numpy as np

from hushtally.aggregator.arrays import ByteRows, Integers
from hushtally.aggregator.mechanisms import METHODS, DecodeOptions, Estimator
from hushtally.aggregator.mechanisms.common.hadamard import agreement_noise, transform
from hushtally.aggregator.mechanisms.common.numbered import numbers_of
from hushtally.aggregator.mechanisms.common.sketch import row_steps, sketch_fit
from hushtally.aggregator.model.fit import ShareFit
from hushtally.aggregator.model.tally import Tally
from hushtally.shared.mechanisms.hcms import HadamardSketch


class HadamardEstimator(Estimator[HadamardSketch]):
    methods = METHODS

    @property
    def needs_candidates(self) -> bool:
        return True

    @property
    def columns(self) -> int:
        return self.mechanism.row_bits

    def add(self, sums: Integers, cohorts: Integers, rows: ByteRows) -> None:
        numbers = numbers_of(rows, 1 << self.mechanism.bits)
        cells = cohorts * self.columns + (numbers >> 1)
        np.add.at(sums.reshape(-1), cells, 1 - 2 * (numbers & 1))

    def fit(self, tally: Tally, options: DecodeOptions) -> ShareFit:
        # The transform gives the reports that agree with each position, less those that do not.
        agreeing = np.empty_like(tally.sums)
        for step in row_steps(*agreeing.shape):
            agreeing[step] = (transform(tally.sums[step]) + tally.cohort_reports[step, None]) // 2
        return sketch_fit(tally, agreeing, agreement_noise(self.mechanism), options)


IMPLEMENTATION = HadamardEstimator
