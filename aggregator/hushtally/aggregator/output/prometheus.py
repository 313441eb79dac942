"""The newest estimates and the job's health, in Prometheus's text format.

They are read from the published tables, so a run that fails or finds nothing new still has them.
Periods are values and not labels, so time adds no series.
"""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import Metric as Family

from hushtally.aggregator.analysis.series import COMPLETE
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.model.fit import Quantity
from hushtally.shared.periods import period_end

MOST_VALUES = 500
MOST_GROUPS = 50
MOST_GROUP_VALUES = 50
RECENT_PERIODS = 7

_SEGMENT = "segment_"
_PERIOD_COLUMNS = ["metric", "span", "period", "complete", "corrected", "suspect"]
_HELP = {
    "run_ok": "1 if the last run had no problem.",
    "run_problems": "Problems in the last run.",
    "run_timestamp_seconds": "When the last run ended.",
    "estimate": "A share, mean or quantile in the newest period that can be relied on.",
    "estimate_low": "The low end of its 95% confidence interval.",
    "estimate_high": "The high end of its 95% confidence interval.",
    "change": "A significant change since the period before.",
    "period_start_timestamp_seconds": "The first day of the period that the estimates are of.",
    "newest_period_start_timestamp_seconds": "The first day of the newest period with reports.",
    "complete_ratio": "The estimated fraction of the period's reports that has arrived.",
    "reports": "The reports behind the estimates.",
    "devices": "The estimated active devices among those whose reports have arrived.",
    "suspect": "1 if the estimates fail a check that honest reports pass.",
    "suspect_periods": f"How many of the newest {RECENT_PERIODS} periods are suspect.",
    "warning": "1 for each warning on the estimates.",
    "estimates_omitted": "Estimates that were left out to bound the number of series.",
}

Row = dict[str, Any]
Labels = Mapping[str, str]


class _Gauges:
    def __init__(self) -> None:
        self._families = {
            name: Family(f"hushtally_{name}", text, "gauge") for name, text in _HELP.items()
        }

    def set(self, name: str, value: float | None, labels: Mapping[str, str] = {}) -> None:
        if value is not None:
            family = self._families[name]
            family.add_sample(family.name, dict(labels), float(value))

    def collect(self) -> list[Family]:
        return [family for family in self._families.values() if family.samples]


def write_prometheus(target: Location, out: Location, problems: int) -> None:
    gauges, now = _Gauges(), datetime.now(UTC)
    try:
        _add_results(gauges, out, now.date())
    except FileNotFoundError:
        pass  # Nothing was ever published.
    except (OSError, pa.ArrowException):
        gauges, problems = _Gauges(), problems + 1
    gauges.set("run_ok", not problems)
    gauges.set("run_problems", problems)
    gauges.set("run_timestamp_seconds", round(now.timestamp()))
    registry = CollectorRegistry()
    registry.register(gauges)
    target.write(generate_latest(registry))


def _add_results(gauges: _Gauges, out: Location, today: date) -> None:
    chosen = []
    for (metric, span), periods in _periods(out).items():
        labels, row = {"metric": metric, "span": span}, _newest_reliable(periods, today)
        chosen.append((labels, row["period"]))
        gauges.set("period_start_timestamp_seconds", _seconds(row["period"]), labels)
        gauges.set("newest_period_start_timestamp_seconds", _seconds(periods[-1]["period"]), labels)
        gauges.set("suspect_periods", sum(p["suspect"] for p in periods[-RECENT_PERIODS:]), labels)
    days = sorted({period for _, period in chosen})
    tables = {}
    for name in ("series", "series.quantiles", "series.none", "overview", "changes"):
        with suppress(FileNotFoundError):
            tables[name] = _read(out, name, days)
    for labels, period in chosen:
        rows = (pc.field("metric") == labels["metric"]) & (pc.field("span") == labels["span"])
        rows &= pc.field("period") == period
        _add_period(gauges, labels, {name: table.filter(rows) for name, table in tables.items()})


def _periods(out: Location) -> dict[tuple[str, str], list[Row]]:
    """For each metric and span, a row of its total for each period, in order of time."""
    periods: dict[tuple[str, str], dict[date, Row]] = defaultdict(dict)
    with _open(out, "series") as source:
        file = pq.ParquetFile(source)
        names = file.schema_arrow.names
        columns = [name for name in names if name in _PERIOD_COLUMNS or name.startswith(_SEGMENT)]
        for batch in file.iter_batches(columns=columns):
            distinct = pa.table(batch).group_by(columns, use_threads=False).aggregate([])
            for row in distinct.to_pylist():
                if not _group(row):
                    periods[row["metric"], row["span"]][row["period"]] = row
    return {key: [rows[day] for day in sorted(rows)] for key, rows in periods.items()}


def _newest_reliable(periods: list[Row], today: date) -> Row:
    """A young period holds mostly heavy users, unless it is corrected for that."""

    def is_reliable(row: Row) -> bool:
        if period_end(row["span"], row["period"]) > today:
            return False
        return bool(row["corrected"] or row["complete"] is None or row["complete"] >= COMPLETE)

    return next(filter(is_reliable, reversed(periods)), periods[0])


def _add_period(gauges: _Gauges, labels: Labels, tables: Mapping[str, pa.Table]) -> None:
    facts = _by_group(tables.get("overview"))
    changes = _by_group(tables.get("changes"))
    estimates = _by_group(tables["series"])
    extras = [_by_group(tables.get(name)) for name in ("series.quantiles", "series.none")]

    def size(group: tuple[tuple[str, str], ...]) -> tuple[bool, int]:
        return not group, sum(row["reports"] for row in facts[group])

    omitted = len(tables["series"])
    for group in sorted(estimates, key=size, reverse=True)[: MOST_GROUPS + 1]:
        named, rows = {**labels, **dict(group)}, estimates[group]
        gauges.set("suspect", rows[0]["suspect"], named)
        gauges.set("complete_ratio", rows[0]["complete"], named)
        # A group whose versions are each under min_group is in `series` alone.
        for name in ("reports", "devices") if facts[group] else ():
            gauges.set(name, sum(row[name] for row in facts[group]), named)
        for code in sorted({code for row in facts[group] for code in row["warning_codes"].split()}):
            gauges.set("warning", 1, named | {"code": code})
        if Quantity(rows[0]["quantity"]).is_share:
            rows.sort(key=lambda row: -row["share"])
        rows = rows[: MOST_GROUP_VALUES if group else MOST_VALUES]
        omitted -= len(rows)
        changed = {row["value"]: row["change"] for row in changes[group]}
        for row in (*rows, *(row for extra in extras for row in extra[group])):
            of_value = named | {"value": row["value"]}
            gauges.set("estimate", row[Quantity(row["quantity"]).column], of_value)
            gauges.set("estimate_low", row["low"], of_value)
            gauges.set("estimate_high", row["high"], of_value)
            gauges.set("change", changed.get(row["value"]), of_value)
    gauges.set("estimates_omitted", omitted, labels)


def _by_group(table: pa.Table | None) -> defaultdict[tuple[tuple[str, str], ...], list[Row]]:
    groups = defaultdict(list)
    for row in table.to_pylist() if table else ():
        groups[_group(row)].append(row)
    return groups


def _group(row: Row) -> tuple[tuple[str, str], ...]:
    return tuple((name, text) for name, text in row.items() if name.startswith(_SEGMENT) and text)


def _read(out: Location, name: str, days: list[date]) -> pa.Table:
    with _open(out, name) as source:
        return pq.read_table(source, filters=pc.field("period").isin(pa.array(days, pa.date32())))


def _open(out: Location, name: str) -> pa.NativeFile:
    return out.filesystem.open_input_file((out / f"{name}.parquet").path)


def _seconds(day: date) -> float:
    return datetime.combine(day, time(), UTC).timestamp()
