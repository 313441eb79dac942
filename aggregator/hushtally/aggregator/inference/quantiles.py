"""A histogram's quantiles, among the devices that have a value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.covariance import Covariance
from hushtally.aggregator.inference.shares import CRITICAL_Z
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode

QUANTILES = {"median": 0.5, "p90": 0.9, "p99": 0.99}


class Quantiles(NamedTuple):
    """The shares and their covariance are of the buckets alone, without None."""

    edges: Sequence[float]
    shares: Floats
    unbiased: Floats
    covariance: Covariance

    def estimate(self, rank: float) -> float:
        return float(np.interp(rank, np.cumsum([0, *self.shares]) / self.shares.sum(), self.edges))

    def excess(self, rank: float, steps: int = 1) -> tuple[Floats, Floats]:
        """Sums that are above zero where the quantile is lower, and their standard errors.

        There is one at each edge, and at `steps` even steps through each bucket.
        """
        buckets = len(self.unbiased)
        places = np.arange(buckets * steps + 1) / steps
        weights = np.clip(places[:, None] - np.arange(buckets), 0, 1) - rank
        return weights @ self.unbiased, np.sqrt(self.covariance.variances_of(weights))

    def interval(self, rank: float) -> tuple[float, float]:
        """From the first to the last bucket that may hold the quantile.

        Edges are ruled out from each end in turn, up to the first that cannot be. To pass the true
        quantile, the test of the one edge beside it must fail, so no allowance for many is due.
        """
        excess, error = (each[1:-1] for each in self.excess(rank))
        below = np.logical_and.accumulate(excess < -CRITICAL_Z * error).sum()
        above = np.logical_and.accumulate((excess > CRITICAL_Z * error)[::-1]).sum()
        estimate = self.estimate(rank)
        return min(self.edges[below], estimate), max(self.edges[-1 - above], estimate)

    def warnings(self) -> tuple[ResultWarning, ...]:
        """An end bucket also holds all that is out of range, so an interval cannot see past it."""
        intervals = {name: self.interval(rank) for name, rank in QUANTILES.items()}
        return tuple(
            ResultWarning(
                WarningCode.QUANTILE_OUT_OF_RANGE,
                f"The {' and '.join(names)} may be {side} {edge:g}, where the buckets end.",
            )
            for side, edge in (("below", self.edges[0]), ("above", self.edges[-1]))
            if (names := [name for name, ends in intervals.items() if edge in ends])
        )
