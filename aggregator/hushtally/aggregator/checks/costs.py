"""A file's yearly privacy cost, in words and for scripts. The local epsilon comes first."""

from collections.abc import Iterator, Sequence
from typing import Any

from hushtally.shared.arithmetic import exact
from hushtally.shared.budget import Cost
from hushtally.shared.central_guarantee import (
    CENTRAL_TRUST,
    LOCAL_TRUST,
    CentralGuarantee,
    period_guarantee,
    yearly_guarantee,
)
from hushtally.shared.costs import value_limit
from hushtally.shared.metric import Metric
from hushtally.shared.yearly_cost import (
    average_cost,
    metric_cost,
    most_charges,
    yearly_cost,
    yearly_demand,
)


def cost_text(cost: Cost | CentralGuarantee) -> str:
    delta = f" and delta {float(cost.delta):.10g}" if cost.delta else ""
    return f"epsilon {float(cost.epsilon):,.10g}{delta}"


def cost_columns(metrics: Sequence[Metric]) -> dict[str, list[Any]]:
    """A table with one row a metric. Columns that no metric uses are left out."""
    columns: dict[str, list[Any]] = {
        "metric": [metric.name for metric in metrics],
        "period": [metric.period for metric in metrics],
        "epsilon": [metric.epsilon for metric in metrics],
        "memoize": [metric.memoize for metric in metrics],
    }
    if any(metric.sample_rate < 1 for metric in metrics):
        columns["sample_rate"] = [metric.sample_rate for metric in metrics]
    columns["yearly_cost"] = [float(f"{average_cost(metric):.5g}") for metric in metrics]
    if any(metric.crowd for metric in metrics):
        columns["crowd"] = [metric.crowd for metric in metrics]
        central = map(period_guarantee, metrics)
        columns["central_epsilon"] = [each and each.epsilon for each in central]
    return columns


def cost_sentences(metrics: Sequence[Metric]) -> Iterator[str]:
    demand, budget = yearly_demand(metrics), metrics[0].budget if metrics else None
    yield f"In all: {cost_text(demand)}. {LOCAL_TRUST}"
    if budget:
        allowed = cost_text(Cost(exact(budget.epsilon), exact(budget.delta)))
        yield f"The [budget] stops a device at {allowed} for each {budget.window}."
    if central := yearly_guarantee(metrics):
        unshuffled = sum(not metric.crowd for metric in metrics)
        rest = f"That includes the local cost of the {unshuffled} without a crowd. "
        total = f"After shuffling, in all: central {cost_text(central)}."
        yield f"{total} {rest if unshuffled else ''}{CENTRAL_TRUST}"


def costs_document(metrics: Sequence[Metric]) -> dict[str, Any]:
    live = [metric for metric in metrics if not metric.retired]
    central = yearly_guarantee(live)
    return {
        "yearly_cost": {
            **_numbers(yearly_demand(live)),
            "within_budget": _numbers(yearly_cost(live)),
            "central": central and {**central._asdict(), "trust": CENTRAL_TRUST},
            "metrics": list(map(_metric_document, live)),
        }
    }


def _metric_document(metric: Metric) -> dict[str, Any]:
    central = period_guarantee(metric)
    return {
        "metric": metric.name,
        **_numbers(metric_cost(metric)),
        "times": value_limit(metric) or most_charges(metric),
        "epsilon_each": metric.lifetime_epsilon if metric.memoize else metric.epsilon,
        "memoize": metric.memoize,
        "average_epsilon": average_cost(metric),
        "central_epsilon_each": central and central.epsilon,
    }


def _numbers(cost: Cost) -> dict[str, float]:
    return {"epsilon": float(cost.epsilon), "delta": float(cost.delta)}
