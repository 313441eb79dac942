"""The rows that a result adds to each published table."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from hushtally.aggregator.model.result import Result, label_schema
from hushtally.shared.central_guarantee import ShuffledGuarantees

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
        "warning_codes": pa.string(),
        "sample_rate": pa.float64(),
        **dict.fromkeys(("devices", "devices_low", "devices_high"), pa.int64()),
        **dict.fromkeys(ShuffledGuarantees._fields, pa.float64()),
        **dict.fromkeys(("crowd", "dropped"), pa.int64()),
        "suspect": pa.bool_(),
        "dishonest_shift": pa.float64(),
        "complete": pa.float64(),
    }
)
_CHANGES = pa.schema(
    {
        "value": pa.string(),
        **dict.fromkeys(("change", "std_error", "before"), pa.float64()),
        "quantity": pa.string(),
    }
)
_ESTIMATES = pa.schema({"value": pa.string()})


def empty_tables(by: Sequence[str]) -> Iterator[tuple[str, pa.Table]]:
    """The tables that are published even when they have no rows."""
    for name, columns in (
        ("estimates", _ESTIMATES),
        ("overview", _OVERVIEW),
        ("changes", _CHANGES),
    ):
        yield name, pa.schema([*label_schema(by), *columns]).empty_table()
    labels = label_schema(by)
    labels = labels.remove(labels.get_field_index("fingerprint"))
    yield "series", pa.schema([*labels, *_ESTIMATES]).empty_table()


def tables_of(result: Result, by: Sequence[str]) -> Iterator[tuple[str, pa.Table]]:
    """The rows of one version's result, by the name of their table."""
    estimates = result.estimates
    facts = {
        "complete": result.complete,
        "periods": len(estimates.periods),
        "dropped": result.dropped,
        "warnings": " ".join(estimates.warnings),
        "warning_codes": " ".join(estimates.warning_codes),
    }
    tables = {
        "estimates": estimates.to_arrow(),
        "overview": pa.Table.from_pylist([estimates.summary() | facts], _OVERVIEW),
        **{f"estimates.{name}": table for name, table in estimates.extras.items()},
    }
    return ((name, result.labelled(table, by)) for name, table in tables.items())


def pooled_tables_of(result: Result, by: Sequence[str]) -> Iterator[tuple[str, pa.Table]]:
    for name in result.estimates.tables:
        yield ".".join(filter(None, ("series", name))), result.series_rows(name, by)
    if result.changes:
        changes = pa.Table.from_pylist([each._asdict() for each in result.changes], _CHANGES)
        yield "changes", result.labelled(changes, by)
