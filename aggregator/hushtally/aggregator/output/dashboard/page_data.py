"""What the page's scripts are told about each version of a metric."""

import base64
import gzip
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from hushtally.aggregator.io.output import json_text
from hushtally.aggregator.output.dashboard.history import SPANS, Excerpt, History
from hushtally.aggregator.output.dashboard.privacy_words import privacy_badge, privacy_words
from hushtally.aggregator.output.dashboard.tables import table_data
from hushtally.shared.metric import Metric

_OVERVIEW_ROWS = 5
_SHORT_FINGERPRINT = 8


def page_contents(histories: Sequence[History], current: Iterable[Metric]) -> dict[str, Any]:
    """Enough for the overview."""
    in_use = {metric.name: metric for metric in current}
    versions = Counter(history.name for history in histories)
    return {
        "summaries": [
            _summary_data(history, in_use.get(history.name), versioned=versions[history.name] > 1)
            for history in histories
        ],
        "withoutResults": sorted(
            name for name, metric in in_use.items() if name not in versions and not metric.retired
        ),
    }


def _summary_data(history: History, current: Metric | None, *, versioned: bool) -> dict[str, Any]:
    result = history.headline.result
    estimates, metric = result.estimates, result.metric
    name = history.name or "RAPPOR"
    version = estimates.fingerprint[:_SHORT_FINGERPRINT] if versioned else ""
    return {
        "id": f"{name}@{version}" if version else name,
        "name": name,
        "version": version,
        "kind": metric.kind if metric else "",
        "description": metric.description if metric else "",
        "retired": bool(metric and metric.retired),
        "earlier": bool(current and current.fingerprint != estimates.fingerprint),
        "badge": privacy_badge(estimates),
        "privacy": privacy_words(result),
        "headline": _result_data(history.headline.cut(_OVERVIEW_ROWS)),
        "leftOut": history.left_out,
    }


def packed_results(history: History) -> str:
    """Gzipped JSON in base64, which the page unpacks only when the metric is opened."""
    excerpts = sorted(
        [history.headline, *history.others],
        key=lambda excerpt: (SPANS.index(excerpt.result.span), excerpt.result.period),
    )
    text = json_text([_result_data(excerpt) for excerpt in excerpts])
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def _result_data(excerpt: Excerpt) -> dict[str, Any]:
    result = excerpt.result
    estimates = result.estimates
    return {
        "span": result.span,
        "period": result.period,
        "periodCount": len(estimates.periods),
        "periodRange": [*estimates.periods[:1], *estimates.periods[-1:]],
        "group": ", ".join(f"{name} = {label}" for name, label in result.segments.items()),
        "provisional": result.provisional,
        "reports": estimates.reports,
        "sampleRate": estimates.sample_rate,
        "devices": [estimates.devices, estimates.devices_low, estimates.devices_high],
        "detectionFloor": estimates.detection_floor,
        "unexplained": estimates.unexplained,
        "unexplainedError": estimates.unexplained_error,
        "warnings": estimates.warnings,
        "changes": [
            {"value": value, "change": change, "stdError": std_error}
            for value, change, std_error, *_ in result.changes
        ],
        "rowCount": excerpt.rows,
        "clearCount": excerpt.clear_rows,
        "table": table_data(excerpt.table),
        "extras": {name: table_data(table) for name, table in excerpt.extras.items()},
    }
