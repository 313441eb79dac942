"""What a tally says. docs/decoding.md explains each column."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pyarrow as pa

from hushtally.aggregator.inference.shares import Shares


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimates:
    """A table with one row a value, and the facts that belong beside it.

    Every table has `value`, `std_error`, `low` and `high`. One of shares has `share`, and one of
    means has `mean`.
    """

    _table: pa.Table = field(repr=False)
    reports: int
    """Over several periods, these are device-periods."""
    metric: str = ""
    fingerprint: str = ""
    periods: tuple[str, ...] = ()
    epsilon: float = math.inf
    lifetime_epsilon: float = math.inf
    delta: float = 0.0
    detection_floor: float | None = None
    """The smallest share that could be detected."""
    unexplained: float | None = None
    """The share that no candidate explains."""
    unexplained_error: float | None = None
    warnings: tuple[str, ...] = ()
    extras: Mapping[str, pa.Table] = field(default_factory=dict, repr=False)
    """Further tables by name, such as a histogram's quantiles."""

    def to_arrow(self) -> pa.Table:
        return self._table

    def summary(self) -> dict[str, Any]:
        """All but the tables."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.repr}


def share_estimates(values: Sequence[str], shares: Shares, reports: int) -> Estimates:
    """One row a value, largest first."""
    table = pa.table(
        {
            "value": pa.array(values, pa.string()),
            "share": shares.share,
            "count": np.rint(shares.share * reports).astype(np.int64),
            "unbiased_share": shares.unbiased_share,
            "std_error": shares.std_error,
            "low": shares.low,
            "high": shares.high,
            "detected": shares.detected,
            "ambiguous": shares.ambiguous,
        }
    )
    return Estimates(
        _table=table.take(np.lexsort((-shares.unbiased_share, -shares.share))),
        reports=reports,
        detection_floor=float(shares.detection_floor),
        unexplained=float(shares.unexplained),
        unexplained_error=float(shares.unexplained_error),
        warnings=shares.warnings,
    )
