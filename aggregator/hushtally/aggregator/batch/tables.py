"""The rows that a finding adds to each published table."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from hushtally.aggregator.model.result import Result
from hushtally.shared.periods import parse_day

_LABELS = {
    "metric": pa.string(),
    "fingerprint": pa.string(),
    "span": pa.string(),
    "period": pa.date32(),
    "provisional": pa.bool_(),
}
_NUMBERS = (
    *("epsilon", "lifetime_epsilon", "delta"),
    *("detection_floor", "unexplained", "unexplained_error"),
)
_OVERVIEW = pa.schema(
    {
        "reports": pa.int64(),
        "periods": pa.int64(),
        **dict.fromkeys(_NUMBERS, pa.float64()),
        "warnings": pa.string(),
    }
)
_CHANGES = pa.schema({"value": pa.string(), "change": pa.float64(), "std_error": pa.float64()})
_ESTIMATES = pa.schema({"value": pa.string()})


def empty_tables(by: Sequence[str]) -> Iterator[tuple[str, pa.Table]]:
    """Those that are published even when they have no rows."""
    for name, columns in (
        ("estimates", _ESTIMATES),
        ("overview", _OVERVIEW),
        ("changes", _CHANGES),
    ):
        yield name, pa.schema([*_label_schema(by), *columns]).empty_table()


def tables_of(finding: Result, by: Sequence[str]) -> Iterator[tuple[str, pa.Table]]:
    estimates = finding.estimates
    facts = {"periods": len(estimates.periods), "warnings": " ".join(estimates.warnings)}
    tables = {
        "estimates": estimates.to_arrow(),
        "overview": pa.Table.from_pylist([estimates.summary() | facts], _OVERVIEW),
        "changes": pa.Table.from_pylist([each._asdict() for each in finding.changes], _CHANGES),
        **{f"estimates.{name}": table for name, table in estimates.extras.items()},
    }
    labels = (
        *(estimates.metric, estimates.fingerprint),
        *(finding.span, parse_day(finding.period), finding.provisional),
        *map(finding.segments.get, by),
    )
    for name, table in tables.items():
        for index, (column, label) in enumerate(zip(_label_schema(by), labels, strict=True)):
            cells = pa.repeat(pa.scalar(label, column.type), len(table))
            table = table.add_column(index, column, cells)
        yield name, table


def _label_schema(by: Sequence[str]) -> pa.Schema:
    # The prefix keeps a segment named `count` or `span` from taking another column's name.
    return pa.schema(_LABELS | {f"segment_{name}": pa.string() for name in by})
