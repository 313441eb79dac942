"""Estimates with their place in time and their group: what the tables and the dashboard show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hushtally.aggregator.model.estimates import Estimates
from hushtally.shared.metric import Metric

ALL_PERIODS = "all"


class Change(NamedTuple):
    """A significant change in one value's share or mean since the period before."""

    value: str
    change: float
    std_error: float


@dataclass(frozen=True, eq=False)
class Result:
    """The estimates for one version of a metric, one stretch of time and one group of devices."""

    estimates: Estimates
    metric: Metric | None = None
    """None for Google's files."""
    span: str = ALL_PERIODS
    """The metric's own period, a roll-up to "week" or "month", or ALL_PERIODS."""
    period: str = ""
    """The first day, as YYYY-MM-DD. It may be left empty with ALL_PERIODS."""
    segments: Mapping[str, str] = field(default_factory=dict)
    """Empty for the total."""
    provisional: bool = False
    """Whether reports can still arrive."""
    changes: Sequence[Change] = ()
