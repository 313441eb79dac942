"""As much of one result as the page can show, in plain values that a run keeps for the next."""

import math
from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from hushtally.aggregator.model.fit import Quantity
from hushtally.aggregator.model.result import Change, Result
from hushtally.aggregator.model.tables import MAIN, EstimateTable
from hushtally.aggregator.output.dashboard.privacy_words import privacy_badge, privacy_words
from hushtally.aggregator.output.dashboard.tables import leading_rows, table_data, within_noise
from hushtally.aggregator.result_warnings import WarningCode

MOST_ROWS = 1000
_MOST_EXTRA_ROWS = 200
# The page has its own words for the first, and keeps the second off the overview.
_NOT_WARNINGS = (WarningCode.INCOMPLETE, WarningCode.NOT_SPLIT)

# An infinite number, such as the open end of an interval, becomes null.
encode_json = msgspec.json.Encoder(enc_hook=np.generic.item).encode


class Excerpt(NamedTuple):
    metric: str
    span: str
    period: str
    is_total: bool
    is_rolled_up: bool
    reports: int
    fingerprints: list[str]
    facts_json: bytes
    details_json: bytes

    @classmethod
    def of(
        cls, result: Result, tables: Mapping[str, EstimateTable], rows: int = MOST_ROWS
    ) -> "Excerpt":
        """`tables` are the result's, so its fit need have no rows."""
        return cls(
            result.estimates.metric,
            result.span,
            result.period,
            not result.segments,
            is_rolled_up(result),
            result.estimates.reports,
            [each.metric.fingerprint for each in result.versions],
            encode_json(_facts(result)),
            encode_json(_details(result, tables, rows)),
        )

    def facts(self) -> dict[str, Any]:
        """Enough for the overview."""
        return msgspec.json.decode(self.facts_json, type=dict)

    def data(self, rows: int, also: Iterable[str] = ()) -> dict[str, Any]:
        """With the table's first rows, those that changed, and those of some named values."""
        data = self.facts() | msgspec.json.decode(self.details_json, type=dict)
        table = data["table"]
        values = table["columns"]["value"]
        if len(values) > rows and table["quantity"] != Quantity.BUCKET:
            named = {*also, *(change["value"] for change in data["changes"])}
            kept = [rank < rows or value in named for rank, value in enumerate(values)]
            table["columns"] = {n: [*compress(c, kept)] for n, c in table["columns"].items()}
        return data


def is_rolled_up(result: Result) -> bool:
    """Whether it is a week or month made of a daily metric's days."""
    is_daily = result.metric is not None and result.metric.period == "day"
    return is_daily and result.span in ("week", "month")


def _details(result: Result, tables: Mapping[str, EstimateTable], rows: int) -> dict[str, Any]:
    estimates, table = result.estimates, tables[MAIN]
    shift = estimates.dishonest_shift
    changed = {change.value for change in result.changes}
    has_small_crowd = WarningCode.SMALL_CROWD in estimates.warning_codes
    return {
        "badge": privacy_badge(estimates),
        # The metric's statement is that of its newest period, which would claim too much here.
        "privacy": privacy_words(result) if has_small_crowd else None,
        "dropped": result.dropped,
        "versions": [(v.metric.fingerprint, v.weight) for v in result.versions if v.is_pooled],
        "dishonestShift": shift if shift and math.isfinite(shift) else None,
        "detectionFloor": estimates.detection_floor,
        "unexplained": estimates.unexplained,
        "unexplainedError": estimates.unexplained_error,
        "warnings": [
            message
            for code, message in estimates.fit.warnings
            if not code.is_failed_check and code not in _NOT_WARNINGS
        ],
        "notes": [text for code, text in estimates.fit.warnings if code is WarningCode.NOT_SPLIT],
        "range": estimates.fit.edges[:1] + estimates.fit.edges[-1:],
        "fewReports": WarningCode.FEW_REPORTS in estimates.warning_codes,
        "rowCount": len(table.rows),
        "clearCount": int(np.sum(~within_noise(table))),
        "table": table_data(leading_rows(table, rows, changed)),
        "extras": {name: _extra_data(*each) for name, each in tables.items() if name != MAIN},
    }


def _extra_data(quantity: Quantity, rows: pa.Table) -> dict[str, Any]:
    rows = rows.sort_by([("share", "descending")]) if quantity.is_share else rows
    return table_data(leading_rows(EstimateTable(quantity, rows), _MOST_EXTRA_ROWS))


def _facts(result: Result) -> dict[str, Any]:
    estimates = result.estimates
    devices = estimates.fit.active_devices
    # Quantiles first, so that no cut loses them.
    changes = sorted(result.changes, key=lambda each: each.quantity is not Quantity.QUANTILE)
    return {
        "span": result.span,
        "period": result.period,
        "periodCount": len(estimates.periods),
        "periodRange": [*estimates.periods[:1], *estimates.periods[-1:]],
        "rolledUp": is_rolled_up(result),
        "group": ", ".join(f"{name} = {label}" for name, label in result.segments.items()),
        "provisional": result.provisional,
        "complete": result.complete,
        "corrected": result.corrected,
        "compared": result.compared,
        "failedChecks": [text for code, text in estimates.fit.warnings if code.is_failed_check],
        "reports": estimates.reports,
        "sampleRate": estimates.sample_rate,
        "devices": [devices.estimate, devices.low, devices.high],
        "changes": list(map(_change_data, changes)),
        "changeCount": len(changes),
    }


def _change_data(change: Change) -> dict[str, Any]:
    return {
        "value": change.value,
        "change": change.change,
        "stdError": change.std_error,
        "before": change.before,
        "quantity": str(change.quantity),
    }
