"""Which metrics an edit of metrics.toml makes new, and what a device pays for that."""

import json
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from hushtally.aggregator.mechanisms import estimator_for
from hushtally.shared.costs import cost_of_report, is_refundable, value_limit
from hushtally.shared.metric import Metric

_DECLARED_KEYS = ("kind", "epsilon", "lifetime_epsilon", "memoize", "delta", "sample_rate", "crowd")


class MetricEdit(NamedTuple):
    metric: str
    change: str
    """added, new version, edited (the fingerprint stays), or removed."""
    keys: list[str]
    epsilon: float
    """The most that a device pays once, on top of what it pays in each period."""
    delta: float
    refund: float = 0.0
    """The most epsilon that it gets back, for an unsent period that a new version takes over."""


def edits_between(earlier: Mapping[str, Metric], current: Mapping[str, Metric]) -> list[MetricEdit]:
    before, after = ({n: m for n, m in f.items() if not m.retired} for f in (earlier, current))
    edits = [_edit(before.get(name), metric) for name, metric in after.items()]
    edits += [MetricEdit(name, "removed", [], 0, 0) for name in before if name not in after]
    return [edit for edit in edits if edit]


def _edit(old: Metric | None, new: Metric) -> MetricEdit | None:
    cost, refund = cost_of_report(new), 0.0
    if old is None:
        change, keys = "added", []
    elif old.fingerprint != new.fingerprint:
        change, keys = "new version", list(_changed_parameters(old, new)) or ["noise"]
        if is_refundable(old) and old.period == new.period:
            refund = float(cost_of_report(old).epsilon)
    else:
        change = "edited"
        keys = [key for key in ("period", "max_values") if getattr(old, key) != getattr(new, key)]
        if not keys:
            return None
        cost = cost_of_report(new, value_limit(old))
    return MetricEdit(new.name, change, keys, float(cost.epsilon), float(cost.delta), refund)


def _changed_parameters(old: Metric, new: Metric) -> Iterator[str]:
    for key in _DECLARED_KEYS:
        follows_epsilon = key == "lifetime_epsilon" and (
            old.epsilon != new.epsilon or old.memoize != new.memoize
        )
        if getattr(old, key) != getattr(new, key) and not follows_epsilon:
            yield key
    if old.kind != new.kind:
        return
    before, after = json.loads(old.parameters), json.loads(new.parameters)
    keys = ["mechanism", "max_items", *new.mechanism.domain.parameters()]
    if estimator_for(new.mechanism).needs_candidates:
        # A set's bits also hold its padding, so they follow max_items.
        follows_items = before.get("max_items") != after.get("max_items")
        keys += ["hashes", "cohorts"] if follows_items else ["bits", "hashes", "cohorts"]
    yield from (key for key in keys if before.get(key) != after.get(key))
