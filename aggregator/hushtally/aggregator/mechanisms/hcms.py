"""Shares from the Hadamard sketch. A tally adds up the signs sent for each row and coefficient."""

import math
from collections.abc import Iterator

import numpy as np

from hushtally.aggregator.arrays import ByteRows, Integers
from hushtally.aggregator.inference.tails import Trials, log_tail
from hushtally.aggregator.mechanisms import METHODS, DecodeOptions, Estimator
from hushtally.aggregator.mechanisms.common.hadamard import agreement_noise, transform
from hushtally.aggregator.mechanisms.common.honest_counts import (
    CheckOutcome,
    TwoStages,
    counts_in_range,
    noise_periods,
)
from hushtally.aggregator.mechanisms.common.numbered import numbers_of
from hushtally.aggregator.mechanisms.common.sketch import row_steps, sketch_fit
from hushtally.aggregator.model.fit import ShareFit
from hushtally.aggregator.model.tally import Tally
from hushtally.aggregator.result_warnings import WarningCode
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
        # But for the first coefficient, a report agrees with just half of the positions.
        span = 2 * (1 - 1 / self.columns)
        noise = agreement_noise(self.mechanism)
        return sketch_fit(tally, self._agreeing(tally), noise, options, span)

    def checks(self, tally: Tally) -> Iterator[CheckOutcome]:
        stages = TwoStages.of_bits(agreement_noise(self.mechanism))
        agreeing = self._agreeing(tally)
        yield from counts_in_range(tally.cohort_reports, agreeing, stages, noise_periods(tally))
        # At least this many reports chose each coefficient, and devices choose evenly.
        chosen = sum(np.abs(tally.sums[step]).sum(axis=0) for step in row_steps(*agreeing.shape))
        most, trials = int(np.max(chosen)), Trials(tally.reports, 1 / self.columns)
        yield CheckOutcome(
            WarningCode.SUSPECT_BITS,
            log_tail(most, [trials], noise_periods(tally), above=True) + math.log(self.columns),
            f"one coefficient is in {most:,} reports or more, where about "
            f"{trials.expected:,.0f} are expected",
        )

    def _agreeing(self, tally: Tally) -> Integers:
        # The transform gives the reports that agree with each position, less those that do not.
        agreeing = np.empty_like(tally.sums)
        for step in row_steps(*agreeing.shape):
            agreeing[step] = (transform(tally.sums[step]) + tally.cohort_reports[step, None]) // 2
        return agreeing


IMPLEMENTATION = HadamardEstimator
