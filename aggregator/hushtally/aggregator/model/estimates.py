"""`Estimates`: the public view of a fit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from hushtally.aggregator.io.frames import Tabular
from hushtally.aggregator.model.combination import (
    Combination,
    Formula,
    Values,
    evaluate,
    formula_of,
)
from hushtally.aggregator.model.fit import Fit, ShareFit
from hushtally.aggregator.model.tables import MAIN, EstimateTable, tables_of
from hushtally.aggregator.result_warnings import ResultWarning
from hushtally.shared.central_guarantee import ShuffledGuarantees

_SUMMARY = (
    *("reports", "metric", "fingerprint", "periods", "epsilon", "lifetime_epsilon", "delta"),
    *("detection_floor", "unexplained", "unexplained_error", "warnings", "warning_codes"),
    *("sample_rate", "devices", "devices_low", "devices_high"),
    *ShuffledGuarantees._fields,
    *("suspect", "dishonest_shift"),
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Estimates(Tabular):
    """A table with one row a value, and the facts that belong beside it.

    docs/reference/columns.md describes the columns, and also `metric`, `fingerprint`, `periods`,
    `sample_rate`, `epsilon`, `lifetime_epsilon`, `delta`, `unexplained_error`, `warnings`,
    `central_delta`, `yearly_central_epsilon` and `yearly_central_delta`.
    """

    fit: Fit
    metric: str = ""
    fingerprint: str = ""
    periods: tuple[str, ...] = ()
    epsilon: float = math.inf
    lifetime_epsilon: float = math.inf
    delta: float = 0.0
    crowd: int | None = None
    """The fewest reports that the shuffler mixes. None if unshuffled, as are the next five."""
    central_epsilon: float | None = None
    """The guarantee for one period. It needs an independent shuffler and honest crowds."""
    central_delta: float | None = None
    yearly_epsilon: float | None = None
    """The local epsilon of all the metrics of its file, for a calendar year."""
    yearly_central_epsilon: float | None = None
    yearly_central_delta: float | None = None

    @property
    def reports(self) -> int:
        """How many were counted. Over several periods, a device counts once in each."""
        return self.fit.reports

    @property
    def sample_rate(self) -> float:
        return self.fit.sample_rate

    @property
    def devices(self) -> int:
        """The estimated number of active devices. Over several periods, of device-periods."""
        return self.fit.active_devices.estimate

    @property
    def devices_low(self) -> int:
        """With `devices_high`, the 95% confidence interval of `devices`."""
        return self.fit.active_devices.low

    @property
    def devices_high(self) -> int:
        return self.fit.active_devices.high

    @property
    def detection_floor(self) -> float | None:
        """The smallest share that could be detected."""
        return float(self.fit.detection_floor) if isinstance(self.fit, ShareFit) else None

    @property
    def unexplained(self) -> float | None:
        """The share that no candidate explains."""
        return float(self.fit.unexplained) if isinstance(self.fit, ShareFit) else None

    @property
    def unexplained_error(self) -> float | None:
        return float(self.fit.unexplained_error) if isinstance(self.fit, ShareFit) else None

    @property
    def suspect(self) -> bool:
        """Whether the reports fail a check that honest ones pass. The warnings say which."""
        return self.fit.suspect

    @property
    def dishonest_shift(self) -> float:
        """The most that 1% of dishonest reports could move one share, or one mean in its unit."""
        return self.fit.dishonest_shift

    @property
    def _warnings(self) -> tuple[ResultWarning, ...]:  # type: ignore[override]
        return self.fit.warnings

    @cached_property
    def tables(self) -> Mapping[str, EstimateTable]:
        return tables_of(self.fit)

    @property
    def extras(self) -> Mapping[str, pa.Table]:
        """Further tables by name, such as a histogram's quantiles."""
        return {name: table.rows for name, table in self.tables.items() if name != MAIN}

    def to_arrow(self) -> pa.Table:
        """The main table, with the columns in docs/reference/columns.md."""
        return self.tables[MAIN].rows

    def combine(
        self, values: Values, *, over: Values | None = None, exclude_none: bool = False
    ) -> Combination:
        """The sum of some values' shares or means, or a weighted sum if `values` maps to weights.

        `over` divides it by another such sum. With `exclude_none`, shares are of the devices that
        had a value.
        """
        formula = formula_of(self.fit, values, over, exclude_none)
        combination = evaluate(formula, self.fit)
        # Not a field, so that `dataclasses.asdict` gives the numbers alone.
        vars(combination)["_origin"] = self, formula
        return combination

    def summary(self) -> dict[str, Any]:
        """All the facts but the tables, by name."""
        return {name: getattr(self, name) for name in _SUMMARY}

    def __repr__(self) -> str:
        return f"Estimates({', '.join(f'{k}={v!r}' for k, v in self.summary().items())})"


def origin_of(combination: Combination) -> tuple[Estimates, Formula]:
    """What `compare` needs to evaluate a combination again, as it stood on an earlier day."""
    origin: tuple[Estimates, Formula] = vars(combination)["_origin"]
    return origin
