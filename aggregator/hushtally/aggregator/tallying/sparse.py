"""A tally that holds only the cohorts that have reports, so that its size follows the reports."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from hushtally.aggregator.arrays import ByteRows, Integers
from hushtally.aggregator.mechanisms import add_reports, estimator_for
from hushtally.aggregator.model.tally import Tally
from hushtally.shared.metric import Metric

CELLS_PER_SLICE = 1 << 21


@dataclass(eq=False)
class SparseTally:
    metric: Metric
    cohorts: Integers
    """Distinct and ascending. Row i of the two arrays below is that of cohorts[i]."""
    cohort_reports: Integers
    sums: Integers
    period_reports: Counter[str]
    _weights: Counter[tuple[str, int]] = field(default_factory=Counter)

    @property
    def reports(self) -> int:
        return int(self.cohort_reports.sum())

    def __add__(self, other: "SparseTally") -> "SparseTally":
        cohorts = np.union1d(self.cohorts, other.cohorts)
        total = SparseTally(self.metric, cohorts, *_zeros(len(cohorts), self.metric), Counter())
        for part in (self, other):
            part.add_to(total, cohorts.searchsorted(part.cohorts))
        return total

    def add_to(self, total: "Tally | SparseTally", rows: Integers) -> None:
        total.cohort_reports[rows] += self.cohort_reports
        total.sums[rows] += self.sums
        total.period_reports.update(self.period_reports)
        total._weights.update(self._weights)

    def narrowed(self) -> "SparseTally":
        """With sums of the smallest signed type that holds them."""
        largest = max(int(self.sums.max(initial=0)), -int(self.sums.min(initial=0)))
        sums = self.sums.astype(np.min_scalar_type(-largest - 1))
        return replace(self, sums=sums)


def sparse_tally(metric: Metric, period: str, cohorts: Integers, rows: ByteRows) -> SparseTally:
    present, ranks = np.unique(cohorts, return_inverse=True)
    # An estimator adds a report to its cohort's row, whatever that cohort's number is.
    part = Tally(metric, *_zeros(len(present), metric), Counter())
    add_reports(part, period, ranks.astype(np.int32), rows)
    return SparseTally(
        metric, present, part.cohort_reports, part.sums, part.period_reports, part._weights
    )


def slices_of(tally: Tally | SparseTally) -> Iterator[SparseTally]:
    """The cohorts that have reports, a few at a time. Each slice has all the `period_reports`."""
    present = np.flatnonzero(tally.cohort_reports)
    step = max(1, CELLS_PER_SLICE // tally.sums.shape[1])
    for first in range(0, len(present), step):
        rows = present[first : first + step]
        cohorts = tally.cohorts[rows] if isinstance(tally, SparseTally) else rows
        yield SparseTally(
            tally.metric,
            cohorts.astype(np.int32),
            tally.cohort_reports[rows],
            tally.sums[rows].astype(np.int64, copy=False),
            tally.period_reports,
            tally._weights,
        )


def _zeros(cohorts: int, metric: Metric) -> tuple[Integers, Integers]:
    columns = estimator_for(metric.mechanism).columns
    return np.zeros(cohorts, np.int64), np.zeros((cohorts, columns), np.int64)
