"""A histogram's quantiles, among the devices that have a value."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.shares import ERRORS_TO_TAIL

QUANTILES = {"median": 0.5, "p90": 0.9, "p99": 0.99}


def quantile_table(
    edges: Sequence[float], shares: Floats, unbiased: Floats, covariance: Floats
) -> pa.Table:
    """The shares and their covariance are of the buckets alone, without None."""
    totals = np.cumsum([0, *shares]) / shares.sum()
    rows = []
    for name, rank in QUANTILES.items():
        estimate = float(np.interp(rank, totals, edges))
        first, last = _possible_buckets(rank, unbiased, covariance)
        low, high = min(edges[first], estimate), max(edges[last + 1], estimate)
        rows.append({"value": name, "estimate": estimate, "low": low, "high": high})
    return pa.Table.from_pylist(rows)


def _possible_buckets(rank: float, unbiased: Floats, covariance: Floats) -> tuple[int, int]:
    """The first and last bucket that may hold the quantile.

    Edges are ruled out from each end in turn, up to the first that cannot be. To pass the true
    quantile, the test of the one edge beside it must fail, so no allowance for many tests is due.
    """
    buckets = len(unbiased)
    # [inner edge, bucket]: weights whose sum is above zero if the quantile is below that edge.
    weights = np.tri(buckets - 1, buckets) - rank
    excess = weights @ unbiased
    margin = ERRORS_TO_TAIL * np.sqrt(np.maximum(np.sum(weights @ covariance * weights, axis=1), 0))
    below = np.logical_and.accumulate(excess < -margin).sum()
    above = np.logical_and.accumulate((excess > margin)[::-1]).sum()
    return int(below), int(buckets - 1 - above)


def clamping_warnings(quantiles: pa.Table, edges: Sequence[float]) -> tuple[str, ...]:
    """An end bucket also holds all that is out of range, so an interval cannot see past it."""
    rows = quantiles.to_pylist()
    return tuple(
        f"The {' and '.join(names)} may be {side} {edge:g}, where the buckets end."
        for column, side, edge in (("low", "below", edges[0]), ("high", "above", edges[-1]))
        if (names := [row["value"] for row in rows if row[column] == edge])
    )
