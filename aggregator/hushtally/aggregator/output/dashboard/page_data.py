"""What the page's scripts are told about each metric."""

import base64
import gzip
import math
from collections.abc import Iterable, Sequence
from typing import Any

from hushtally.aggregator.io.output import json_text
from hushtally.aggregator.model.fit import Quantity
from hushtally.aggregator.model.result import Change, Result
from hushtally.aggregator.output.dashboard.history import SPANS, Excerpt, History
from hushtally.aggregator.output.dashboard.privacy_words import privacy_badge, privacy_words
from hushtally.aggregator.output.dashboard.tables import table_data
from hushtally.aggregator.output.dashboard.versions import definition_changes, is_rolled_up
from hushtally.aggregator.result_warnings import WarningCode
from hushtally.shared.metric import Metric

_OVERVIEW_ROWS = 5
_OVERVIEW_CHANGES = 20
# How many periods the overview looks back, so that a weekly reader misses no change.
_RECENT_PERIODS = {"day": 7, "week": 3, "month": 2}
# The least completeness from which the overview projects a period's active devices.
_HALF_COMPLETE = 0.5
# The page has its own words for the first, and keeps the second off the overview.
_NOT_WARNINGS = (WarningCode.INCOMPLETE, WarningCode.NOT_SPLIT)


def page_contents(histories: Sequence[History], current: Iterable[Metric]) -> dict[str, Any]:
    """Enough for the overview."""
    in_use = {metric.name: metric for metric in current}
    names = {history.name for history in histories}
    return {
        "summaries": [_summary_data(history, in_use.get(history.name)) for history in histories],
        "withoutResults": sorted(
            name for name, metric in in_use.items() if name not in names and not metric.retired
        ),
    }


def _summary_data(history: History, current: Metric | None) -> dict[str, Any]:
    headline = history.headline.result
    metric = current or headline.metric
    recent = _recent_results(history)
    return {
        "name": history.name or "RAPPOR",
        "kind": headline.metric.kind if headline.metric else "",
        "description": metric.description if metric else "",
        "unit": metric.unit if metric else "",
        "retired": bool(metric and metric.retired),
        "badge": privacy_badge(headline.estimates),
        "privacy": privacy_words(headline),
        "headline": _excerpt_data(history.headline.cut(_OVERVIEW_ROWS), history, _OVERVIEW_CHANGES),
        "recent": [_result_data(result, _OVERVIEW_CHANGES) for result in recent],
        "settled": _settled_data(recent),
        "definitions": definition_changes(history.debuts),
        "leftOut": history.left_out,
    }


def _recent_results(history: History) -> list[Result]:
    """Oldest first, with their groups."""
    span = history.headline.result.span
    results = [each.result for each in history.excerpts if each.result.span == span]
    periods = sorted({result.period for result in results})[-_RECENT_PERIODS.get(span, 1) :]
    return sorted((each for each in results if each.period in periods), key=lambda e: e.period)


def _settled_data(recent: Sequence[Result]) -> dict[str, Any] | None:
    """The total that best tells how many devices are active now."""
    totals = [each for each in recent if not each.segments and not each.estimates.suspect]
    if not totals:
        return None
    mature = [n for n, each in enumerate(totals) if (each.complete or 0) >= _HALF_COMPLETE]
    # A later period may have only begun to arrive, so it counts only if it has no fewer devices.
    newest_first = reversed(totals[mature[-1] if mature else -3 :])
    return _result_data(max(newest_first, key=lambda each: each.estimates.devices), 0)


def packed_results(history: History) -> str:
    """Gzipped JSON in base64, which the page unpacks only when the metric is opened."""
    excerpts = sorted(
        history.excerpts,
        key=lambda excerpt: (SPANS.index(excerpt.result.span), excerpt.result.period),
    )
    text = json_text([_excerpt_data(excerpt, history) for excerpt in excerpts])
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def _excerpt_data(
    excerpt: Excerpt, history: History, most_changes: int | None = None
) -> dict[str, Any]:
    result = excerpt.result
    estimates = result.estimates
    numbers = {debut.metric.fingerprint: n for n, debut in enumerate(history.debuts, 1)}
    shift = estimates.dishonest_shift
    return _result_data(result, most_changes) | {
        "versions": sorted(
            (numbers[each.metric.fingerprint], each.weight)
            for each in result.versions
            if each.is_pooled
        ),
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
        "rowCount": excerpt.rows,
        "clearCount": excerpt.clear_rows,
        "table": table_data(excerpt.table),
        "extras": {name: table_data(table) for name, table in excerpt.extras.items()},
    }


def _result_data(result: Result, most_changes: int | None) -> dict[str, Any]:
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
        "changes": list(map(_change_data, changes[:most_changes])),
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
