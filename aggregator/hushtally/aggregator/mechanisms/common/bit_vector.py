"""Bit vectors are tallied as one count for each cohort and bit."""

from collections.abc import Iterator
from typing import TypeVar

from hushtally.aggregator.arrays import ByteRows, Integers
from hushtally.aggregator.mechanisms import Estimator
from hushtally.aggregator.mechanisms.common.bit_counting import add_bit_counts
from hushtally.aggregator.mechanisms.common.hamming_weights import usual_weights, weight_stride
from hushtally.aggregator.mechanisms.common.honest_counts import (
    CheckOutcome,
    TwoStages,
    counts_in_range,
    held_bits,
    noise_periods,
    total_bits,
)
from hushtally.aggregator.model.tally import Tally
from hushtally.shared.mechanisms.common.bit_vector import BitVector

B = TypeVar("B", bound=BitVector)


class BitVectorEstimator(Estimator[B]):
    @property
    def columns(self) -> int:
        return self.mechanism.bits

    def add(self, sums: Integers, cohorts: Integers, rows: ByteRows) -> Integers | None:
        return add_bit_counts(sums, cohorts, rows)

    @property
    def weight_stride(self) -> int:
        mechanism = self.mechanism
        if mechanism.hashes > 1:
            return 0
        return weight_stride(mechanism.noise, mechanism.bits, mechanism.cohorts)

    def checks(self, tally: Tally) -> Iterator[CheckOutcome]:
        mechanism, periods = self.mechanism, noise_periods(tally)
        counts = (tally.cohort_reports, tally.sums, TwoStages.of_bits(mechanism.noise))
        held = held_bits(mechanism.hashes, mechanism.bits, mechanism.cohorts)
        yield from total_bits(*counts, held, periods)
        yield from counts_in_range(*counts, periods)
        if self.weight_stride:
            yield from usual_weights(mechanism, self.weight_stride, tally._weights)
