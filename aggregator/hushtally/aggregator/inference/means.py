"""Tables of means. A mean is over the devices that have a value, whose share is estimated too."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.shares import ERRORS_TO_TAIL
from hushtally.aggregator.model.estimates import Estimates
from hushtally.shared.domain import NONE

_TOO_FEW = "Too few reports hold a value to say anything of the mean: its interval is the range."


class Averages(NamedTuple):
    """Unbiased averages over all reports, on a range of -1 to 1 in which None counts as 0."""

    values: Floats
    presence: float
    """The share of reports that hold a value."""
    value_variance: float
    presence_variance: float
    covariance: float = 0.0

    def variance_of(self, value_weight: float, presence_weight: Floats) -> Floats:
        """Of a weighted sum of a value's average and the presence."""
        variance = value_weight**2 * self.value_variance
        crossed = 2 * value_weight * presence_weight * self.covariance
        return np.maximum(variance + crossed + presence_weight**2 * self.presence_variance, 0)

    @property
    def shows_values(self) -> bool:
        return self.presence > ERRORS_TO_TAIL * math.sqrt(self.presence_variance)

    @property
    def means(self) -> Floats:
        if self.presence <= 0:
            return np.zeros_like(self.values)
        return np.clip(self.values / self.presence, -1, 1)

    @property
    def std_errors(self) -> Floats:
        presence = self.presence if self.presence > 0 else math.sqrt(self.presence_variance)
        return np.sqrt(self.variance_of(1, -self.means)) / presence

    def intervals(self) -> tuple[Floats, Floats]:
        """Every mean that the reports do not rule out (Fieller's interval for a ratio)."""
        if not self.shows_values:
            return np.full_like(self.values, -1), np.ones_like(self.values)
        allowed = ERRORS_TO_TAIL**2
        leading = self.presence**2 - allowed * self.presence_variance
        middle = (self.values * self.presence - allowed * self.covariance) / leading
        # Written around the middle, so that narrow intervals lose no digits.
        misfit = (self.values - middle * self.presence) ** 2
        reach = np.sqrt(np.maximum(allowed * self.variance_of(1, -middle) - misfit, 0) / leading)
        return np.clip(middle - reach, -1, self.means), np.clip(middle + reach, self.means, 1)


def mean_estimates(
    names: Sequence[str], averages: Averages, low: float, high: float, reports: int
) -> Estimates:
    """One row for each name, scaled to the range from `low` to `high`."""
    middle, radius = (low + high) / 2, (high - low) / 2
    means, lows, highs = (
        np.clip(middle + radius * standard, low, high)
        for standard in (averages.means, *averages.intervals())
    )
    total_variance = averages.variance_of(radius, np.full(len(names), middle))
    table = pa.table(
        {
            "value": pa.array(names, pa.string()),
            "mean": means,
            "std_error": radius * averages.std_errors,
            "low": lows,
            "high": highs,
            "total": reports * (middle * averages.presence + radius * averages.values),
            "total_std_error": reports * np.sqrt(total_variance),
        }
    )
    return Estimates(
        _table=table,
        reports=reports,
        warnings=() if averages.shows_values else (_TOO_FEW,),
        extras={"none": _none_table(averages)},
    )


def _none_table(averages: Averages) -> pa.Table:
    unbiased, error = 1 - averages.presence, math.sqrt(averages.presence_variance)
    share, low, high = np.clip(unbiased + np.array([0, -1, 1]) * ERRORS_TO_TAIL * error, 0, 1)
    row = {"share": share, "unbiased_share": unbiased, "std_error": error, "low": low, "high": high}
    return pa.Table.from_pylist([{"value": NONE, **row}])
