"""The sum of many reports."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.arrays import Integers
from hushtally.shared.errors import InputError
from hushtally.shared.metric import Metric


class SampleSize(NamedTuple):
    reports: int
    effective_size: float
    """How many independent devices the reports are worth, at the least."""


@dataclass(eq=False, repr=False)
class Tally:
    """All that decoding needs of one version of a `metric`. Tallies add up with `+`.

    `reports` is how many it holds, and `period_reports` how many of each period.
    """

    metric: Metric
    cohort_reports: Integers
    sums: Integers
    """One row a cohort. The mechanism decides the columns: for RAPPOR, a count for each bit."""
    period_reports: Counter[str]
    _weights: Counter[tuple[str, int]] = field(default_factory=Counter)
    """For the checks: about how many of a period's reports set each number of bits, if known."""

    @property
    def reports(self) -> int:
        return int(self.cohort_reports.sum())

    def __add__(self, other: "Tally") -> "Tally":
        total = Tally(
            self.metric, self.cohort_reports.copy(), self.sums.copy(), self.period_reports.copy()
        )
        total._weights.update(self._weights)
        merge_into(total, other)
        return total

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Tally)
            and self.metric.fingerprint == other.metric.fingerprint
            and self.period_reports == other.period_reports
            and np.array_equal(self.cohort_reports, other.cohort_reports)
            and np.array_equal(self.sums, other.sums)
        )

    def __repr__(self) -> str:
        return f"Tally({self.metric.name}, {self.reports:,} reports)"


def merge_into(total: Tally, part: Tally) -> None:
    if total.metric.fingerprint != part.metric.fingerprint:
        raise InputError(
            "Tallies of different metrics or versions do not add up: "
            f"{total.metric.parameters} and {part.metric.parameters}."
        )
    total.cohort_reports += part.cohort_reports
    total.sums += part.sums
    total.period_reports += part.period_reports
    total._weights.update(part._weights)


def repeats(tally: Tally) -> float:
    """The design effect of repeated reports: at most how many a random report's device sent.

    Devices cannot be told apart, so this assumes that each period's devices are also in every
    larger period. Noise that a device keeps then weighs this many times more in a variance.
    """
    sizes = sorted(tally.period_reports.values(), reverse=True)
    nested = sum((2 * rank + 1) * size for rank, size in enumerate(sizes)) / max(sum(sizes), 1) or 1
    # Without permanent noise, a sampled device is drawn anew for each of its other periods.
    return nested if tally.metric.memoize else 1 + (nested - 1) * tally.metric.sample_rate


def size_of(tally: Tally) -> SampleSize:
    return SampleSize(tally.reports, tally.reports / repeats(tally))
