"""When a metric's definition changed, and how, in words."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from hushtally.aggregator.model.result import Result
from hushtally.shared.metric import Metric

_MOST_NAMED = 3
_RANGE_KEYS = ("low", "high", "edges", "max_norm")
_SETTINGS = ("epsilon", "sample rate", "mechanism", "permanent noise", "crowd")


class Debut(NamedTuple):
    """A version, and the first period that has reports of it."""

    metric: Metric
    period: str


def debuts_of(results: Iterable[Result]) -> list[Debut]:
    """Oldest first. The page numbers the versions in this order."""
    first: dict[str, Debut] = {}
    # A roll-up starts before the day on which a version appeared.
    for result in sorted(results, key=lambda each: (is_rolled_up(each), each.period)):
        for version in result.versions:
            first.setdefault(version.metric.fingerprint, Debut(version.metric, result.period))
    return sorted(first.values(), key=lambda debut: debut.period)


def is_rolled_up(result: Result) -> bool:
    """Whether it is a week or month made of a daily metric's days."""
    is_daily = result.metric is not None and result.metric.period == "day"
    return is_daily and result.span in ("week", "month")


def definition_changes(debuts: Sequence[Debut]) -> list[dict[str, str]]:
    return [
        {"period": period, "text": "; ".join(_differences(old, new)) or "other settings"}
        for (old, _), (new, period) in pairwise(debuts)
    ]


def _differences(old: Metric, new: Metric) -> Iterator[str]:
    if old.kind != new.kind:
        yield f"kind {old.kind} to {new.kind}"
        return
    before, after = (_listed_values(metric) for metric in (old, new))
    for verb, values, others in (("added", after, set(before)), ("removed", before, set(after))):
        if changed := [value for value in values if value not in others]:
            more = len(changed) - _MOST_NAMED
            yield f"{verb} {', '.join(changed[:_MOST_NAMED])}" + f" and {more:,} more" * (more > 0)
    if before != after and set(before) == set(after):
        yield "values reordered"
    was, now = (json.loads(metric.parameters) for metric in (old, new))
    if any(was.get(key) != now.get(key) for key in _RANGE_KEYS):
        yield "new buckets" if new.kind == "histogram" else "new bounds"
    for name, first, second in zip(_SETTINGS, _settings(old), _settings(new), strict=True):
        if first != second:
            yield f"{name} {first} to {second}"


def _settings(metric: Metric) -> tuple[str, ...]:
    return (
        f"{metric.epsilon:.3g}",
        f"{100 * metric.sample_rate:.3g}%",
        metric.mechanism.name,
        "on" if metric.memoize else "off",
        f"{metric.crowd:,}" if metric.crowd else "none",
    )


def _listed_values(metric: Metric) -> list[str]:
    parameters = metric.mechanism.domain.parameters()
    values = parameters.get("values") or parameters.get("dimensions")
    return list(map(str, values)) if isinstance(values, tuple | list) else []
