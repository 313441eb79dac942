"""Estimates with their place in time and their group: what the tables and the dashboard show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pyarrow as pa

from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.model.fit import Fit, Quantity
from hushtally.aggregator.result_warnings import ResultWarning
from hushtally.shared.metric import Metric
from hushtally.shared.periods import parse_day

ALL_PERIODS = "all"

_LABELS = {
    "metric": pa.string(),
    "fingerprint": pa.string(),
    "span": pa.string(),
    "period": pa.date32(),
    "provisional": pa.bool_(),
}


class Change(NamedTuple):
    """A significant change in a share, a mean or a median since the period before."""

    value: str
    change: float
    std_error: float
    before: float | None = None
    """The earlier period's level, at equal age."""
    quantity: Quantity = Quantity.SHARE


class VersionWeight(NamedTuple):
    metric: Metric
    weight: float
    """Its share of the active devices."""
    is_pooled: bool = True


@dataclass(frozen=True, eq=False)
class Result:
    """The `estimates` for one span of time and one group of devices: of a version, or pooled."""

    estimates: Estimates
    metric: Metric | None = None
    """If pooled, the version with the most devices. None for Google's files."""
    span: str = ALL_PERIODS
    """The metric's own period, a roll-up to "week" or "month", or ALL_PERIODS."""
    period: str = ""
    """The first day, as YYYY-MM-DD. It may be left empty with ALL_PERIODS."""
    segments: Mapping[str, str] = field(default_factory=dict)
    """Empty for the total."""
    provisional: bool = False
    """Whether reports can still arrive."""
    changes: Sequence[Change] = ()
    dropped: int | None = None
    """Reports that a shuffler dropped. None without a crowd, and for a group of devices."""
    complete: float | None = None
    """The estimated fraction of its reports that has arrived, or None if that is unknown."""
    corrected: bool = False
    """Whether the estimates allow for the reports that are still to come."""
    compared: bool = False
    """Whether it was tested for `changes`."""
    versions: Sequence[VersionWeight] = ()
    """The versions of a pooled result, largest first."""

    @property
    def metrics(self) -> list[Metric]:
        """Its one version, or all of a pooled result's."""
        return [each.metric for each in self.versions] or ([self.metric] if self.metric else [])

    def with_fit(self, fit: Fit) -> "Result":
        return replace(self, estimates=replace(self.estimates, fit=fit))

    def with_warnings(self, *warnings: ResultWarning) -> "Result":
        return self.with_fit(self.estimates.fit.with_warnings(*warnings))

    def labelled(self, table: pa.Table, by: Sequence[str]) -> pa.Table:
        """One of its tables, with the columns of `label_schema` in front."""
        labels = (
            self.estimates.metric,
            self.metric.fingerprint if self.metric else self.estimates.fingerprint,
            *(self.span, parse_day(self.period), self.provisional),
            *map(self.segments.get, by),
        )
        columns = zip(label_schema(by), labels, strict=True)
        return with_labels(table, {c.name: pa.scalar(label, c.type) for c, label in columns})

    def series_rows(self, name: str, by: Sequence[str]) -> pa.Table:
        """One of a pooled result's tables, with the marks that a reader of a trend needs."""
        quantity, table = self.estimates.tables[name]
        no = pa.repeat(False, len(table))
        partial = table["partial"].fill_null(False) if "partial" in table.column_names else no
        table = table.select([each for each in table.column_names if each != "partial"])
        table = self.labelled(table.append_column("partial", partial), by)
        marks = {
            "complete": pa.scalar(self.complete, pa.float64()),
            "corrected": self.corrected,
            "suspect": self.estimates.suspect,
            "quantity": str(quantity),
        }
        for column, mark in marks.items():
            table = table.append_column(column, pa.repeat(mark, len(table)))
        return table.drop_columns("fingerprint")


def label_schema(by: Sequence[str]) -> pa.Schema:
    # The prefix keeps a segment named `count` or `span` from taking another column's name.
    return pa.schema(_LABELS | {f"segment_{name}": pa.string() for name in by})


def with_labels(table: pa.Table, labels: Mapping[str, Any]) -> pa.Table:
    """The table with a constant column in front for each label."""
    for index, (name, value) in enumerate(labels.items()):
        table = table.add_column(index, name, pa.repeat(value, len(table)))
    return table
