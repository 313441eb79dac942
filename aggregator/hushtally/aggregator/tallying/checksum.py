"""A few bytes that say what some reports add to a tally."""

from dataclasses import dataclass

import numpy as np

from hushtally.aggregator.arrays import Integers
from hushtally.aggregator.model.tally import Tally
from hushtally.aggregator.tallying.sparse import SparseTally

_MODULUS = 1 << 64
_SAMPLED_CELLS = 256
# Stored checksums depend on these, so they are powers of a fixed odd number, not random draws.
_WEIGHTS = np.cumprod(np.full(2 * _SAMPLED_CELLS, 0x9E3779B97F4A7C15, np.uint64))


@dataclass(frozen=True)
class TallyChecksum:
    """These add up as tallies do.

    So a file merged from others has the sum of theirs, whatever tool wrote it and in any order.
    """

    reports: int = 0
    value: int = 0

    def __add__(self, other: "TallyChecksum") -> "TallyChecksum":
        return TallyChecksum(self.reports + other.reports, (self.value + other.value) % _MODULUS)

    def __sub__(self, other: "TallyChecksum") -> "TallyChecksum":
        return self + TallyChecksum(-other.reports, -other.value)


def checksum_of(tally: Tally | SparseTally) -> TallyChecksum:
    """From a sample of the cells, so that the cost does not grow with a sketch's size."""
    tables = (tally.cohort_reports[:, None], tally.sums)
    sample = np.concatenate([_sample(table, tally) for table in tables])
    value = sample.astype(np.uint64) @ _WEIGHTS[: len(sample)]
    return TallyChecksum(tally.period_reports.total(), int(value))


def _sample(table: Integers, tally: Tally | SparseTally) -> Integers:
    cells = tally.metric.mechanism.cohorts * table.shape[1]
    # An odd step does not keep to one column of a table whose width is a power of two.
    step = (cells // _SAMPLED_CELLS + 1) | 1
    if isinstance(tally, Tally):
        return table.reshape(-1)[::step]
    cohorts, columns = np.divmod(np.arange(0, cells, step), table.shape[1])
    rows = np.minimum(tally.cohorts.searchsorted(cohorts), len(table) - 1)
    return np.where(tally.cohorts[rows] == cohorts, table[rows, columns], 0)
