"""When a metric's definition changed, and how, in words."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from hushtally.aggregator.output.dashboard.excerpts import Excerpt
from hushtally.shared.metric import Metric

_MOST_NAMED = 3
_RANGE_KEYS = ("low", "high", "edges", "max_norm")
_SETTINGS = ("epsilon", "sample rate", "mechanism", "permanent noise", "crowd")


class VersionStart(NamedTuple):
    """A version, and the first period that has reports of it."""

    metric: Metric
    period: str


def version_starts(
    excerpts: Iterable[Excerpt], versions: Mapping[str, Metric]
) -> list[VersionStart]:
    """Oldest first. The page numbers the versions in this order."""
    first: dict[str, VersionStart] = {}
    # A roll-up starts before the day on which a version appeared.
    for excerpt in sorted(excerpts, key=lambda each: (each.is_rolled_up, each.period)):
        for fingerprint in excerpt.fingerprints:
            first.setdefault(fingerprint, VersionStart(versions[fingerprint], excerpt.period))
    return sorted(first.values(), key=lambda start: start.period)


def definition_changes(starts: Sequence[VersionStart]) -> list[dict[str, str]]:
    return [
        {"period": period, "text": "; ".join(_differences(old, new)) or "other settings"}
        for (old, _), (new, period) in pairwise(starts)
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
