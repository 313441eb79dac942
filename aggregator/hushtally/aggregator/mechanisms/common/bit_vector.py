"""Bit vectors are tallied as one count for each cohort and bit."""

from typing import TypeVar

from hushtally.aggregator.arrays import ByteRows, Integers
from hushtally.aggregator.mechanisms import Estimator
from hushtally.aggregator.mechanisms.common.bit_counting import add_bit_counts
from hushtally.shared.mechanisms.common.bit_vector import BitVector

B = TypeVar("B", bound=BitVector)


class BitVectorEstimator(Estimator[B]):
    @property
    def columns(self) -> int:
        return self.mechanism.bits

    def add(self, sums: Integers, cohorts: Integers, rows: ByteRows) -> Integers | None:
        return add_bit_counts(sums, cohorts, rows)
