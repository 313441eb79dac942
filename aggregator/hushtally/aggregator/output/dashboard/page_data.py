"""What the page's scripts are told about each metric."""

import base64
import gzip
from collections.abc import Iterable, Sequence
from typing import Any

from hushtally.aggregator.output.dashboard.excerpts import Excerpt, encode_json
from hushtally.aggregator.output.dashboard.history import SPANS, History
from hushtally.aggregator.output.dashboard.privacy_words import privacy_badge, privacy_words
from hushtally.aggregator.output.dashboard.versions import definition_changes
from hushtally.shared.metric import Metric

_OVERVIEW_ROWS = 5
_OVERVIEW_CHANGES = 20
# How many periods the overview looks back, so that a weekly reader misses no change.
_RECENT_PERIODS = {"day": 7, "week": 3, "month": 2}
# The least completeness from which the overview projects a period's active devices.
_HALF_COMPLETE = 0.5


def page_contents(histories: Sequence[History], current: Iterable[Metric]) -> dict[str, Any]:
    """The data that the overview needs. The rest is in `packed_results`."""
    in_use = {metric.name: metric for metric in current}
    names = {history.name for history in histories}
    return {
        "summaries": [_summary_data(history, in_use.get(history.name)) for history in histories],
        "withoutResults": sorted(
            name for name, metric in in_use.items() if name not in names and not metric.retired
        ),
    }


def _summary_data(history: History, current: Metric | None) -> dict[str, Any]:
    headline = history.result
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
        "headline": _for_overview(history.data(history.headline, _OVERVIEW_ROWS)),
        "recent": [_for_overview(each.facts()) for each in recent],
        "settled": _settled_data(recent),
        "definitions": definition_changes(history.starts),
        "leftOut": history.left_out,
    }


def _recent_results(history: History) -> list[Excerpt]:
    """The last few periods of the headline's span, oldest first, with their groups."""
    span = history.headline.span
    excerpts = [each for each in history.excerpts if each.span == span]
    periods = sorted({each.period for each in excerpts})[-_RECENT_PERIODS.get(span, 1) :]
    return sorted((each for each in excerpts if each.period in periods), key=lambda e: e.period)


def _settled_data(recent: Sequence[Excerpt]) -> dict[str, Any] | None:
    """The total that best tells how many devices are active now."""
    every = (each.facts() for each in recent if each.is_total)
    totals = [each for each in every if not each["failedChecks"]]
    if not totals:
        return None
    mature = [n for n, each in enumerate(totals) if (each["complete"] or 0) >= _HALF_COMPLETE]
    # A later period may have only begun to arrive, so it counts only if it has no fewer devices.
    newest_first = reversed(totals[mature[-1] if mature else -3 :])
    return {**max(newest_first, key=lambda each: each["devices"][0]), "changes": []}


def packed_results(history: History) -> str:
    """Gzipped JSON in base64, which the page unpacks only when the metric is opened."""
    excerpts = sorted(history.excerpts, key=lambda each: (SPANS.index(each.span), each.period))
    text = encode_json([history.data(each) for each in excerpts])
    return base64.b64encode(gzip.compress(text, compresslevel=4, mtime=0)).decode()


def _for_overview(data: dict[str, Any]) -> dict[str, Any]:
    return data | {"changes": data["changes"][:_OVERVIEW_CHANGES]}
